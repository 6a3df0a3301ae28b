import { expect, test } from "vitest";
import { paths, sandbox } from "../support/sandbox.js";
import { expectRefusal, FILES } from "./fleet.js";

async function project() {
  const repo = await sandbox({}, FILES);
  const fix = await repo.newWorkspace();
  return { repo, fix };
}

test("commits, staged and unstaged edits and the anchor move, and `undo` moves them back", async () => {
  const { repo, fix } = await project();
  fix.sh(`sed -i s/one/ONE/ a.txt; git commit -qam 'Büyük' -m body --author='Zoë <zoe@example.com>' --date='2020-01-01 12:00 +0530'
    echo same > twin; git add twin; git commit -qm twin; git commit -q --allow-empty -m empty
    echo staged >> src/b.txt; git add src; echo unstaged >> src/b.txt; rm gone.txt; echo new > new.txt
    echo i > intent; git add -N intent; echo secret > .env; git add .env; echo log > a.log; chmod 600 a.txt`);
  const describe = () => fix.sh("git log -1 --format='%an %ae %ai %B' ':/Büyük'; git status --porcelain");
  const [before, described] = [fix.state(), describe()];
  repo.sh("echo same > twin; git add twin; git commit -qm upstream; sed -i s/five/FIVE/ a.txt");
  const base = repo.commit();

  expect(await fix.workspace.rebase({ dryRun: true })).toMatchObject({ kind: "dry-run", replayed: 2 });
  expect(fix.state()).toEqual(before);
  expect(await fix.workspace.rebase()).toMatchObject({
    kind: "rebased",
    anchor: base,
    replayed: 2,
    dropped: 1,
    stranded: [],
  });
  expect([describe(), fix.sh("git rev-parse HEAD~2; git show :src/b.txt; stat -c %a a.txt")]).toEqual([
    described,
    `${base}\nb\nstaged\n600`,
  ]);
  expect(fix.read("a.txt")).toBe("ONE\ntwo\nthree\nfour\nFIVE\n");
  expect((await fix.workspace.rebase()).kind).toBe("unchanged");

  await fix.workspace.undo();
  expect([fix.state(), (await fix.workspace.status()).anchor]).toEqual([before, fix.workspace.anchor]);
  await fix.expectSound();
});

test("an uncommitted edit follows a file that the new base has renamed", async () => {
  const { repo, fix } = await project();
  fix.sh("sed -i s/one/ONE/ a.txt");
  repo.sh("git mv a.txt moved.txt; git commit -qm move");
  await fix.workspace.rebase({ onto: "main" });
  expect(fix.sh("git status --porcelain; head -1 moved.txt")).toBe(" M moved.txt\nONE");
});

test("on a conflict nothing changes, and a rebase by hand is adopted", async () => {
  const { repo, fix } = await project();
  repo.write({ "a.txt": "theirs\n", "new.txt": "theirs\n" });
  const base = repo.commit();
  fix.write({ "new.txt": "untracked\n" });
  let before = fix.state();
  expect(fix.json("rebase")).toMatchObject({ kind: "conflict", conflicts: [{ path: "new.txt" }], exit: 5 });
  expect(fix.state()).toEqual(before);

  fix.sh("rm new.txt; echo ours > a.txt");
  const conflictingCommit = fix.commit();
  before = fix.state();
  const result = await fix.workspace.rebase();
  expect([result.conflictingCommit, paths(result.conflicts), fix.state()]).toEqual([
    conflictingCommit,
    ["a.txt"],
    before,
  ]);
  await expectRefusal(fix, () => fix.workspace.rebase({ adopt: true }), "refused", /HEAD does not contain/);
  await expectRefusal(fix, () => fix.workspace.rebase({ onto: "nowhere" }), "not-found", /names no commit/);

  fix.sh("git rebase main || true");
  await expectRefusal(fix, () => fix.workspace.rebase({ adopt: true }), "refused", /rebase is paused/);
  fix.sh("echo both > a.txt; git add a.txt; git rebase --continue");
  expect(await fix.workspace.rebase({ adopt: true, onto: "main" })).toMatchObject({
    kind: "adopted",
    anchor: base,
    files: [],
  });
  await fix.workspace.undo();
  expect((await fix.workspace.status()).anchor).toBe(fix.workspace.anchor);
});

test("what was written in a merge commit is never dropped", async () => {
  const { repo, fix } = await project();
  fix.sh(`git checkout -qb side; echo s > side; git add side; git commit -qm side; git checkout -q fix
    git merge -q --no-ff --no-commit side; echo only-here > merged; git add merged; git commit -qm merge`);
  repo.sh("git commit -q --allow-empty -m newer");
  await expectRefusal(fix, () => fix.workspace.rebase(), "refused", /holds changes of its own/);
  const head = fix.sh("git merge -q main; git rev-parse HEAD");
  expect([(await fix.workspace.rebase()).kind, fix.sh("git rev-parse HEAD")]).toEqual(["rebased", head]);
});

test("a workspace that is a clone rebases onto the project's HEAD", async () => {
  const repo = await sandbox({}, FILES);
  const clone = await repo.project.createWorkspace("own", { clone: true });
  repo.write({ "c.txt": "newer" });
  const anchor = repo.commit();
  expect(await clone.rebase()).toMatchObject({ kind: "rebased", anchor, files: [{ path: "c.txt" }] });
});
