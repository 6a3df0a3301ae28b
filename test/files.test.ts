import * as fs from "node:fs";
import { setTimeout } from "node:timers/promises";
import koffi from "koffi";
import { expect, test } from "vitest";
import { paths, sandbox, withAndWithoutWatcher } from "./support/sandbox.js";

/** Long enough for the stat cache to trust what it then reads. */
const settle = () => setTimeout(60);

withAndWithoutWatcher("bytes and modes", (options) => {
  test("line endings and filters do not touch what is saved, and no filter runs", async () => {
    const repo = await sandbox(options, { ".gitattributes": "* text=auto\n*.nb filter=strip\n" });
    repo.sh(`git config core.autocrlf true; git config filter.strip.clean 'touch ../filter-ran; grep -v output'
      git config filter.strip.smudge 'touch ../filter-ran; cat'`);
    repo.write({ crlf: "a\r\nb\r\n", mixed: "a\r\nb\nc\r", "x.nb": "code\noutput\n" });
    repo.sh("git add -A; git commit -qm files; git config core.safecrlf true; rm ../filter-ran");
    await repo.expectRoundTrip(() => repo.write({ crlf: "a\nb\n", mixed: "", "x.nb": "code\nother output\n" }));
    expect(repo.exists("../filter-ran")).toBe(false);
  });

  test("an LFS file is saved as its bytes", async () => {
    const repo = await sandbox(options);
    // Without git-lfs, a filter of the same shape stands in for it.
    repo.sh(`git lfs install --local || git config filter.lfs.clean 'echo git-lfs; cksum'
      echo '*.bin filter=lfs -text' > .gitattributes; head -c 50000 /dev/urandom > model.bin; git add -A; git commit -qm model`);
    await repo.expectRoundTrip("echo other > model.bin; git add model.bin; rm -rf .git/lfs");
    expect(repo.sh("git show :model.bin")).toContain("git-lfs");
  });

  // Only a file system that folds case can fail this: run it with TMPDIR on one.
  test("names that differ only in case", async () => {
    const repo = await sandbox(options, { Readme: "1", Same: "", "Dir/f": "" });
    await repo.expectRoundTrip(
      "for name in Readme Same Dir; do mv $name x; mv x $(echo $name | tr a-z A-Z); done; echo 2 > README",
    );
  });

  test("permission bits and empty folders", async () => {
    const repo = await sandbox(options);
    repo.sh(`git config core.fileMode false; chmod 600 a.txt; chmod +x src/b.txt; chmod 2750 src
      mkdir -p empty/inner; chmod 700 empty/inner; echo 1 > odd; chmod 4711 odd`);
    await repo.expectRoundTrip("chmod 644 a.txt src/b.txt odd; chmod 00755 src; rm -r empty; mkdir later");
  });

  test("a read-only folder is written into and stays read-only", async () => {
    const repo = await sandbox(options);
    await repo.asOrdinaryUser(async () => {
      fs.chmodSync(repo.at("src"), 0o555);
      const id = await repo.checkpoint();
      const before = repo.files();
      fs.chmodSync(repo.at("src"), 0o755);
      repo.write({ "src/b.txt": "later", "src/new/c": "1" });
      for (const folder of ["src/new", "src"]) fs.chmodSync(repo.at(folder), 0o555);
      expect((await repo.workspace.restore(id)).kind).toBe("restored");
      expect(repo.files()).toEqual(before);
    });
  });

  test("a file, a folder and a link swap places, and nothing is written through the link", async () => {
    const repo = await sandbox(options, { file: "f", "folder/inner/x": "x" });
    const outside = repo.beside("outside");
    outside.write({ "inner/x": "not yours", target: "not yours" });
    const untouched = outside.files();
    repo.sh("ln -s ../outside/target link");
    await repo.expectRoundTrip(
      "rm -r file folder link; ln -s ../outside folder; mkdir file; echo y > file/y; echo z > link",
    );
    await repo.expectRoundTrip("rm -r file folder link; ln -s ../outside/target file; echo f > folder; mkdir link");
    await repo.expectRoundTrip("rm -r folder; ln -s ../outside folder; echo folder > .gitignore");
    expect(outside.files()).toEqual(untouched);
  });

  test("a restore never writes through a hard link", async () => {
    const repo = await sandbox(options);
    await repo.expectRoundTrip("echo shared > a.txt; ln a.txt ../other-name");
    expect(repo.read("../other-name")).toBe("shared\n");
  });

  test("awkward names", async () => {
    const repo = await sandbox(options);
    const names = [
      "new\nline",
      "-rf",
      "*",
      "[a]?",
      ":(top)x",
      'q"uote\\',
      "caf\xe9",
      "\xff\xfe/\xe9",
      "__proto__",
      "notes",
      "x.d",
      " ",
      "git~1",
      ".GIT/config",
      "n".repeat(255),
    ];
    const writeAll = (content) => {
      for (const name of names) {
        const path = Buffer.concat([Buffer.from(`${repo.path}/`), Buffer.from(name, "latin1")]);
        fs.mkdirSync(path.subarray(0, path.lastIndexOf("/")), { recursive: true });
        fs.writeFileSync(path, content, { mode: 0o600 });
      }
    };
    await repo.expectRoundTrip(() => writeAll("first"));
    writeAll("first");
    repo.sh("git add -- caf* ./-rf new*");
    await repo.expectRoundTrip(() => writeAll("second"));

    const { files } = await repo.workspace.diff({ from: 1 });
    expect(files).toHaveLength(names.length);
    expect(files).toContainEqual(expect.objectContaining({ path: "caf\ufffd", pathBase64: "Y2Fm6Q==" }));
    writeAll("third");
    const result = await repo.workspace.restore(2, { paths: ["*", Buffer.from("caf\xe9", "latin1")] });
    expect(paths(result.files)).toEqual(["*", "caf\ufffd"]);
  });
});

withAndWithoutWatcher("changes that are easy to miss", (options) => {
  async function expectSeen(repo, change, expected) {
    await settle();
    const from = await repo.checkpoint();
    await change();
    const { id: to, kind } = await repo.workspace.checkpoint();
    expect(kind).toBe("saved");
    expect(paths((await repo.workspace.diff({ from, to, patch: false })).files)).toEqual(expected);
  }

  test("an edit of the same size with the old mtime, in the same instant", async () => {
    const repo = await sandbox(options);
    for (let round = 0; round < 30; round++) {
      fs.writeFileSync(repo.at("a.txt"), String(round % 10));
      fs.utimesSync(repo.at("a.txt"), 1e9, 1e9);
      expect((await repo.workspace.checkpoint()).kind).toBe("saved");
    }
    await expectSeen(repo, () => repo.sh("printf x > a.txt; touch -d @1000000000 a.txt"), ["a.txt"]);
  });

  test("a write through mmap", async () => {
    const repo = await sandbox(options);
    const libc = koffi.load(null);
    const writeThroughMapping = () => {
      const fd = fs.openSync(repo.at("a.txt"), "r+");
      const [READ_WRITE, SHARED] = [3, 1];
      const mapping = libc.func("void *mmap(void *, size_t, int, int, int, long)")(null, 4, READ_WRITE, SHARED, fd, 0);
      libc.func("void *memcpy(void *, const char *, size_t)")(mapping, "ONE", 3);
      libc.func("int munmap(void *, size_t)")(mapping, 4);
      fs.closeSync(fd);
    };
    await expectSeen(repo, writeThroughMapping, ["a.txt"]);
  });

  test("a write through a hard link outside the tree", async () => {
    const repo = await sandbox(options);
    repo.sh("ln src/b.txt ../outside");
    await expectSeen(repo, () => repo.sh("echo more >> ../outside"), ["src/b.txt"]);
  });

  test("a write through a hard link that was made after the last checkpoint", async () => {
    const repo = await sandbox(options);
    await expectSeen(repo, () => repo.sh("ln src/b.txt ../outside; echo more >> ../outside"), ["src/b.txt"]);
  });

  test("20,000 files made while the event loop is blocked", async () => {
    const repo = await sandbox(options);
    const names = Array.from({ length: 20_000 }, (_, at) => `src/f${at}`);
    const flood = () => {
      for (const name of names) fs.writeFileSync(repo.at(name), "");
      // By now the kernel's queue has overflowed.
      repo.write({ "a.txt": "last", "src/late/c": "1" });
    };
    await expectSeen(repo, flood, ["a.txt", ...names, "src/late/c"].sort());
    await expectSeen(repo, () => repo.write({ "src/late/c": "2" }), ["src/late/c"]);
  });

  test("a folder that is renamed, swapped, or deleted and made again", async () => {
    const repo = await sandbox(options, { "one/deep/a": "a", "two/deep/b": "b" });
    await expectSeen(repo, () => repo.sh("mv one moved; echo 1 > moved/deep/a"), ["moved/deep/a", "one/deep/a"]);
    await expectSeen(repo, () => repo.sh("echo 2 > moved/deep/a"), ["moved/deep/a"]);
    await expectSeen(repo, () => repo.sh("mv moved tmp; mv two moved; mv tmp two"), ["moved/deep/b", "two/deep/a"]);
    await expectSeen(repo, () => repo.sh("echo 3 > two/deep/a"), ["two/deep/a"]);
    await expectSeen(repo, () => repo.sh("rm -r two; mkdir -p two/deep; echo 4 > two/deep/a"), ["two/deep/a"]);
    await expectSeen(repo, () => repo.sh("echo 5 > two/deep/a"), ["two/deep/a"]);
  });

  test("the whole workspace is replaced by a copy", async () => {
    const repo = await sandbox(options);
    await expectSeen(
      repo,
      () => repo.sh('cp -a . ../copy; echo 1 > ../copy/src/b.txt; mv "$PWD" ../old; mv ../copy "$PWD"'),
      ["src/b.txt"],
    );
    await expectSeen(repo, () => repo.sh("echo 2 > src/b.txt"), ["src/b.txt"]);
  });
});

withAndWithoutWatcher("what cannot be saved", (options) => {
  test("a 200 MB file is captured; one over the limit and a FIFO are named and never deleted", async () => {
    const repo = await sandbox(options);
    const id = await repo.checkpoint();
    repo.sh("yes 'a line of a large file' | head -c 200000000 > large; truncate -s 513M huge; mkfifo pipe");
    const checksum = repo.sh("cksum large");
    const saved = await repo.workspace.checkpoint();
    expect(saved.skipped).toEqual([
      { path: "huge", reason: "too-large" },
      { path: "pipe", reason: "special" },
    ]);
    expect(paths((await repo.workspace.restore(id)).left)).toEqual(["huge", "pipe"]);
    expect(["large", "huge", "pipe"].map((path) => repo.exists(path))).toEqual([false, true, true]);
    await repo.workspace.restore(saved.id);
    expect(repo.sh("cksum large")).toBe(checksum);
  });

  test("unreadable files and folders are named, and kept even once they can be read", async () => {
    const repo = await sandbox(options);
    await repo.asOrdinaryUser(async () => {
      const id = await repo.checkpoint();
      repo.write({ secret: "1", "closed/x": "2" });
      for (const path of ["secret", "closed"]) fs.chmodSync(repo.at(path), 0);
      const saved = await repo.workspace.checkpoint();
      expect(saved.skipped).toEqual(["closed", "secret"].map((path) => ({ path, reason: "unreadable" })));
      await repo.workspace.restore(id);
      for (const path of ["secret", "closed"]) fs.chmodSync(repo.at(path), 0o700);
      await repo.workspace.restore(saved.id);
      expect([repo.read("secret"), repo.read("closed/x")]).toEqual(["1", "2"]);
      expect((await repo.workspace.checkpoint()).skipped).toEqual([]);
    });
  });

  test("a file that outgrows the limit, or goes unsaved, makes a revert or a restore partial", async () => {
    const repo = await sandbox(options, { "coppice.toml": "max-file-mib = 0.001", grows: "1" });
    repo.write({ goes: "x".repeat(2000) });
    const turn = await repo.turn("mv goes grows; touch new");
    expect((await repo.workspace.diff({ turn })).files).toMatchObject([
      { path: "goes", status: "deleted", skipped: "too-large" },
      { path: "grows", status: "modified", skipped: "too-large" },
      { path: "new", status: "added" },
    ]);
    for (const result of [await repo.workspace.revert(turn), await repo.workspace.restore(1)])
      expect([result.kind, paths(result.blocked), repo.exists("new")]).toEqual(["partial", ["goes", "grows"], false]);
  });

  test("what is in the way and cannot be saved is left alone, and the restore is partial", async () => {
    const repo = await sandbox(options, { a: "1", b: "2", c: "3", d: "4" });
    const id = await repo.checkpoint();
    repo.sh("rm a b c; mkfifo a; mkdir b; mkfifo b/pipe; echo mine > b/file; git init -q c; echo later > d");
    expect(await repo.workspace.restore(id)).toMatchObject({
      kind: "partial",
      files: [{ path: "d" }],
      blocked: [
        { path: "a", reason: "special" },
        { path: "b", reason: "special" },
        { path: "c", reason: "repository" },
      ],
    });
    expect([repo.read("b/file"), repo.read("d"), repo.exists("c/.git/HEAD")]).toEqual(["mine\n", "4", true]);
  });
});

withAndWithoutWatcher("nested repositories", (options) => {
  test("their working files are restored, and their .git is never touched", async () => {
    const repo = await sandbox(options);
    repo.sh(`git init -q unborn; echo 1 > unborn/x
      git init -q inner; (cd inner; echo '*.log' > .gitignore; echo 1 > forced.log; git add -Af; git commit -qm first; echo edit > y; echo 1 > other.log)
      git clone -q . ../library; git submodule -q add ../library sub; git commit -qm sub; echo edit > sub/a.txt`);
    await repo.expectRoundTrip(
      "echo 2 > unborn/x; rm inner/y; echo 2 > inner/forced.log; echo new > inner/z; git -C sub commit -qam work; rm -r sub/src",
    );
    expect(repo.sh("git -C sub log -1 --format=%s")).toBe("work");
    await expect(repo.workspace.show(1, "inner/other.log")).rejects.toMatchObject({ code: "not-found" });
  });

  test("one that was made later stays", async () => {
    const repo = await sandbox(options);
    const id = await repo.checkpoint();
    repo.sh("mkdir vendor; git clone -q . vendor/later; echo edit > vendor/later/a.txt; echo 1 > vendor/loose");
    const later = repo.beside("my prøject/vendor/later").state();
    expect((await repo.workspace.restore(id)).left).toEqual([{ path: "vendor/later", reason: "repository" }]);
    expect(repo.beside("my prøject/vendor/later").state()).toEqual(later);
    expect(repo.exists("vendor/loose")).toBe(false);
  });

  test("one that git cannot open is a plain folder, and one that has lost its .git is named", async () => {
    const repo = await sandbox(options);
    repo.sh("git init -q inner; echo 1 > inner/x");
    const id = await repo.checkpoint();
    repo.sh("git -C inner config core.repositoryformatversion 9; echo 2 > inner/y");
    await repo.expectRoundTrip("rm inner/y");
    repo.sh("rm -rf inner");
    expect(paths((await repo.workspace.restore(id)).withoutGit)).toEqual(["inner"]);
  });

  test("a git folder under another name, and a worktree made later, are never written in", async () => {
    const repo = await sandbox(options, { "inner/x": "1" });
    repo.sh("mv .git gitdir; ln -s gitdir .git");
    await repo.open(options);
    const id = await repo.checkpoint();
    repo.sh("git rm -rq inner; git commit -qm later; git worktree add -q inner");
    const { files, blocked } = await repo.workspace.restore(id, { files: true });
    expect([files, blocked]).toEqual([[], [{ path: "inner", reason: "repository" }]]);
  });

  test("a worktree of the same project inside this one belongs to its own workspace", async () => {
    const repo = await sandbox(options);
    repo.sh("git worktree add -q inner");
    const id = await repo.checkpoint();
    repo.write({ "inner/a.txt": "another agent's work" });
    expect((await repo.workspace.restore(id)).files).toEqual([]);
    expect((await repo.project.workspace("inner").checkpoint()).kind).toBe("saved");
  });
});
