import { expect, test } from "vitest";
import { paths, sandbox, withAndWithoutWatcher } from "./support/sandbox.js";

withAndWithoutWatcher("ignored files", (options) => {
  test("a folder that was ignored later stays, and is listed", async () => {
    const repo = await sandbox(options, { ".gitignore": "*.log\n" });
    const id = await repo.checkpoint();
    repo.write({ ".gitignore": "*.log\ndata/\n", "data/db": "rows", "x.log": "1" });
    expect((await repo.workspace.restore(id)).left).toEqual([{ path: "data/db", reason: "ignored" }]);
    expect([repo.read("data/db"), repo.read(".gitignore")]).toEqual(["rows", "*.log\n"]);
    await repo.workspace.undo();
    expect(repo.read("data/db")).toBe("rows");
  });

  test.each([".gitignore", ".git/info/exclude", "../global-ignore", "build/.gitignore"])(
    "a file stays when its rule in %s is deleted",
    async (file) => {
      const repo = await sandbox(options);
      repo.sh('git config core.excludesFile "$PWD/../global-ignore"');
      repo.write({ [file]: file.startsWith("build") ? "*\n" : "build/\n", "build/x": "1" });
      const id = await repo.checkpoint();
      repo.write({ [file]: "", "build/y": "2", plain: "3" });
      expect(paths((await repo.workspace.diff()).files)).toContain("build/x");
      expect(paths((await repo.workspace.restore(id)).left)).toEqual(expect.arrayContaining(["build/x", "build/y"]));
      expect(["build/x", "build/y", "plain"].map((path) => repo.exists(path))).toEqual([true, true, false]);
    },
  );

  test("a change of git config changes what is covered", async () => {
    const repo = await sandbox(options);
    repo.write({ "x.tmp": "1", "../rules": "*.tmp\n" });
    repo.sh("git config include.path ../../included");
    await repo.checkpoint();
    repo.sh('git config --file ../included core.excludesFile "$PWD/../rules"');
    await expect(repo.workspace.show(await repo.checkpoint(), "x.tmp")).rejects.toMatchObject({ code: "not-found" });
  });

  test("negated rules and rules for folders only are git's to judge", async () => {
    const repo = await sandbox(options, { ".gitignore": "logs/*\n!logs/keep\ntmp/\n" });
    await repo.expectRoundTrip("mkdir logs; echo 1 > logs/keep; echo file > tmp");
  });

  test.each([
    ["file", "echo precious > a.txt"],
    [
      "folder",
      "mkdir -p a.txt/deep/empty; echo precious > a.txt/deep/x; chmod 600 a.txt/deep/x; ln -s nowhere a.txt/link",
    ],
  ])("an ignored %s that is in the way is replaced, and undo brings it back", async (_, make) => {
    const repo = await sandbox(options);
    const { previous } = await repo.expectRoundTrip(`git rm -q a.txt; echo a.txt > .gitignore; ${make}`);
    await repo.workspace.restore(previous);
    expect(repo.sh("grep -rh precious a.txt")).toBe("precious");
  });

  test("an ignored link is not covered for standing where the index has a folder", async () => {
    const repo = await sandbox(options);
    repo.sh("echo src > .gitignore; rm -r src; ln -s elsewhere src");
    await expect(repo.workspace.show(await repo.checkpoint(), "src")).rejects.toMatchObject({ code: "not-found" });
  });

  test("a tracked file is covered under another spelling, where git ignores case", async () => {
    const repo = await sandbox(options, { ".gitignore": "*.log\n" });
    repo.sh("git config core.ignoreCase true; echo 1 > Kept.log; git add -f Kept.log; mv Kept.log kept.log");
    await repo.expectRoundTrip("echo 2 > kept.log");
  });

  test("a file that only comes to be ignored is not deleted, unlike one that goes too", async () => {
    const repo = await sandbox(options);
    repo.write({ "out/kept": "1", "out/gone": "1" });
    const turn = await repo.turn("echo out > .gitignore; rm out/gone");
    for (const range of [{ turn }, { from: 1 }, { from: 1, to: turn }])
      expect(paths((await repo.workspace.diff(range)).files)).toEqual([".gitignore", "out/gone"]);
    repo.write({ "out/kept": "2" });
    expect((await repo.workspace.revert(turn)).kind).toBe("reverted");
    expect([repo.read("out/kept"), repo.read("out/gone")]).toEqual(["2", "1"]);
  });

  test("edits and new files since the last checkpoint come back with undo", async () => {
    const repo = await sandbox(options);
    const id = await repo.checkpoint();
    repo.sh("echo unsaved > a.txt; mkdir new; echo unsaved > new/file; git add new");
    const unsaved = repo.state();
    expect(await repo.workspace.restore(id)).toMatchObject({ kind: "restored", previous: 2 });
    expect(repo.exists("new")).toBe(false);
    expect(await repo.workspace.undo()).toMatchObject({ kind: "undone", operation: "restore" });
    expect(repo.state()).toEqual(unsaved);
  });
});

withAndWithoutWatcher("private files", (options) => {
  test.each([".env", "app/.env.local", "ignored/deep/.env"])(
    "%s comes back, and its content is in no diff",
    async (file) => {
      const repo = await sandbox(options, { ".gitignore": "/.env\nignored/\n" });
      repo.write({ [file]: "KEY=first-secret\n" });
      await repo.expectRoundTrip(() => repo.write({ [file]: "KEY=second-secret\n" }));
      const diff = await repo.workspace.diff({ from: 1, to: 2 });
      expect(diff.files).toEqual([{ path: file, status: "modified", private: true }]);
      expect(diff.patch).toContain(file);
      expect(JSON.stringify(diff)).not.toContain("secret");
    },
  );

  test("a .env made later stays, and stays private once its rule is gone", async () => {
    const repo = await sandbox(options);
    const id = await repo.checkpoint();
    repo.write({ ".env": "KEY=secret\n", ".gitignore": ".env\n" });
    expect((await repo.workspace.restore(id)).left).toEqual([{ path: ".env", reason: "private" }]);
    const to = await repo.checkpoint();
    expect(repo.read(".env")).toBe("KEY=secret\n");
    expect(await repo.workspace.diff({ from: id, to })).toMatchObject({
      files: [{ path: ".env", private: true }],
      patch: expect.not.stringContaining("secret"),
    });
  });

  test("a listed file stays private when its ignore rule goes, until it is staged", async () => {
    const repo = await sandbox(options);
    const id = await repo.checkpoint();
    repo.write({ ".gitignore": "key.json", ".worktreeinclude": "key.json", "key.json": "secret" });
    await repo.workspace.restore(id);
    await repo.open(options);
    expect((await repo.workspace.diff({ from: id })).files).toEqual([
      { path: "key.json", status: "added", private: true },
    ]);
    repo.sh("git add key.json");
    expect((await repo.workspace.diff({ from: id })).patch).toContain("+secret");
  });

  test("a private file's content is in no diff under another name", async () => {
    const repo = await sandbox(options);
    repo.write({ ".env": "secret" });
    const { files, patch } = await repo.workspace.diff({ turn: await repo.turn("mv .env env.bak") });
    expect([paths(files), patch.includes("secret")]).toEqual([[".env", "env.bak"], false]);
  });

  test("undo takes away a private file that a restore brought back", async () => {
    const repo = await sandbox(options, { ".gitignore": ".env\n" });
    repo.write({ ".env": "KEY=secret\n" });
    await repo.expectRoundTrip("rm .env");
  });

  test("a .env is private until it is in HEAD, and a template never is", async () => {
    const repo = await sandbox(options);
    const id = await repo.checkpoint();
    const privacy = async () => (await repo.workspace.diff({ from: id })).files.map((file) => file.private ?? false);
    repo.write({ ".env": "A=1\n", ".env.example": "A=\n" });
    repo.sh("git add -A");
    expect(await privacy()).toEqual([true, false]);
    repo.commit();
    expect(await privacy()).toEqual([false, false]);
    repo.sh("git reset -q --soft HEAD~");
    expect(await privacy()).toEqual([true, false]);
  });

  test("what .worktreeinclude lists is private, except in caches", async () => {
    const repo = await sandbox(options, {
      ".gitignore": "local/\n*.pem\nnode_modules\ntarget\ngenerated\n",
      "coppice.toml": 'caches = ["generated"]',
    });
    const inCaches = {
      "node_modules/x/k.pem": "1",
      "node_modules/.env": "1",
      "target/CACHEDIR.TAG": "",
      "target/k.pem": "1",
      "generated/k.pem": "1",
    };
    repo.write({ "key.pem": "secret", "local/réglages.json": "secret", "local/other": "1", ...inCaches });
    await repo.checkpoint();
    repo.write({ ".worktreeinclude": "\ufeff*.pem\r\n# as Windows saves it\r\nlocal/réglages.json\r\n" });
    const { files, patch } = await repo.workspace.diff();
    expect(paths(files.filter((file) => file.private))).toEqual(["key.pem", "local/réglages.json"]);
    expect(patch).not.toContain("secret");
    await repo.expectRoundTrip("rm key.pem; echo other > local/réglages.json");
  });
});
