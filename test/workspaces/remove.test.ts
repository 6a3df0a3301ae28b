import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { viewThroughLsof } from "../../src/workspaces/processes.js";
import { Folder, paths, sandbox } from "../support/sandbox.js";

const PRUNE = "git reflog expire --expire=all --all; git gc -q --prune=now";

/** Removes, lets all that is to be deleted go, prunes the project, and recovers. */
async function removeAndRecover(repo, workspace) {
  const removed = await repo.project.removeWorkspace(workspace.workspace.name);
  expect(workspace.exists(".")).toBe(false);
  await repo.project.gc();
  const left = Object.keys(new Folder(removed.archive).files());
  repo.sh(PRUNE);
  const recovered = await repo.project.recoverWorkspace(workspace.workspace.name);
  expect(recovered).toMatchObject({ kind: "recovered", path: workspace.path });
  return { removed, left, recovered };
}

test.each([false, true])("uncommitted work of every kind comes back, with the history (clone: %s)", async (clone) => {
  const repo = await sandbox({}, { modified: "1", staged: "1", hidden: "1", deleted: "1" });
  const fix = await repo.newWorkspace("fix", { clone });
  const turn = await fix.turn("echo 2 > modified; git commit -qam work");
  fix.sh(`echo 3 > modified; echo 2 > staged; git add staged; printf 1 > staged; rm deleted
    git update-index --assume-unchanged hidden; echo 2 > hidden
    mkdir -p empty closed; echo x > closed/file; chmod 555 closed; ln -s nowhere link; printf x > "$(printf 'caf\\351')"`);
  const state = fix.state();
  const { removed, left } = await removeAndRecover(repo, fix);
  expect([fix.state(), left, removed.branchDeleted]).toEqual([state, [], false]);
  expect(fix.sh("git fsck --no-dangling; git show :staged")).toBe("2");
  expect(paths((await fix.workspace.diff({ turn })).files)).toEqual(["modified"]);
  expect(await fix.workspace.status()).toMatchObject({
    anchor: fix.workspace.anchor,
    changed: false,
    port: fix.workspace.port,
  });
  expect(repo.project.removedWorkspaces()).toEqual([]);
});

test("ignored and skipped files come back, and caches do not", async () => {
  const repo = await sandbox(
    {},
    { ".gitignore": ".env\ntest-results/\nnode_modules\ntarget\n", "coppice.toml": "max-file-mib = 0.01" },
  );
  const fix = await repo.newWorkspace();
  fix.write({
    ".env": "secret",
    "test-results/fail.png": "png",
    "scratch/.gitignore": "*",
    "scratch/notes": "mine",
    large: "x".repeat(20_000),
  });
  fix.sh("mkfifo pipe; mkdir test-results/empty");
  const files = fix.files();
  fix.write({
    "node_modules/x/index.js": "",
    "target/CACHEDIR.TAG": "",
    "target/out": "",
    "test-results/__pycache__/x": "",
  });
  const { removed, left } = await removeAndRecover(repo, fix);
  expect(paths(removed.archived)).toEqual(["large", "pipe", "scratch/.gitignore", "scratch/notes", "test-results"]);
  expect([fix.files(), left.includes(".env"), left.includes("coppice.toml")]).toEqual([files, false, false]);
});

test("commits that only the workspace holds outlive `git gc --prune=now`", async () => {
  const repo = await sandbox({}, { ".gitignore": "vendor/\n.venv/\n" });
  repo.sh("git clone -q . ../library; git submodule -q add ../library sub; git commit -qm sub");
  const fix = await repo.newWorkspace();
  const commit = (folder, title) =>
    fix.sh(`cd ${folder}; echo ${title} > f; git add f; git commit -qm ${title}; git rev-parse HEAD`);
  fix.sh("git switch -q --detach; git init -q vendor/inner; git init -q .venv/src/edited; git init -q nested");
  repo.sh(`git -C ../library worktree add -q "${fix.at(".venv/src/linked")}"`);
  const abandoned = commit(".", "abandoned");
  fix.sh("git switch -q --detach main");
  const folders = [".", "sub", "vendor/inner", ".venv/src/edited", ".venv/src/linked", "nested"];
  const commits = folders.map((folder) => commit(folder, "kept"));
  fix.sh("echo stashed > sub/f; git -C sub stash -q");
  const files = fix.files();
  await removeAndRecover(repo, fix);
  expect(
    folders.map((folder) => fix.sh(`git -C ${folder} fsck --no-dangling; git -C ${folder} rev-parse HEAD`)),
  ).toEqual(commits);
  expect([fix.files(), fix.sh(`git show ${abandoned}:f; git -C sub show stash:f`)]).toEqual([
    files,
    "abandoned\nstashed",
  ]);
});

test("a paused merge comes back paused", async () => {
  const repo = await sandbox();
  const fix = await repo.newWorkspace();
  repo.sh("echo theirs > a.txt; git commit -qam theirs");
  fix.sh("echo ours > a.txt; git commit -qam ours; ! git merge -q main");
  const state = fix.state();
  await removeAndRecover(repo, fix);
  expect(fix.state()).toEqual(state);
  fix.sh("git add -A; git merge --continue");
});

test("a file that is written after the last checkpoint is not deleted with the rest", async () => {
  const repo = await sandbox();
  const fix = await repo.newWorkspace();
  const archive = new Folder((await repo.project.removeWorkspace("fix")).archive);
  archive.write({ "a.txt": "ONE\n", late: "late" });
  await repo.project.gc();
  expect(Object.keys(archive.files())).toEqual(["a.txt", "late"]);
  await repo.project.recoverWorkspace("fix");
  expect([fix.read("a.txt"), fix.read("late"), fix.read("src/b.txt")]).toEqual(["ONE\n", "late", "two\n"]);
});

test("a file stays in the archive while the store's copy of it is damaged, though it is committed", async () => {
  const repo = await sandbox();
  const fix = await repo.newWorkspace();
  const archive = new Folder((await repo.project.removeWorkspace("fix")).archive);
  repo.sh(`file=.git/objects/$(git rev-parse HEAD:a.txt | sed 's,..,&/,'); chmod +w $file; truncate -s -3 $file`);
  await repo.project.gc();
  expect((await repo.project.doctor()).findings.at(-1).message).toContain(archive.path);
  await repo.project.recoverWorkspace("fix");
  expect(fix.read("a.txt")).toBe("one\n");
});

test("no link is followed out of the folder", async () => {
  const repo = await sandbox({}, { ".gitignore": "node_modules\n" });
  const fix = await repo.newWorkspace();
  repo.write({ "node_modules/x/index.js": "kept" });
  fix.sh(
    `ln -s "${repo.path}/node_modules" node_modules; mkdir -p a/node_modules; ln -s "${repo.path}" a/node_modules/up; ln -s "${repo.path}" up`,
  );
  const files = repo.files();
  repo.write({ "../my prøject.workspaces/.trash/not ours": "" });
  await repo.project.removeWorkspace("fix");
  await repo.project.gc({ forget: ["fix"] });
  expect([repo.files(), repo.sh('find "$PWD.workspaces" .git/coppice -type l')]).toEqual([files, ""]);
  expect(repo.sh('ls "$PWD.workspaces/.trash"')).toBe("not ours");
});

test("root, a locked workspace and one in use are refused, by name", async () => {
  const repo = await sandbox();
  const fix = await repo.newWorkspace();
  const state = fix.state();
  const refusal = () => repo.project.removeWorkspace("fix").catch(({ code, message }) => `${code}: ${message}`);
  expect(repo.screen("remove root")).toMatchInlineSnapshot(`
    "error: "root" is the project's own checkout.
    hint: Only other workspaces can be removed.
    exit 4"
  `);
  repo.sh(`git worktree lock "${fix.path}"`);
  expect(await refusal()).toBe('refused: "fix" is locked.');
  repo.sh(`git worktree unlock "${fix.path}"`);
  for (const [script, cwd] of [
    ["echo", fix.at("src")],
    [`exec 3>> "${fix.at("a.txt")}"; echo`, "/"],
  ]) {
    const child = spawn("sh", ["-c", `${script}; read line`], { cwd });
    onTestFinished(() => child.kill());
    await once(child.stdout, "data");
    expect(await refusal()).toBe(`refused: "fix" is in use by process ${child.pid} (sh).`);
    // What macOS is asked through.
    const view = (await viewThroughLsof()).find(({ pid }) => pid === child.pid);
    expect([view.places.join(), view.describe()]).toEqual([
      expect.stringContaining(fix.path),
      { parent: process.pid, command: "sh" },
    ]);
    child.kill();
    await once(child, "exit");
  }
  await fix.workspace.turn({ label: "thinking" }, async () =>
    expect(await refusal()).toBe('refused: "fix" is in use by a running turn: thinking'),
  );
  expect((await repo.project.removeWorkspace("fix", { dryRun: true })).kind).toBe("dry-run");
  expect(fix.state()).toEqual(state);
  expect(fix.json("remove fix root")).toMatchObject({
    kind: "partial",
    removed: [{ name: "fix" }],
    kept: [{ name: "root" }],
    exit: 7,
  });
});

test("a branch goes only if it has landed, or is Coppice's own and empty; `recover` makes it again", async () => {
  const repo = await sandbox();
  const colleague = repo.withRemote();
  repo.sh("git branch older");
  const [squashed, open] = [await repo.newWorkspace("squashed"), await repo.newWorkspace("open")];
  for (const name of ["empty", "older"]) await repo.newWorkspace(name);
  squashed.sh(
    "echo 1 > one; git add -A; git commit -qm 1; echo 2 > two; git add -A; git commit -qm 2; git push -qu origin squashed",
  );
  open.sh("git commit -q --allow-empty -m open");
  colleague.sh(
    "git fetch -q; git merge -q --squash origin/squashed; git commit -qm squash; git push -q origin main :squashed",
  );
  repo.sh("git fetch -q --prune");
  const state = squashed.state();

  expect(repo.json("remove --landed")).toMatchObject({
    kind: "removed",
    removed: [{ name: "squashed", branchDeleted: true }],
  });
  expect(repo.screen("remove open empty older")).toMatchInlineSnapshot(`
    "Removed open, keeping branch open. \`coppice recover open\` brings it back.
    Removed empty and branch empty, which holds nothing unlanded. \`coppice recover empty\` brings it back.
    Removed older, keeping branch older. \`coppice recover older\` brings it back.
    exit 0"
  `);
  expect(repo.sh(`${PRUNE}; git branch --format='%(refname:short)' | xargs`)).toBe("main older open");
  expect(repo.read(".git/config")).not.toContain("squashed");
  await repo.project.recoverWorkspace("squashed");
  expect([squashed.state(), repo.sh("git config branch.squashed.merge")]).toEqual([state, "refs/heads/squashed"]);
});

test("a branch that has moved on is left alone, and each removal of one name can be recovered", async () => {
  const repo = await sandbox();
  const first = await repo.newWorkspace("a/b");
  first.sh("git commit -q --allow-empty -m first; touch first");
  const { checkpoint } = await repo.project.removeWorkspace("a/b");
  expect(repo.exists("../my prøject.workspaces/a")).toBe(false);
  const second = await repo.newWorkspace("a/b");
  const tip = second.sh("git commit -q --allow-empty -m second; git rev-parse HEAD");
  await expect(repo.project.recoverWorkspace("a/b")).rejects.toMatchObject({ code: "refused" });
  await repo.project.removeWorkspace("a/b");
  expect(await repo.project.recoverWorkspace(`a/b@${checkpoint}`)).toMatchObject({ branch: null, leftBranch: "a/b" });
  expect([first.sh("git status --porcelain; git log -1 --format=%s"), repo.sh("git rev-parse a/b")]).toEqual([
    "?? first\nfirst",
    tip,
  ]);
  expect(repo.json("recover never")).toMatchObject({ code: "not-found", exit: 3 });
});

test("another tool's worktree is removed and recovered in its own place", async () => {
  const repo = await sandbox();
  repo.sh("git worktree add -q ../theirs");
  const theirs = await repo.beside("theirs").open({}, "theirs");
  theirs.sh("echo edit > a.txt");
  const state = theirs.state();
  expect((await removeAndRecover(repo, theirs)).removed.branchDeleted).toBe(false);
  expect(theirs.state()).toEqual(state);
});

test.each([
  ["a worktree", {}, "true"],
  ["a pruned worktree", {}, `git worktree prune; git branch -qD fix; ${PRUNE}`],
  ["a clone", { clone: true }, "true"],
])(
  "%s that was deleted by hand is listed as missing, and comes back at its last checkpoint",
  async (_, options, then) => {
    const repo = await sandbox();
    const fix = await repo.newWorkspace("fix", options);
    const id = await fix.turn(
      "echo 2 > a.txt; git commit -qam work; echo 3 > a.txt; git add a.txt; echo 4 > a.txt; touch new",
    );
    const state = fix.state();
    repo.sh(`rm -rf "${fix.path}"; ${then}`);
    expect((await repo.project.listWorkspaces()).workspaces[1]).toMatchObject({ name: "fix", state: "missing" });
    expect(await repo.project.recoverWorkspace("fix")).toMatchObject({ checkpoint: id, branch: "fix" });
    expect(fix.state()).toEqual(state);

    repo.sh(`rm -rf "${fix.path}"`);
    await repo.project.removeWorkspace("fix");
    expect(repo.project.workspaces()).toHaveLength(1);
    await repo.project.recoverWorkspace("fix");
    expect(fix.state()).toEqual(state);
  },
);

test("a name that is used again does not come back as the earlier workspace, even over a folder that was made anew", async () => {
  const repo = await sandbox();
  await (await repo.newWorkspace()).turn("touch earlier");
  await repo.project.removeWorkspace("fix");
  const fix = await repo.newWorkspace();
  const state = fix.state();
  expect([
    (await fix.workspace.status()).checkpoint,
    (await repo.project.listWorkspaces()).workspaces[1].lastTurn,
  ]).toEqual([undefined, undefined]);
  repo.sh(`rm -rf "${fix.path}"; mkdir -p "${fix.path}/.vite"`);
  const { setAside } = await repo.project.recoverWorkspace("fix");
  expect([fix.state(), Object.keys(new Folder(setAside).files())]).toEqual([state, [".vite"]]);
});

test("a branch that another worktree is on stays, and no workspace is recovered into another", async () => {
  const repo = await sandbox();
  await repo.newWorkspace("a/b");
  await repo.newWorkspace("shared");
  repo.sh("git worktree add -qf ../other shared");
  expect((await repo.project.removeWorkspace("shared")).branchDeleted).toBe(false);
  await repo.project.removeWorkspace("a/b");
  await repo.newWorkspace("a");
  await expect(repo.project.recoverWorkspace("a/b")).rejects.toMatchObject({ code: "refused" });
});
