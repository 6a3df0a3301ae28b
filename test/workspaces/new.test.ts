import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { sandbox } from "../support/sandbox.js";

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
  repo.sh("git worktree add -qb paused ../other; git -C ../other rebase -q --root --exec false || true");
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
  for (const name of ["main", "paused", "topic", "main/sub", "taken"])
    await expect(repo.project.createWorkspace(name), name).rejects.toMatchObject({ code: "refused" });
  await expect(repo.project.createWorkspace("fix", { base: "--all" })).rejects.toMatchObject({ code: "not-found" });
  expect([repo.gitFolder(), repo.exists(".git/coppice")]).toEqual([before, false]);
});

test("16 `new` at once while config.lock exists all succeed, and leave no orphan branch", async () => {
  const repo = await sandbox();
  repo.write({ ".git/config.lock": "" });
  const names = [..."abcdefghijkl", ..."abcd"];
  const runs = await Promise.all(names.map((name) => repo.start(`--json new ${name}`).ended));
  const results = runs.map(({ stdout }) => JSON.parse(stdout));
  expect(results.map(({ kind }) => kind).sort()).toEqual([...Array(12).fill("created"), ...Array(4).fill("reused")]);
  expect(new Set(results.map(({ port }) => port)).size).toBe(12);
  expect(repo.sh("git branch --format='%(refname:short)%(if)%(worktreepath)%(then)%(else) orphan%(end)' | xargs")).toBe(
    "a b c d e f g h i j k l main",
  );
  expect(repo.project.workspaces()).toHaveLength(13);
});

test("on a feature branch that is ahead of the remote, the base is that branch's tip, and is reported", async () => {
  const repo = await sandbox();
  repo.withRemote();
  const tip = repo.sh(
    "git switch -qc feature; git push -qu origin feature; git commit -q --allow-empty -m ahead; git rev-parse HEAD",
  );
  expect(await repo.project.createWorkspace("fix")).toMatchObject({ kind: "created", base: "feature", anchor: tip });
  expect(repo.screen("new other")).toMatch(
    /^Created workspace other \(branch other, from feature at COMMIT, port PORT\)/,
  );
});

test("a workspace that exists is reused, with word if HEAD has left its anchor", async () => {
  const repo = await sandbox();
  repo.sh("git commit -q --allow-empty -m second");
  const fix = await repo.newWorkspace();
  expect(await repo.project.createWorkspace("fix")).toMatchObject({
    kind: "reused",
    onAnchor: "yes",
    port: fix.workspace.port,
  });
  fix.sh("git reset -q --hard HEAD~");
  expect(await repo.project.createWorkspace("fix")).toMatchObject({ kind: "reused", onAnchor: "no" });
  expect(repo.cli("new fix").stderr).toContain("HEAD has left the anchor");
});

test("a fork has the checkpoint's commits, index, files and anchor, on a branch of its own", async () => {
  const repo = await sandbox({}, { ".gitignore": ".env\n", "a.txt": "one\n", "gone.txt": "" });
  const auth = await repo.newWorkspace("auth");
  auth.sh(`echo committed > a.txt; git commit -qam work; echo staged > a.txt; git add a.txt; echo disk > a.txt
    rm gone.txt; mkdir empty; echo secret > .env; echo new > new.txt; chmod 600 new.txt; git add -N new.txt`);
  const id = await auth.checkpoint();
  const state = auth.state();
  auth.sh("git reset -q --hard main; git reflog expire --expire=all --all; git gc -q --prune=now");

  const fork = await repo.newWorkspace("try", { from: `auth@${id}` });
  expect(fork.workspace).toMatchObject({ base: `auth@${id}`, branch: "try", anchor: auth.workspace.anchor });
  expect(fork.state()).toEqual({ ...state, git: state.git.replace("heads/auth", "heads/try") });
  expect(await fork.workspace.status()).toMatchObject({
    changed: false,
    checkpoint: { reason: "fork" },
    undo: undefined,
  });
  await fork.expectSound();
  await expect(repo.project.createWorkspace("x", { from: "auth@99" })).rejects.toMatchObject({ code: "not-found" });
  await expect(repo.project.createWorkspace("x", { from: "auth@1", base: "main" })).rejects.toMatchObject({
    code: "usage",
  });
});

test("submodules are populated without the network, and without a write to the shared config", async () => {
  const repo = await sandbox();
  repo.sh(`git clone -q . ../inner; git clone -q . ../library
    git -C ../library submodule -q add "$PWD/../inner" deep; git -C ../library commit -qm deep
    git submodule -q add ../library vendor/lib; git submodule -q update --init --recursive
    git -C vendor/lib commit -q --allow-empty -m unpushed; git commit -qam sub; rm -rf ../library ../inner`);
  const config = repo.read(".git/config");
  await repo.project.spares(1);
  for (const [name, options] of [
    ["from/spare", {}],
    ["fresh", {}],
    ["own", { clone: true }],
  ]) {
    const made = await repo.newWorkspace(name, options);
    expect(made.workspace).toMatchObject({ spare: name === "from/spare", submodules: { kind: "populated" } });
    expect([made.files(), made.sh("git status --porcelain")]).toEqual([repo.files(), ""]);
    expect(made.sh("git -C vendor/lib/deep rev-parse --show-toplevel")).toBe(made.at("vendor/lib/deep"));
    expect(made.sh("git -C vendor/lib remote get-url origin")).toBe(repo.beside("library").path);
    made.sh("echo edit > vendor/lib/deep/a.txt");
    expect((await made.workspace.checkpoint()).skipped).toEqual([]);
  }
  expect([repo.read(".git/config"), repo.sh("git status --porcelain")]).toEqual([config, ""]);
});

test("a submodule that cannot be had is reported, and the workspace is made", async () => {
  const repo = await sandbox({}, { ".gitmodules": '[submodule "s"]\n path = s\n url = ../nowhere\n' });
  repo.sh("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),s; git commit -qm sub");
  expect(await repo.project.createWorkspace("fix")).toMatchObject({ kind: "created", submodules: { kind: "failed" } });
});

test("a sparse project gives sparse workspaces, and a spare of another shape is not used", async () => {
  const repo = await sandbox({}, { "in/a": "", "out/b": "" });
  await repo.project.spares(1);
  repo.sh("git sparse-checkout set in");
  for (const options of [{}, { clone: true }]) {
    const made = await repo.newWorkspace(options.clone ? "own" : "fix", options);
    expect([Object.keys(made.files()), made.sh("git status --porcelain")]).toEqual([["in", "in/a"], ""]);
  }
});

test("ports are distinct, free and stable, and reach the command of `run`", async () => {
  const repo = await sandbox({}, { a: "" });
  const preferred = (await repo.project.createWorkspace("w0")).port;
  await repo.project.removeWorkspace("w0");
  const server = createServer();
  await new Promise((resolve) => server.listen(preferred + 3, "127.0.0.1", resolve));
  onTestFinished(() => server.close());
  const ports = [];
  for (let number = 0; number < 35; number++) ports.push((await repo.project.createWorkspace(`w${number}`)).port);
  expect([new Set(ports).size, ports.includes(preferred), ports.every((port) => port % 10 === 0)]).toEqual([
    35,
    false,
    true,
  ]);
  expect(repo.cli(["run", "-w", "w7", "--", "sh", "-c", "echo $COPPICE_WORKSPACE $COPPICE_PORT"]).stdout).toBe(
    `w7 ${ports[7]}\n`,
  );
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

test("a submodule's unpushed commits reach a spare, a fork, and a folder that is made again", async () => {
  const repo = await sandbox();
  repo.sh("git clone -q . ../library; git submodule -q add ../library sub; git commit -qm sub");
  await repo.project.spares(1);
  const advance = (folder) =>
    folder.sh("date +%N > sub/f; git -C sub add f; git -C sub commit -qm more; git -C sub rev-parse HEAD");
  const first = advance(repo);
  repo.commit();
  const fix = await repo.newWorkspace();
  expect([fix.workspace.spare, fix.sh("git -C sub rev-parse HEAD")]).toEqual([true, first]);
  const second = advance(fix);
  fix.commit();
  const fork = await repo.newWorkspace("fork", { from: "fix" });
  expect(fork.sh("git status --porcelain; git -C sub rev-parse HEAD")).toBe(second);
  const third = advance(fix);
  await fix.checkpoint();
  repo.sh(`rm -rf "${fix.path}"`);
  await repo.project.recoverWorkspace("fix");
  expect(fix.sh("git -C sub status --porcelain; git -C sub rev-parse HEAD")).toBe(third);
});

test("a workspace keeps its name when git moves it, and its project when the git folder lies apart", async () => {
  const repo = await sandbox();
  repo.sh("git init -q --separate-git-dir ../apart.git");
  const fix = await (await repo.open()).newWorkspace();
  const id = await fix.checkpoint();
  repo.sh(`git worktree move "${fix.path}" ../moved`);
  const moved = repo.beside("moved");
  expect(moved.json("list").workspaces.map(({ name }) => name)).toEqual(["root", "fix"]);
  expect(moved.json("status")).toMatchObject({ workspace: "fix", checkpoint: { id }, changed: false });
});
