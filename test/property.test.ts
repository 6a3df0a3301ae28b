import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Folder, sandbox } from "./support/sandbox.js";

const SEED = Number(process.env.SEED ?? 20270102);
const RUNS = Number(process.env.RUNS ?? 12);

const path = fc
  .array(fc.constantFrom("a", "b", "c d", "é"), { minLength: 1, maxLength: 3 })
  .map((names) => `'${names.join("/")}'`);
const text = fc.constantFrom("one", "two", "six", "one\\r\\ntwo\\r\\n", "");
const script = (parts, ...values) => fc.tuple(...values).map((drawn) => String.raw(parts, ...drawn));

const fileOperation = fc.oneof(
  { weight: 4, arbitrary: script`p=${path}; mkdir -p "$(dirname "$p")"; printf '${text}' > "$p"` },
  script`printf '${text}' >> ${path}`,
  script`rm -rf ${path}`,
  script`mkdir -p ${path}`,
  script`mv ${path} ${path}`,
  script`cp -a ${path} ${path}`,
  script`ln ${path} ${path}`,
  script`p=${path}; rm -rf "$p"; ln -s nowhere/${path} "$p"`,
  script`chmod ${fc.constantFrom("700", "755", "775", "a-x,u+X")} ${path}`,
);

const gitOperation = fc.oneof(
  script`git add ${fc.constantFrom("", "-N", "-f")} ${path}`,
  script`git rm -rq --cached ${path}`,
  script`git update-index ${fc.constantFrom("--assume-unchanged", "--skip-worktree", "--no-skip-worktree", "--chmod=+x")} ${path}`,
  fc.constantFrom(
    "git add -A",
    "git commit -qm staged",
    "git add -A; git commit -qm all",
    "git commit -q --amend -m amended",
    "git reset -q HEAD~",
    "git reset -q --hard",
    "git stash -qu",
    "git stash pop",
    "git switch -q side",
    "git switch -q fix",
    "git switch -q --detach",
    "git merge side",
    "git rebase side",
    "git cherry-pick side",
    "git update-index --index-version 4",
    "git update-index --split-index",
    "git reflog expire --expire=now --all; git gc -q --prune=now",
  ),
);

const rounds = (operation) =>
  fc.array(fc.array(operation, { minLength: 1, maxLength: 6 }), { minLength: 3, maxLength: 6 });

/** One workspace, seen through a project that watches and through one that scans. */
async function twoViews() {
  const repo = await sandbox({ watch: true }, { a: "base", "b/a": "base" });
  repo.sh(
    "git switch -qc side; echo side > a; echo side > é; git add -A; git commit -qm side; git switch -q main; echo main > a; git commit -qam main",
  );
  const watched = await repo.newWorkspace("fix");
  const scanned = await new Folder(watched.path).open({ watch: false }, "fix");
  const play = async (operations) => {
    // Most random operations fail, as an agent's do.
    watched.sh(`set +e\n${operations.join("\n")}\ntrue`);
    const id = await watched.checkpoint();
    expect(await scanned.workspace.checkpoint()).toMatchObject({ kind: "unchanged", id });
    return id;
  };
  return { watched, scanned, play, close: () => Promise.all([watched.project.close(), scanned.project.close()]) };
}

const settings = { seed: SEED, numRuns: RUNS, endOnFailure: !process.env.SHRINK };

test("every checkpoint restores exactly, undo returns exactly, and the watcher agrees with the scan", {
  timeout: RUNS * 15_000,
}, async () => {
  const property = fc.asyncProperty(
    rounds(fc.oneof(fileOperation, gitOperation)),
    fc.infiniteStream(fc.nat()),
    async (history, choices) => {
      const { watched, scanned, play, close } = await twoViews();
      const saved = [];
      for (const operations of history) saved.push({ id: await play(operations), state: watched.state() });
      while (saved.length > 0) {
        const [{ id, state }] = saved.splice(choices.next().value % saved.length, 1);
        const { workspace } = id % 2 ? watched : scanned;
        const before = watched.state();
        expect((await workspace.restore(id)).kind).toBe("restored");
        expect(watched.state()).toEqual(state);
        await play([]);
        if (choices.next().value % 2) continue;
        await workspace.undo();
        expect(watched.state()).toEqual(before);
      }
      await scanned.expectSound();
      await close();
    },
  );
  await fc.assert(property, settings);
});

test("under changing ignore rules, a capture covers what git does, and undo still returns exactly", {
  timeout: RUNS * 15_000,
}, async () => {
  const rule = fc.constantFrom("a", "b/", "/é", "*", "!a", "b/*", "c*");
  const ruleOperation = fc.oneof(
    script`echo '${rule}' >> ${fc.constantFrom(".gitignore", "b/.gitignore", "$(git rev-parse --git-path info/exclude)")}`.map(
      (line) => line.replace(/>> (.*)/, '>> "$1"'),
    ),
    fc.constantFrom("rm .gitignore", "rm b/.gitignore"),
  );
  const staging = fc.oneof(script`git add -f ${path}`, script`git rm -rqf --cached ${path}`);
  const property = fc.asyncProperty(
    rounds(fc.oneof({ weight: 3, arbitrary: fileOperation }, ruleOperation, staging)),
    async (history) => {
      const { watched, scanned, play, close } = await twoViews();
      const covered = new Map();
      for (const operations of history) {
        const id = await play(operations);
        const files = watched.files();
        const listed = spawnSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
          cwd: watched.path,
          encoding: "latin1",
        }).stdout.split("\0");
        covered.set(
          id,
          Object.fromEntries(listed.filter((name) => files[name]?.startsWith("1")).map((name) => [name, files[name]])),
        );
      }
      for (const [id, files] of covered) {
        const before = watched.state();
        await watched.workspace.restore(id);
        expect(watched.files()).toMatchObject(files);
        await play([]);
        await watched.workspace.undo();
        expect(watched.state()).toEqual(before);
      }
      await close();
      for (const [id, files] of covered) {
        const stored = scanned.sh(
          `git --git-dir="$(git rev-parse --git-common-dir)/coppice" ls-tree -rz --name-only checkpoints/fix/${id}:files`,
        );
        expect(Buffer.from(stored).toString("latin1").split("\0").slice(0, -1).sort()).toEqual(
          Object.keys(files).sort(),
        );
      }
    },
  );
  await fc.assert(property, settings);
});
