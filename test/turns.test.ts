import * as fs from "node:fs";
import koffi from "koffi";
import { describe, expect, test } from "vitest";
import { paths, sandbox, withAndWithoutWatcher } from "./support/sandbox.js";

const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

async function changesOf(repo, turn) {
  const { files, incoming } = await repo.workspace.diff({ turn });
  return { own: paths(files), incoming: paths(incoming) };
}

withAndWithoutWatcher("a turn", (options) => {
  test("runs from its own start, and always ends with a new number", async () => {
    const repo = await sandbox(options);
    expect(await repo.workspace.turn({ label: "nothing" }, () => "answer")).toMatchObject({
      kind: "turn",
      start: 1,
      id: 2,
      value: "answer",
    });
    repo.write({ "between.txt": "the user's" });
    expect(await changesOf(repo, await repo.turn("echo edit > a.txt; git commit -qam mine"))).toEqual({
      own: ["a.txt"],
      incoming: [],
    });
    expect((await repo.workspace.log()).checkpoints.map(({ id, reason }) => `${id} ${reason}`)).toEqual([
      "4 turn",
      "3 turn-start",
      "2 turn",
      "1 turn-start",
    ]);
  });

  test("is closed when its work throws or is cancelled", async () => {
    const repo = await sandbox(options);
    const cancel = new AbortController();
    const failing = repo.workspace.turn({ signal: cancel.signal }, () => {
      repo.write({ "a.txt": "half done" });
      cancel.abort();
      throw new Error("the agent crashed");
    });
    await expect(failing).rejects.toThrow("the agent crashed");
    expect((await repo.workspace.log()).checkpoints[0].turn.outcome).toBe("failed");
    expect((await changesOf(repo, 2)).own).toEqual(["a.txt"]);
  });

  test("that overlapped another is marked, and is reverted only by path", async () => {
    const repo = await sandbox(options);
    let [begin, finish] = [];
    const begun = new Promise((resolve) => (begin = resolve));
    const first = repo.workspace.turn({}, () => {
      repo.write({ "a.txt": "first" });
      begin();
      return new Promise((resolve) => (finish = resolve));
    });
    await begun;
    const second = await repo.workspace.turn({}, () => repo.write({ "src/b.txt": "second" }));
    finish();
    const { id, overlapped } = await first;
    expect([overlapped, second.overlapped]).toEqual([true, true]);
    await expect(repo.workspace.revert(id)).rejects.toMatchObject({ code: "refused" });
    await repo.workspace.revert(id, { paths: ["a.txt"] });
    expect([repo.read("a.txt"), repo.read("src/b.txt")]).toEqual(["one\n", "second"]);
  });

  test("inside another is nested, not overlapping", async () => {
    const { workspace } = await sandbox(options);
    const outer = await workspace.turn({}, () => workspace.turn({}, () => {}));
    expect(outer).toMatchObject({ nested: false, overlapped: false, value: { nested: true, overlapped: false } });
  });
});

test("a write that the watcher cannot hear is corrected after the turn", async () => {
  const repo = await sandbox({ watch: true });
  const libc = koffi.load(null);
  const fd = fs.openSync(repo.at("a.txt"), "r+");
  const mapping = libc.func("void *mmap(void *, size_t, int, int, int, long)")(null, 4, 3, 1, fd, 0);
  await repo.workspace.turn({}, async () => {
    await new Promise((resolve) => setTimeout(resolve, 30));
    libc.func("void *memcpy(void *, const char *, size_t)")(mapping, "ONE", 3);
  });
  await repo.expectSound();
  libc.func("int munmap(void *, size_t)")(mapping, 4);
  fs.closeSync(fd);
  expect(await repo.workspace.takeNotices()).toMatchObject([{ kind: "missed-change", paths: [{ path: "a.txt" }] }]);
  expect(String((await repo.workspace.show(3, "a.txt")).content)).toBe("ONE\n");
});

describe("what a pull or a branch switch brings", () => {
  async function withNewsUpstream(setUp = ":") {
    const repo = await sandbox({ watch: true }, { shared: LINES, mine: "1\n", "old/gone": "1\n" });
    const colleague = repo.withRemote();
    colleague.sh(
      "sed -i s/1/upstream/ shared; git rm -rq old; mkdir new; echo 1 > new/file; git add -A; git commit -qm upstream; git push -q",
    );
    repo.sh(setUp);
    return repo;
  }
  const UPSTREAM = ["new/file", "old/gone", "shared"];

  test("between turns is in no turn", async () => {
    const repo = await withNewsUpstream();
    await repo.turn(":");
    repo.sh("git pull -q");
    expect(await changesOf(repo, await repo.turn(":"))).toEqual({ own: [], incoming: [] });
  });

  test.each([
    ["a pull", ":", "git pull -q"],
    ["a branch switch", "git fetch -q", "git switch -qc other origin/main"],
    [
      "a pull with no reflog",
      "git config core.logAllRefUpdates false; git reflog expire --expire=all --all",
      "git pull -q",
    ],
    ["a pull under autocrlf", "git config core.autocrlf true; rm shared; git checkout shared", "git pull -q"],
    ["a pull under another umask", ":", "umask 002; git pull -q"],
    ["a pull with --autostash", "sed -i s/9/dirty/ shared", "git pull -q --rebase --autostash"],
    ["a merge that is not yet committed", "git fetch -q", "git merge -q --no-ff --no-commit origin/main"],
  ])("is no edit of a turn that does only %s", async (_, setUp, script) => {
    const repo = await withNewsUpstream(setUp);
    const turn = await repo.turn(script);
    expect(await changesOf(repo, turn)).toEqual({ own: [], incoming: UPSTREAM });
    const pulled = repo.state();
    await repo.workspace.revert(turn);
    expect(repo.state()).toEqual(pulled);
  });

  test.each([
    "git pull -q; sed -i s/9/agent/ shared; echo 2 > mine",
    "sed -i s/9/agent/ shared; echo 2 > mine; git commit -qam mine; git pull -q --rebase; git push -q",
    "sed -i s/9/agent/ shared; git commit -qam mine; git pull -q --no-rebase; echo 2 > mine",
    "git switch -qc topic; sed -i s/9/agent/ shared; echo 2 > mine; git commit -qam mine; git switch -q main; git merge -q topic; git pull -q --no-rebase",
  ])("is told apart within one file, and survives a revert: %s", async (script) => {
    const repo = await withNewsUpstream();
    const turn = await repo.turn(script);
    expect(await changesOf(repo, turn)).toEqual({ own: ["mine", "shared"], incoming: UPSTREAM });
    expect((await repo.workspace.diff({ turn })).patch).not.toContain("+upstream");
    await repo.workspace.revert(turn);
    expect(repo.files()).toEqual(repo.beside("colleague").files());
    await repo.expectSound();
  });

  test.each([
    ["in the same turn", ":", "git pull -q --rebase || true", UPSTREAM.slice(0, 2)],
    ["in a later turn", "git pull -q --rebase || true", ":", []],
  ])("leaves to the agent a conflict that it resolves %s", async (_, before, during, incoming) => {
    const repo = await withNewsUpstream(`sed -i s/1/local/ shared; echo 2 > mine; git commit -qam local; ${before}`);
    const turn = await repo.turn(`${during}; echo both | tee shared extra; git add -A; git rebase --continue`);
    expect(await changesOf(repo, turn)).toEqual({ own: ["extra", "shared"], incoming });
  });

  test("is not mistaken for one that came in the second before the turn", async ({ skip }) => {
    const repo = await withNewsUpstream("git pull -q; git reset -q --hard HEAD~");
    skip(repo.exists(".git/reftable"), "a reftable's log has only its times to go by");
    const turn = await repo.turn("sed -i s/1/upstream/ shared; git commit -qam mine");
    expect(await changesOf(repo, turn)).toEqual({ own: ["shared"], incoming: [] });
  });
});

test("a turn that wrecks the index leaves the checkpoints readable", async () => {
  const repo = await sandbox();
  await expect(repo.turn("rm a.txt; echo junk > .git/index")).rejects.toMatchObject({ code: "damaged" });
  expect(String((await repo.workspace.show(1, "a.txt")).content)).toBe("one\n");
});

withAndWithoutWatcher("revert", (options) => {
  test("changes only what that turn changed", async () => {
    const repo = await sandbox(options, { a: "1", b: "1" });
    const first = await repo.turn("echo 2 > a");
    await repo.turn("echo 2 > b");
    repo.write({ "notes.md": "mine" });
    const before = repo.state();
    expect(await repo.workspace.revert(first)).toMatchObject({
      kind: "reverted",
      files: [{ path: "a" }],
      conflicts: [],
    });
    expect(["a", "b", "notes.md"].map((path) => repo.read(path))).toEqual(["1", "2\n", "mine"]);
    await repo.workspace.undo();
    expect(repo.state()).toEqual(before);
  });

  test("takes back every kind of change", async () => {
    const repo = await sandbox(options, { a: "1", "dir/b": "1", c: "1", d: "1" });
    const before = repo.files();
    await repo.workspace.revert(
      await repo.turn("rm -r a dir c; mkdir -p a/x new/empty; echo 1 > a/x/y; echo 1 > dir; ln -s d c; chmod 700 d"),
    );
    expect(repo.files()).toEqual(before);
  });

  test("merges with later edits to the same file, and follows a rename", async () => {
    const repo = await sandbox(options, { a: LINES });
    const turn = await repo.turn("sed -i s/1/turn/ a; mkdir made; echo 1 > made/x");
    repo.sh("sed -i s/9/later/ a; chmod +x a; mv a renamed; echo 1 > made/later");
    await repo.workspace.revert(turn);
    expect(repo.sh("test -x renamed; cat renamed; ls made")).toBe(`${LINES.replace("9", "later")}later`);
  });

  test("changes nothing on a conflict, and lists the paths", async () => {
    const repo = await sandbox(options, { text: "1\n", binary: "\0a", clean: "1", swapped: "1", deleted: "1" });
    const turn = await repo.turn(
      "echo 2 | tee text clean created deleted; printf '\\0b' > binary; rm swapped; mkdir swapped",
    );
    repo.sh("echo 3 | tee text created swapped/later; printf '\\0c' > binary; rm deleted");
    const before = repo.state();
    const { kind, conflicts } = await repo.workspace.revert(turn);
    expect([kind, paths(conflicts)]).toEqual(["conflict", ["binary", "created", "deleted", "swapped/later", "text"]]);
    expect(repo.state()).toEqual(before);
  });

  test("keeps files that the turn only stopped ignoring", async () => {
    const repo = await sandbox(options, { ".gitignore": "data\n" });
    repo.write({ "data/db": "rows" });
    const result = await repo.workspace.revert(await repo.turn("rm .gitignore"));
    expect(result).toMatchObject({ files: [{ path: ".gitignore" }], left: [{ path: "data/db" }] });
    expect(repo.read("data/db")).toBe("rows");
  });
});
