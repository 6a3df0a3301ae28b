import { expect, test } from "vitest";
import { sandbox } from "../support/sandbox.js";

const CLONE = { clone: true };

test("a clone has its own stash, config and branches, and is a workspace like any other", async () => {
  const repo = await sandbox();
  repo.withRemote();
  repo.sh("git config user.name Someone; echo local > .git/info/exclude; git commit -q --allow-empty -m unpushed");
  const refs = repo.sh("git for-each-ref");
  const own = await repo.newWorkspace("own", CLONE);
  expect(own.workspace).toMatchObject({
    type: "clone",
    mirror: { kind: "fresh" },
    anchor: repo.sh("git rev-parse HEAD"),
  });
  expect(own.sh("touch local; git status --porcelain --branch; git config user.name")).toBe("## own\nSomeone");
  own.sh("echo edit > a.txt; git stash -q; git branch other; git config user.name Else; git push -q origin own");
  expect([repo.sh("git for-each-ref"), repo.sh("git config user.name")]).toEqual([refs, "Someone"]);

  const id = await own.checkpoint();
  const state = own.state();
  own.sh("echo work > a.txt; git commit -qam work");
  expect(own.json("new next")).toMatchObject({
    anchor: own.sh("git rev-parse HEAD"),
    path: `${repo.path}.workspaces/next`,
  });
  expect(own.json(`restore ${id}`).kind).toBe("restored");
  expect(own.state()).toEqual(state);
  own.sh("git fsck --connectivity-only --no-dangling");
});

test.each(["", "--depth=1"])("the mirror is refreshed for each clone, or said to be stale (%s)", async (depth) => {
  const first = await sandbox();
  const colleague = first.withRemote();
  colleague.sh("git commit -q --allow-empty -m second; git push -q");
  first.sh(`git clone -q ${depth} "file://$PWD/../origin.git" ../project`);
  const repo = await first.beside("project").open();
  const known = repo.sh("git rev-parse origin/main");
  const newest = colleague.sh("git commit -q --allow-empty -m third; git push -q; git rev-parse HEAD");

  const fresh = await repo.newWorkspace("fresh", { ...CLONE, base: "origin/main" });
  expect([fresh.workspace.anchor, repo.sh("git rev-parse origin/main")]).toEqual([newest, known]);
  expect(fresh.sh("git fsck --no-dangling; git rev-list --count HEAD")).toBe(depth ? "2" : "3");
  repo.sh("mv ../origin.git ../away.git");
  expect(repo.cli("new stale --clone --base origin/main")).toMatchObject({
    stdout: expect.stringContaining(newest.slice(0, 10)),
    stderr: expect.stringContaining("The mirror is stale"),
    exitCode: 0,
  });
});

const UNPUBLISHED = [
  ["an unpushed commit", "git commit -q --allow-empty -m mine"],
  ["a commit on another branch", "git switch -qc side; git commit -q --allow-empty -m mine; git switch -q main"],
  [
    "a commit that the remote has since dropped",
    "git commit -q --allow-empty -m mine; git push -q origin HEAD:x; git -C ../../origin.git branch -qD x",
  ],
  ["a stash", "echo edit > a.txt; git stash -q"],
  ["an untracked file", "touch notes"],
  ["an ignored file", "echo notes > .git/info/exclude; touch notes"],
  ["a hidden edit", "git update-index --assume-unchanged a.txt; echo edit > a.txt"],
  ["no repository", "rm -rf .git"],
];

test("an old folder is allocated afresh only if it holds nothing unpublished", async () => {
  const repo = await sandbox({}, { ".gitignore": "node_modules\n", "a.txt": "" });
  repo.withRemote();
  const old = repo.beside("my prøject.workspaces/old");
  const placeOld = (script) =>
    repo.sh(`mkdir -p "$PWD.workspaces"; cd "$PWD.workspaces"; rm -rf old; cp -a ../colleague old; cd old; ${script}`);
  for (const [title, script] of UNPUBLISHED) {
    placeOld(script);
    const files = old.files();
    await expect(repo.project.createWorkspace("old", CLONE), title).rejects.toMatchObject({ code: "refused" });
    expect(old.files(), title).toEqual(files);
  }
  placeOld("mkdir -p node_modules/x");
  const tip = repo.sh("git commit -q --allow-empty -m newer; git rev-parse HEAD");
  const { kind } = await repo.project.createWorkspace("old", CLONE);
  expect([kind, old.sh("git rev-parse HEAD"), old.exists("node_modules")]).toEqual(["created", tip, false]);
});

test("a clone has the project's unpushed LFS files, and replaces no locked worktree", async () => {
  const repo = await sandbox();
  repo.withRemote();
  repo.sh(`git worktree add -q --detach --lock "$PWD.workspaces/locked"
    git lfs install --local; git lfs track '*.bin'; echo large > x.bin; git add -A; git commit -qm model`);
  expect((await repo.newWorkspace("own", CLONE)).read("x.bin")).toBe("large\n");
  await expect(repo.project.createWorkspace("locked", CLONE)).rejects.toThrow("is locked");
});
