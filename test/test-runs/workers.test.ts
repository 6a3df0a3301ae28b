import * as fs from "node:fs";
import { describe, expect, test } from "vitest";
import { initProject } from "../../src/index.js";
import { scratchFolder } from "../support/sandbox.js";
import { evidenceOf, problemsOf, read, SHELL, statuses, suite } from "./support.js";

/** Runs one script in a worker, and gives what it printed. */
async function inWorker(repo, script, options = {}) {
  const result = await repo.project.tests.run({ command: ["sh", "-ec", script], ...options });
  expect([...result.failures, ...result.problems]).toEqual([]);
  return read(result.run, "logs/worker-1.log")
    .replace(/^\$ .*?^--\n/ms, "")
    .trimEnd();
}

describe("a worker", () => {
  test("has the present state, or a checkpoint's, whatever is edited meanwhile", async () => {
    const repo = await suite({});
    const at = await repo.checkpoint();
    repo.sh(
      "echo staged > src.txt; git add src.txt; echo edited > src.txt; echo new > new.txt; echo KEY=1 > .env; git tag v1",
    );
    const look = "echo --; cat src.txt; git status -sb; git describe --tags";
    const onEvent = ({ kind }) => kind === "started" && repo.write({ "src.txt": "later\n" });
    const expected = repo.sh(look).slice(3);

    expect(await inWorker(repo, look, { onEvent })).toBe(expected);
    expect(await inWorker(repo, look, { at })).toBe("source\n## main\nv1");
  });

  test("keeps commits, stashes, refs and settings away from the user's repository", async () => {
    const repo = await suite({
      "t/git.sh": `set -e; git config user.name Worker; git config user.email w@example.com
        echo x > new.txt; git add new.txt; git commit -qm mine; echo y > other.txt; git stash -qu
        git update-ref refs/heads/evil HEAD; git tag evil; git gc -q --prune=now; test -z "$(git remote)"; ! git push`,
    });
    repo.withRemote();
    await repo.checkpoint();
    // Git touches an object that it borrows when it is asked to write the same one again.
    const gitFolder = () => repo.gitFolder().map((line) => line.replace(/^(.git\/objects\S+) \S+/, "$1"));
    const before = gitFolder();
    const env = { GIT_DIR: repo.at(".git"), GIT_INDEX_FILE: repo.at(".git/index"), GIT_WORK_TREE: repo.path };
    // The second run finds nothing left of the first.
    expect((await repo.project.tests.run(SHELL)).kind).toBe("passed");
    expect(repo.json(["test", "--files", "t/*", "--", "sh", "{files}"], { env }).kind).toBe("passed");
    expect(gitFolder()).toEqual(before);
    await repo.expectSound();
  });

  test("lets git climb to its own top, or with isolateGit not even there", async () => {
    const repo = await suite({ "deep/a.txt": "" });
    repo.sh("git init -q ..");
    const ask = 'echo --; for d in deep "$TMPDIR"; do git -C "$d" rev-parse --show-cdup 2>/dev/null || echo none; done';
    expect(await inWorker(repo, ask)).toBe("../\nnone");
    expect(await inWorker(repo, ask, { isolateGit: true })).toBe("none\nnone");
  });

  test("has its own ports and TMPDIR, and no variable that leads to the source", async () => {
    const script = 'echo "$PORT $TMPDIR $PWD" > seen; test "$ROOT $PYTHONPATH" = "$PWD/t $PWD:$PWD/t"';
    const repo = await suite({ "t/a.sh": script, "t/b.sh": script });
    const python = repo.beside("venv");
    python.write({
      "lib/python3/site-packages/__editable___t_finder.py": `MAPPING: dict = {'t': '${repo.at("t")}'}`,
      "lib/python3/site-packages/t.pth": `import os\n/elsewhere\n${repo.at("t")}\n`,
    });
    const result = repo.json(["test", "--workers", "2", "--files", "t/*", "--", "sh", "{files}"], {
      env: { ROOT: repo.at("t"), VIRTUAL_ENV: python.path, PYTHONPATH: "" },
    });
    const [first, second] = evidenceOf(result).map((path) => read(result.run, path).split(" "));
    expect(result.kind).toBe("passed");
    expect(Math.abs(first[0] - second[0])).toBeGreaterThanOrEqual(10);
    expect(first[1]).not.toBe(second[1]);
    expect(fs.existsSync(first[1])).toBe(false);
  });

  test("starts clean, whatever the last tests did", async () => {
    const repo = await suite({ "gone.txt": "x" });
    const look =
      "echo --; find . -name .git -prune -o -printf '%p %y %m\\n' | sort; find . -name .git; cat src.txt; git status -s";
    const clean = await inWorker(repo, look);
    const mess = await repo.project.tests.run({
      command: `rm gone.txt; echo x > src.txt; chmod 600 .gitignore; mkdir -p tmp/a/node_modules empty locked/in; echo k > .env
        echo x > tmp/.env; git init -q nested; mkfifo pipe; ln -s / link; chmod 500 locked; rm -rf .git`,
    });
    expect(problemsOf(mess)).toEqual(["source-changed .gitignore gone.txt src.txt"]);
    expect(evidenceOf(mess)).toContain("worker-1/tmp/.env");
    expect(await inWorker(repo, look)).toBe(clean);
  });

  test("that a test has swapped for a link is never reset through it", async () => {
    const repo = await suite({});
    repo.write({ "tmp/precious": "x" });
    const before = repo.state();
    await repo.project.tests.run({ command: `cd ..; echo x > beside; rm -rf checkout; ln -s '${repo.path}' checkout` });
    expect(await inWorker(repo, "echo --; cat src.txt; test ! -e ../beside")).toBe("source");
    expect(repo.state()).toEqual(before);
  });

  test("keeps its dependencies until they change, in the project or in the worker", async () => {
    const repo = await suite({});
    repo.write({ "node_modules/lib/index.js": "one\n" });
    const look = () => inWorker(repo, "echo --; cat node_modules/lib/*; stat -c '%i %z' node_modules/lib/index.js");
    const first = await look();
    await inWorker(repo, "mkdir node_modules/.cache; echo x > node_modules/.cache/x");
    expect(await look()).toBe(first);

    await inWorker(repo, "echo spoilt > node_modules/lib/index.js");
    expect(repo.read("node_modules/lib/index.js")).toBe("one\n");
    expect(await look()).toMatch(/^one\n/);
    for (const path of ["lib/index.js", "lib"]) {
      await inWorker(repo, `rm -r node_modules/${path}`);
      expect(await look()).toMatch(/^one\n/);
    }
    repo.write({ "node_modules/lib/index.js": "patched\n" });
    expect(await look()).toMatch(/^patched\n/);
  });

  test.each([
    ["a SHA-256 repository with a detached HEAD", { init: "--object-format=sha256" }, "git switch -q --detach"],
    [
      "rules that ignore their own file",
      {},
      "git rm -q --cached .gitignore; echo .gitignore >> .gitignore; mkdir node_modules logs; touch node_modules/x; echo '*' > logs/.gitignore",
    ],
    ["a branch with no commit", {}, "git switch -q --orphan fresh; echo source > src.txt; git add src.txt"],
    [
      "a submodule",
      {},
      "git clone -q . ../lib; git submodule -q add ../lib lib; git commit -qm lib; mkdir lib/node_modules; touch lib/node_modules/x",
    ],
    [
      "a paused merge",
      {},
      "git switch -qc side; echo a > c; git add c; git commit -qm a; git switch -q main; echo b > c; git add c; git commit -qm b; git merge side || true",
    ],
  ])("works for %s", async (_, options, steps) => {
    const repo = await suite({}, options);
    repo.sh(steps);
    const look =
      "echo --; find . -name .git -prune -o -type f -print | sort; git ls-files -s -o --exclude-standard; git rev-parse -q --verify HEAD || true";
    for (const _ of [1, 2]) expect(await inWorker(repo, look)).toBe(repo.sh(look).slice(3));
  });

  test("works for a plain folder", async () => {
    const folder = scratchFolder();
    folder.write({ "t/a.sh": "echo x > out" });
    await initProject(folder.path);
    const { project } = await folder.open();
    for (const _ of [1, 2]) expect(evidenceOf(await project.tests.run(SHELL))).toEqual(["worker-1/out"]);
  });
});

test("a test that changes tracked source fails the run by name, even if it commits", async () => {
  const repo = await suite({
    "t/commits.sh": "echo x > src.txt; git -c user.name=a -c user.email=a@example.com commit -qam hide",
    "t/good.sh": "true",
  });
  const result = await repo.project.tests.run({ ...SHELL, workers: 1 });
  expect(result.kind).toBe("failed");
  expect(result.problems).toMatchObject([{ message: "t/commits.sh changed tracked files.", paths: ["src.txt"] }]);
  expect(repo.read("src.txt")).toBe("source\n");
});

test("a worker that finishes early takes over files that have not started", async () => {
  const names = ["b", "c", "d", "e", "f"];
  const repo = await suite(Object.fromEntries(names.map((name) => [`t/${name}.sh`, `echo ${name} >> "$(cat board)"`])));
  const board = repo.beside("done").path;
  repo.write({ board, "t/a.sh": 'until [ "$(cat "$(cat board)" | wc -l)" = 5 ]; do sleep 0.02; done' });
  const { workers } = await repo.project.tests.run({ ...SHELL, workers: 2, timeoutSeconds: 60 });
  expect(workers.map(({ files }) => files.length)).toEqual([1, 5]);
  expect(fs.readFileSync(board, "utf8").trim().split("\n").sort()).toEqual(names);
});

test("two runs at once get workers of their own", async () => {
  const repo = await suite({});
  const board = repo.beside("board").path;
  const meet = `pwd >> '${board}'; until [ "$(wc -l < '${board}')" = 2 ]; do sleep 0.02; done`;
  const results = await Promise.all([1, 2].map(() => repo.project.tests.run({ command: meet, timeoutSeconds: 60 })));
  expect(results.map(({ kind }) => kind)).toEqual(["passed", "passed"]);
  expect(new Set(fs.readFileSync(board, "utf8").trim().split("\n")).size).toBe(2);
});

describe("setup", () => {
  test("runs in each worker, and what it builds is no evidence", async () => {
    const repo = await suite({
      "coppice.toml":
        'setup = "mkdir tmp; echo x > tmp/built; test $COPPICE_DEPENDENCIES = none && echo y > made"\nteardown = "echo bye > tmp/down"',
      "t/a.sh": "cat tmp/built made",
      "t/b.sh": "cat tmp/built made",
    });
    await repo.project.trust();
    const result = await repo.project.tests.run({ ...SHELL, workers: 2 });
    expect(statuses(result)).toEqual({ "t/a.sh": "passed", "t/b.sh": "passed" });
    expect(evidenceOf(result)).toEqual(["worker-1/tmp/down", "worker-2/tmp/down"]);
  });

  test("may start a server, which prints and writes its log while the tests run", async () => {
    const waits = 'n=$(wc -l < log); until [ "$(wc -l < log)" -gt "$n" ]; do sleep 0.01; done';
    const repo = await suite({
      "coppice.toml": 'setup = "touch log; while echo up; do echo up >> log; sleep 0.005; done &"',
      "t/a.sh": waits,
      "t/b.sh": waits,
    });
    await repo.project.trust();
    const result = await repo.project.tests.run({ ...SHELL, workers: 1, timeoutSeconds: 60 });
    expect([result.kind, evidenceOf(result).includes("worker-1/log")]).toEqual(["passed", true]);
  });

  test("that installs for another lockfile leaves nothing of that to the next run", async () => {
    const repo = await suite({
      "coppice.toml": "setup = '[ $COPPICE_DEPENDENCIES = copied ] || cp yarn.lock node_modules/lib'",
      "yarn.lock": "old",
    });
    await repo.project.trust();
    const at = await repo.checkpoint();
    repo.write({ "yarn.lock": "new", "node_modules/lib": "new" });
    for (const options of [{ at }, {}]) await inWorker(repo, "cmp yarn.lock node_modules/lib", options);
  });

  test("that fails makes the run red, with what it printed", async () => {
    const repo = await suite({ "coppice.toml": '[test]\nsetup = "echo no compiler; exit 9"', "t/a.sh": "true" });
    await repo.project.trust();
    const result = await repo.project.tests.run({ ...SHELL, workers: 1 });
    expect(result).toMatchObject({ kind: "failed", problems: [{ kind: "setup-failed", output: "no compiler" }] });
  });
});
