import { expect, test, vi } from "vitest";
import { tryLock } from "../../src/store/lock.js";
import { sandbox } from "../support/sandbox.js";
import { FILES, fleet, noticeKinds, overEveryTransport } from "./fleet.js";

const PATIENT = { timeout: 60_000, interval: 20 };

/** A project with a workspace for each script, whose work is committed. */
async function queue(scripts, settings = 'check = "! test -e broken"') {
  const repo = await sandbox({}, { ...FILES, "coppice.toml": `[land]\n${settings}\n` });
  repo.sh("git config user.name User; git config user.email user@example.com");
  const folders = {};
  for (const [name, script] of Object.entries(scripts)) {
    folders[name] = await repo.newWorkspace(name);
    folders[name].sh(script);
    folders[name].commit(name);
  }
  return { repo, ...folders, outside: repo.beside(".") };
}

function kinds({ candidates }) {
  return Object.fromEntries(candidates.map(({ name, kind }) => [name, kind]));
}

/** A check that notes the tree that it sees, and waits for the file `go`. */
function gatedCheck({ path }) {
  return `git rev-parse HEAD^{tree} >> ${path}/checked; cd ${path}; until [ -e go ] || [ ! -e checked ]; do sleep 0.02; done`;
}

test("each candidate is checked on the target's tip, the rest go on, and uncommitted work is kept", async () => {
  const { repo, dirty } = await queue({
    first: "sed -i s/one/ONE/ a.txt",
    red: "touch broken",
    clash: "sed -i s/one/uno/ a.txt",
    dirty: "touch d",
    last: "touch z",
  });
  dirty.write({ d: "uncommitted" });
  repo.sh("sed -i s/five/FIVE/ a.txt; echo staged > src/b.txt; git add src; echo note > notes.md");
  const names = ["first", "red", "clash", "dirty", "last"];
  const before = repo.state();
  expect(kinds(await repo.project.land(names, { dryRun: true }))).toMatchObject({ red: "ready", clash: "conflict" });
  expect(repo.state()).toEqual(before);

  const result = repo.json(["land", ...names]);
  expect(kinds(result)).toEqual({
    first: "landed",
    red: "failed",
    clash: "conflict",
    dirty: "refused",
    last: "landed",
  });
  expect(result).toMatchObject({
    kind: "partial",
    exit: 1,
    receipt: { tree: repo.sh("git rev-parse main^{tree}"), exitCode: 0 },
  });
  expect(repo.sh("git status --porcelain; ls z; cat a.txt")).toBe(
    " M a.txt\nM  src/b.txt\n?? notes.md\nz\nONE\ntwo\nthree\nfour\nFIVE",
  );
  expect(await noticeKinds(repo)).toEqual(["landed", "landed"]);
  dirty.sh("git reset -q HEAD~1");
  expect(kinds(await repo.project.land(["dirty"], { message: "Rest", dryRun: true }))).toEqual({ dirty: "ready" });
  expect(kinds(await repo.project.land(["first", "dirty"], { message: "Rest" }))).toEqual({
    first: "already-landed",
    dirty: "landed",
  });
  await repo.workspace.undo();
  expect([repo.sh("git rev-parse main"), repo.exists("d")]).toEqual([result.commit, false]);
  await repo.expectSound();
});

overEveryTransport((options) => {
  test("of two received workspaces that land at once on a moving target, only checked trees arrive", async () => {
    const net = fleet(options);
    const [box, outside] = [await net.machine("box"), net.origin.beside(".")];
    net.seed.sh(`for name in left right; do
      git checkout -qb $name main; touch $name; git add $name; git commit -qm $name; done; git push -q origin left right`);
    for (const name of ["left", "right"]) await box.project.receive(name);
    const into = options.daemon ? "release" : "main";
    box.sh("git branch release");

    // Each passes alone, and they fail together.
    const check = `test -e left -a -e right && exit 1; ${gatedCheck(outside)}`;
    const landings = ["left", "right"].map((name) => box.project.land([name], { into, check }));
    await vi.waitUntil(() => outside.exists("checked"), PATIENT);
    box.sh("touch other; git add other; git commit -qm other; git branch -f release");
    outside.write({ go: "" });
    const verdicts = (await Promise.all(landings)).map(({ candidates }) => candidates[0].kind);
    expect(verdicts.sort()).toEqual(["failed", "landed"]);
    expect(box.sh(`git ls-tree --name-only ${into} left right other`)).toMatch(/^(left\nother|other\nright)$/);
    expect(outside.read("checked").split("\n").slice(1)).toEqual([box.sh(`git rev-parse ${into}^{tree}`), ""]);
  });
});

test("the lease ends with its holder, and at its time cap", async () => {
  const { repo, outside } = await queue({ fix: "touch f", slow: "touch s" }, 'check = "true"');
  const { child, ended } = repo.start(["land", "fix", "--", "sh", "-c", gatedCheck(outside)]);
  await vi.waitUntil(() => outside.exists("checked"), PATIENT);
  child.kill("SIGKILL");
  await ended;
  expect((await repo.project.land(["fix"])).kind).toBe("landed");

  repo.write({ "coppice.toml": "[land]\ntimeout-minutes = 0.005\n" });
  expect(repo.json(["land", "slow", "--", "sleep", "600"])).toMatchObject({
    candidates: [{ kind: "timed-out" }],
    exit: 1,
  });
  expect(repo.exists("s")).toBe(false);
});

test("required evidence must be there, and a check that rewrites the source does not count", async () => {
  const { repo } = await queue({ fix: "touch f" }, 'require = ["proof/*.txt"]');
  const attempt = async (check) => (await repo.project.land(["fix"], { check })).candidates[0];
  await expect(repo.project.land(["fix"])).rejects.toThrow(/no check to run/);
  await expect(repo.project.land(["fix", "typo"], { check: "true" })).rejects.toMatchObject({ code: "not-found" });
  expect(await attempt("true")).toMatchObject({ kind: "failed", message: expect.stringContaining("proof/*.txt") });
  const prove = "mkdir proof; echo ok > proof/out.txt";
  expect(await attempt(`${prove}; echo fixed > a.txt`)).toMatchObject({
    kind: "failed",
    message: expect.stringContaining("a.txt"),
  });
  expect((await attempt(prove)).kind).toBe("landed");
  expect(repo.sh("git status --porcelain; git rev-parse main")).toBe(repo.sh("git rev-parse fix"));
});

test("uncommitted work that conflicts with a candidate stops it before any check", async () => {
  const { repo, outside } = await queue({ fix: "echo theirs > a.txt" });
  repo.write({ "a.txt": "mine" });
  const before = repo.state();
  const { candidates } = await repo.project.land(["fix"], { check: `touch ${outside.at("ran")}` });
  expect(candidates).toMatchObject([{ kind: "conflict", conflicts: [{ path: "a.txt" }] }]);
  expect([repo.state(), outside.exists("ran")]).toEqual([before, false]);
});

test("a workspace that is a clone lands too", async () => {
  const { repo } = await queue({});
  const { path } = await repo.project.createWorkspace("own", { clone: true });
  repo.sh(`git commit -q --allow-empty -m newer; cd "${path}"; touch c; git add c; git commit -qm c`);
  expect([(await repo.project.land(["own"])).kind, repo.exists("c")]).toEqual(["landed", true]);
  await repo.expectSound();
});

test("a lease whose holder hangs past its time is taken over", async () => {
  const { repo } = await queue({ fix: "touch f" });
  repo.write({ ".git/coppice/landing/main": `${Date.now() - 60_000}\n` });
  const hung = await tryLock(repo.at(".git/coppice/landing/main"));
  expect((await repo.project.land(["fix"]).finally(hung.release)).kind).toBe("landed");
});

test("a sparse workspace is checked with the whole tree, and with its private files", async () => {
  const { repo, fix } = await queue({ fix: "touch f" }, 'check = "test -e src/b.txt -a -e .env"');
  fix.sh("git sparse-checkout set other; test ! -e src; touch .env");
  expect([(await repo.project.land(["fix"])).kind, repo.sh("git ls-files f .env")]).toEqual(["landed", "f"]);
});
