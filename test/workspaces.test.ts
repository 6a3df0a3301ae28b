import { expect, test } from "vitest";
import { sandbox } from "./support/sandbox.js";

test("new makes a worktree on a branch of its own, anchored at the base, and writes no config", async () => {
  const repo = await sandbox();
  const first = repo.sh("git rev-parse HEAD");
  repo.withRemote();
  const second = repo.sh("git commit -q --allow-empty -m ahead; git rev-parse HEAD");
  const config = repo.read(".git/config");
  const path = `${repo.path}.workspaces/fix`;
  expect(await repo.project.planWorkspace("fix")).toMatchObject({
    kind: "dry-run",
    name: "fix",
    path,
    branch: "fix",
    anchor: second,
  });
  expect(repo.exists(".git/coppice")).toBe(false);
  expect(await repo.project.createWorkspace("fix")).toMatchObject({
    kind: "created",
    path,
    branch: "fix",
    anchor: second,
  });
  expect(await repo.project.createWorkspace("fix", { base: first })).toMatchObject({ kind: "reused", anchor: second });
  expect(await repo.project.createWorkspace("feature/é", { base: "origin/main" })).toMatchObject({
    branch: "feature/é",
    anchor: first,
  });
  expect(repo.read(".git/config")).toBe(config);

  const feature = await repo.newWorkspace("feature/é");
  expect([feature.sh("git status --porcelain"), feature.files()]).toEqual(["", repo.files()]);
  await feature.expectRoundTrip("echo work > a.txt; git commit -qam work");
});

test("an existing branch is checked out, anchored where it meets the base", async () => {
  const repo = await sandbox();
  const fork = repo.sh("git rev-parse HEAD");
  repo.sh(
    "git switch -qc old; echo old > a.txt; git commit -qam old; git switch -q main; git commit -q --allow-empty -m newer",
  );
  const old = await repo.newWorkspace("old");
  expect([old.workspace.anchor, old.read("a.txt")]).toEqual([fork, "old\n"]);
});

test("what cannot be a workspace is refused, and leaves nothing behind", async () => {
  const repo = await sandbox();
  repo.sh('git branch topic/one; mkdir -p "$PWD.workspaces/taken"; echo mine > "$PWD.workspaces/taken/file"');
  const before = repo.gitFolder();
  for (const name of [
    "",
    "root",
    "HEAD",
    "../up",
    "-f",
    "a b",
    "a..b",
    "a.lock",
    ".hidden",
    "a/",
    "a@1",
    "x".repeat(61),
  ]) {
    await expect(repo.project.createWorkspace(name), name).rejects.toMatchObject({ code: "usage" });
  }
  for (const name of ["main", "topic", "main/sub", "taken"])
    await expect(repo.project.createWorkspace(name), name).rejects.toMatchObject({ code: "refused" });
  await expect(repo.project.createWorkspace("fix", { base: "--all" })).rejects.toMatchObject({ code: "not-found" });
  expect([repo.gitFolder(), repo.exists(".git/coppice")]).toEqual([before, false]);
});

test("many `new` at once all succeed, and each name is made once", async () => {
  const repo = await sandbox();
  repo.write({ ".git/config.lock": "" });
  const runs = await Promise.all(
    ["a", "b", "c", "d", "a", "b", "c", "d"].map((name) => repo.start(`--json new ${name}`).ended),
  );
  expect(runs.map(({ stdout }) => JSON.parse(stdout).kind).sort()).toEqual([
    ...Array(4).fill("created"),
    ...Array(4).fill("reused"),
  ]);
  expect(repo.project.workspaces()).toHaveLength(5);
});

test("a worktree made by another tool is a workspace with no anchor", async () => {
  const repo = await sandbox();
  repo.sh("git worktree add -q ../theirs; git worktree add -q ../root");
  expect(
    repo.project
      .workspaces()
      .map(({ name }) => name)
      .sort(),
  ).toEqual(["root", "root-worktree", "theirs"]);
  const theirs = await repo.beside("theirs").open({}, "theirs");
  expect(theirs.project.path).toBe(repo.path);
  await theirs.expectRoundTrip("echo work > a.txt; git commit -qam work");
  expect((await theirs.workspace.status()).anchor).toBeUndefined();
});

test("a bare repository has workspaces but no root", async () => {
  const repo = await sandbox();
  repo.sh("git clone -q --bare . ../bare.git");
  const bare = repo.beside("bare.git");
  expect(bare.json("run -w fix -- touch new")).toMatchObject({
    kind: "turn",
    path: repo.beside("bare.workspaces/fix").path,
  });
  expect(bare.json("checkpoint")).toMatchObject({ code: "not-found", exit: 3 });
});

test("a submodule is a project of its own", async () => {
  const repo = await sandbox();
  repo.sh("git clone -q . ../library; git submodule -q add ../library sub");
  const sub = await repo.beside("my prøject/sub").open();
  await sub.expectRoundTrip("echo work > a.txt; git add a.txt");
  expect(repo.exists(".git/coppice")).toBe(false);
});
