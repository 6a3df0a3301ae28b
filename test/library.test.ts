import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { expect, test, vi } from "vitest";
import { initProject, openProject, resolveTaskFolder } from "../src/index.js";
import { CLI, Folder, paths, sandbox, scratchFolder, withAndWithoutWatcher } from "./support/sandbox.js";

withAndWithoutWatcher("the user's repository", (options) => {
  test("is not changed by checkpoints, diffs or dry runs, and exposes none of them", async () => {
    const repo = await sandbox(options);
    repo.sh(
      "git gc -q; echo loose > loose; git add loose; git commit -qm loose; echo staged > a.txt; git add a.txt; touch src/b.txt",
    );
    const [before, history] = [repo.gitFolder(), repo.sh("git log --all --format=%H")];
    const id = await repo.checkpoint();
    const turn = await repo.turn("echo edit > a.txt; echo new > new");
    await repo.workspace.diff({ from: id });
    await repo.workspace.revert(turn, { dryRun: true });
    const files = repo.files();
    expect(await repo.workspace.restore(id, { dryRun: true })).toMatchObject({
      kind: "dry-run",
      files: [{ path: "a.txt" }, { path: "new", action: "deleted" }],
    });
    await repo.project.close();
    expect([repo.gitFolder(), repo.sh("git log --all --format=%H"), repo.files()]).toEqual([before, history, files]);
    expect(fs.statSync(repo.at(".git/coppice")).mode & 0o777).toBe(0o700);
  });

  test("is untouched when the library is given an ordinary folder inside it", async () => {
    const repo = await sandbox(options);
    await expect(openProject(repo.at("src"), options)).rejects.toMatchObject({ code: "not-a-project" });
    expect(repo.exists(".git/coppice")).toBe(false);
  });

  test("is the only one used, whatever GIT_DIR and its kin say", async () => {
    const [repo, other] = [await sandbox(options), await sandbox(options, { elsewhere: "1" })];
    const id = await repo.checkpoint();
    const [before, untouched] = [repo.state(), other.gitFolder()];
    repo.sh("echo work > new; git add new; git commit -qm work");
    const variables = {
      GIT_DIR: ".git",
      GIT_WORK_TREE: "",
      GIT_INDEX_FILE: ".git/index",
      GIT_OBJECT_DIRECTORY: ".git/objects",
      GIT_COMMON_DIR: ".git",
    };
    for (const [name, path] of Object.entries(variables)) vi.stubEnv(name, other.at(path));
    await repo.workspace
      .restore(id, { head: true })
      .finally(() => repo.project.createWorkspace("fix").finally(vi.unstubAllEnvs));
    expect([repo.state(), other.gitFolder()]).toEqual([before, untouched]);
  });
});

test("a patch turns one checkpoint into the other under `git apply`", async () => {
  const repo = await sandbox(
    {},
    {
      edited: "1\n",
      gone: "2\n",
      moved: "3\n".repeat(20),
      swapped: "4",
      mode: "5",
      latin: Buffer.from("caf\xe9\n", "latin1"),
    },
  );
  repo.sh("git clone -q . ../copy");
  const from = await repo.checkpoint();
  repo.sh(`printf 'no newline' > edited; rm gone swapped; mv moved 'new näme'; mkdir swapped; printf '\\0\\1' > swapped/binary
    chmod +x mode; ln -s edited link; printf 'th\\351\\n' > latin; : > empty; echo KEY=1 > .env`);
  const diff = await repo.workspace.diff({ from });
  const copy = repo.beside("copy");
  copy.sh("git apply; echo KEY=1 > .env", Buffer.from(diff.patchBase64, "base64"));
  expect(copy.files()).toEqual(repo.files());
  expect(diff.files).toContainEqual({
    path: "new näme",
    status: "renamed",
    from: { path: "moved" },
    additions: 0,
    deletions: 0,
  });
  expect(paths((await repo.workspace.diff({ from, paths: ["swapped", "gone"] })).files)).toEqual([
    "gone",
    "swapped",
    "swapped/binary",
  ]);
});

test("a restore writes only what differs, and with paths only those", async () => {
  const repo = await sandbox({}, { same: "1", edited: "1", "dir/sub/a": "1", "dir/sub/b": "1" });
  repo.sh("chmod 700 dir");
  const id = await repo.checkpoint();
  const { ino, ctimeMs } = fs.statSync(repo.at("same"));
  repo.sh("echo 2 > edited; rm -r dir; git commit -qam later");
  const { git } = repo.state();
  await repo.workspace.restore(id, { paths: ["dir/sub/a"] });
  expect(repo.sh("cat edited; ls dir/sub; stat -c %a dir")).toBe("2\na\n700");
  expect(repo.state().git).toBe(git);
  repo.write({ edited: "after the restore" });
  await repo.workspace.undo();
  expect([repo.exists("dir"), repo.read("edited")]).toEqual([false, "after the restore"]);
  await repo.workspace.restore(id, { files: true });
  expect(fs.statSync(repo.at("same"))).toMatchObject({ ino, ctimeMs });
  await expect(repo.workspace.restore(id, { paths: ["typo"] })).rejects.toMatchObject({ code: "not-found" });
  await expect(repo.workspace.restore(id, { paths: ["../outside"] })).rejects.toMatchObject({ code: "usage" });
});

test("another workspace's checkpoints go by name@id", async () => {
  const repo = await sandbox();
  const auth = await repo.newWorkspace("auth");
  const turn = await auth.turn("echo theirs > a.txt");
  expect(paths((await repo.workspace.diff({ from: `auth@${turn}` })).files)).toEqual(["a.txt"]);
  await expect(repo.workspace.restore(`auth@${turn}`, { head: true })).rejects.toMatchObject({ code: "refused" });
  await repo.workspace.restore(`auth@${turn}`, { files: true });
  expect(repo.read("a.txt")).toBe("theirs\n");
});

test("a cancelled restore changes nothing", async () => {
  const repo = await sandbox({}, Object.fromEntries(Array.from({ length: 1500 }, (_, at) => [`dir/${at}`, `${at}`])));
  const id = await repo.checkpoint();
  repo.sh("rm -r dir");
  const before = repo.state();
  const cancel = new AbortController();
  const onProgress = ({ phase }) => phase === "writing" && cancel.abort();
  await expect(repo.workspace.restore(id, { signal: cancel.signal, onProgress })).rejects.toMatchObject({
    code: "aborted",
  });
  expect((await repo.workspace.status()).undo).toBeUndefined();
  expect(repo.state()).toEqual(before);
});

test("the built library prints nothing, and lets its host exit without close", async () => {
  const repo = await sandbox();
  const script = `import { openProject } from ${JSON.stringify(CLI.replace("coppice.cjs", "index.js"))};
    const project = await openProject(process.argv[1], { watch: true });
    await project.workspace("root").turn({}, () => {});`;
  expect(
    spawnSync(process.execPath, ["--input-type=module", "-e", script, repo.path], { encoding: "utf8" }),
  ).toMatchObject({ status: 0, stdout: "", stderr: "" });
  expect((await repo.workspace.log()).checkpoints).toHaveLength(2);
});

test("a task works in its own folder, else its workspace, else its project, and never elsewhere", async () => {
  const { project, path } = await sandbox();
  const workspace = await project.createWorkspace("fix");
  expect(resolveTaskFolder({ folder: `${path}/src`, workspace, project })).toBe(`${path}/src`);
  expect(resolveTaskFolder({ workspace, project })).toBe(workspace.path);
  expect(resolveTaskFolder({ project })).toBe(path);
  for (const task of [{}, { folder: "src", project }, { folder: `${path}/gone`, project }])
    expect(() => resolveTaskFolder(task)).toThrow();
});

withAndWithoutWatcher("a plain folder", (options) => {
  test("that holds several repositories gets checkpoints after init", async () => {
    const folder = scratchFolder();
    folder.sh(
      "for name in api web; do git init -q $name; echo 1 > $name/code; echo out > $name/.gitignore; done; echo 1 > notes; echo '*.log' > .gitignore",
    );
    const before = folder.files();
    expect((await initProject(folder.path)).kind).toBe("initialized");
    expect((await initProject(folder.path)).kind).toBe("unchanged");
    await folder.open(options);
    const turn = await folder.turn("rm notes api/code; echo 2 | tee web/code web/new web/out x.log");
    expect(paths((await folder.workspace.diff({ turn })).files)).toEqual(["api/code", "notes", "web/code", "web/new"]);
    await folder.workspace.restore(1);
    folder.sh("rm web/out x.log");
    expect(folder.files()).toEqual(before);
    await expect(folder.project.createWorkspace("fix")).rejects.toMatchObject({ code: "usage" });
  });

  test("keeps its checkpoints after `git init`, and never captures its own store", async () => {
    const folder = scratchFolder();
    vi.stubEnv("XDG_STATE_HOME", folder.at("state"));
    folder.write({ notes: "1" });
    await initProject(folder.path);
    await (await folder.open(options)).turn("echo 2 > notes; git init -q; git add notes; git commit -qm first");
    const again = await new Folder(folder.path).open(options);
    expect(paths((await again.workspace.restore(1).finally(vi.unstubAllEnvs)).files)).toEqual(["notes"]);
  });
});
