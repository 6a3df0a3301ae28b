import { expect, test } from "vitest";
import { paths, sandbox, scratchFolder, withAndWithoutWatcher } from "./support/sandbox.js";

const PRUNE = "git reflog expire --expire=now --all && git gc -q --prune=now";
const DIVERGE = `git switch -qc other; echo theirs > a.txt; git commit -qam theirs; echo more > c.txt; git add .; git commit -qm more
  git switch -q -; echo ours > a.txt; git commit -qam ours`;

withAndWithoutWatcher("the index", (options) => {
  test("three versions of a file survive `git add -A` and a prune", async () => {
    const repo = await sandbox(options);
    repo.sh("echo v2 > a.txt; git add a.txt; echo v3 > a.txt");
    await repo.expectRoundTrip(`git add -A; ${PRUNE}`);
    expect([repo.sh("git show :a.txt"), repo.read("a.txt")]).toEqual(["v2", "v3\n"]);
  });

  test("intent-to-add, forced, assume-unchanged and skip-worktree entries keep bytes and flags", async () => {
    const repo = await sandbox(options, { ".gitignore": "*.log\n", assumed: "1", skipped: "1", both: "1" });
    await repo.checkpoint();
    repo.sh(`echo new > planned; git add -N planned; echo log > forced.log; git add -f forced.log
      git update-index --assume-unchanged assumed both; git update-index --skip-worktree skipped both
      echo 2 > assumed; echo 2 > skipped`);
    await repo.expectRoundTrip("rm .git/index planned forced.log; git reset -q --hard");
    expect(repo.sh("git status --porcelain")).toBe("A  forced.log\n A planned");
  });

  test("an ignored file is covered just while it is in the index", async () => {
    const repo = await sandbox(options, { ".gitignore": "out/\n" });
    repo.write({ "out/deep/kept": "1", "out/deep/other": "1" });
    await repo.checkpoint();
    repo.sh("git add -f out/deep/kept");
    expect((await repo.workspace.diff()).files).toMatchObject([{ path: "out/deep/kept", status: "added" }]);
    repo.sh("git rm -q --cached out/deep/kept");
    expect((await repo.workspace.checkpoint()).kind).toBe("unchanged");
  });

  test("refreshing the index is no change", async () => {
    const repo = await sandbox(options);
    await repo.checkpoint();
    repo.sh("touch a.txt; git status");
    expect((await repo.workspace.checkpoint()).kind).toBe("unchanged");
  });

  test.each([
    [
      "a split index",
      "git config core.splitIndex true; git config splitIndex.maxPercentChange 100; git update-index --split-index",
    ],
    ["index version 4", "git update-index --index-version 4"],
    [
      "a split index of version 4",
      "git update-index --index-version 4 --split-index; git config splitIndex.maxPercentChange 100",
    ],
  ])("%s", async (_, setUp) => {
    const many = Object.fromEntries(
      Array.from({ length: 300 }, (_, at) => [`${"long".repeat(40)}/${at % 3}/file-${at}`, `${at}`]),
    );
    const repo = await sandbox(options, { ...many, "a.txt": "one", gone: "1", z: "1" });
    repo.sh(
      `${setUp}; echo staged > a.txt; echo new > new; git add -A; git rm -q gone; git rm -rq long*/1; echo 1 > planned; git add -N planned`,
    );
    await repo.expectRoundTrip("git reset -q --hard; echo other > z; git add z");
  });

  test("someone else's index.lock stops a restore but no capture", async () => {
    const repo = await sandbox(options);
    const id = await repo.checkpoint();
    repo.write({ "a.txt": "later", ".git/index.lock": "" });
    expect((await repo.workspace.checkpoint()).kind).toBe("saved");
    const before = repo.state();
    await expect(repo.workspace.restore(id)).rejects.toMatchObject({
      code: "busy",
      message: expect.stringContaining("index.lock"),
    });
    expect(repo.state()).toEqual(before);
    expect(repo.exists(".git/index.lock")).toBe(true);
  });
});

withAndWithoutWatcher("paused operations", (options) => {
  test.each([
    ["merge", "git merge other"],
    ["rebase", "git switch -q other; git rebase fix"],
    ["rebase", "git switch -q other; git rebase --apply fix"],
    ["cherry-pick", "git cherry-pick other~1 other"],
    ["revert", "git revert --no-edit other~1"],
  ])("a %s comes back after --abort, and can continue (%s)", async (operation, start) => {
    const fix = await (await sandbox(options)).newWorkspace();
    fix.sh(`${DIVERGE}; ${start} || true`);
    await fix.expectRoundTrip(`git ${operation} --abort; ${PRUNE}`);
    expect((await fix.workspace.status()).paused).toBe(operation);
    expect(fix.sh("git status --porcelain a.txt")).toBe("UU a.txt");
    fix.sh(`echo resolved > a.txt; git add a.txt; git ${operation} --continue`);
    expect(fix.sh("git show HEAD:a.txt; git status --porcelain")).toBe("resolved");
    expect(fix.exists("c.txt")).toBe(operation !== "revert");
  });

  test("a rebase that was finished since can be finished again", async () => {
    const fix = await (await sandbox(options)).newWorkspace();
    fix.sh(`${DIVERGE}; git rebase --rebase-merges other || true`);
    await fix.expectRoundTrip(`echo first > a.txt; git add a.txt; git rebase --continue; ${PRUNE}`);
    fix.sh("echo second > a.txt; git add a.txt; git rebase --continue");
    expect(fix.sh("git branch --show-current; git show fix:a.txt")).toBe("fix\nsecond");
  });

  test("restoring an earlier state ends a paused merge", async () => {
    const repo = await sandbox(options);
    repo.sh(DIVERGE);
    await repo.expectRoundTrip("git merge other || true");
    expect(repo.exists(".git/MERGE_MSG")).toBe(false);
  });
});

withAndWithoutWatcher("kinds of repository", (options) => {
  test("no commit yet, with files", async () => {
    const repo = await sandbox(options, {});
    repo.sh("echo 1 > staged; git add staged; echo 2 > untracked");
    const { strandedRef } = await repo.expectRoundTrip("git add -A; git commit -qm first; echo 3 > untracked", {
      head: true,
    });
    expect(repo.sh(`git log --format=%s ${strandedRef}`)).toBe("first");
  });

  test("no commit yet, and no files", async () => {
    await (await sandbox(options, {})).expectRoundTrip("echo 1 > new; git add new");
  });

  test("SHA-256", async () => {
    const fix = await (await sandbox({ ...options, init: "--object-format=sha256" })).newWorkspace();
    fix.sh("echo v2 > a.txt; git add a.txt; echo v3 > a.txt");
    await fix.expectRoundTrip(`git commit -qam later; rm -r src; ${PRUNE}`);
    expect((await fix.workspace.diff({ from: 1, to: 2 })).patch).toContain("-two");
  });

  test("reftable", async ({ skip }) => {
    skip(!scratchFolder().sh("git init -h || true").includes("ref-format"), "needs git 2.45");
    const fix = await (await sandbox({ ...options, init: "--ref-format=reftable" })).newWorkspace();
    fix.sh(`${DIVERGE}; git cherry-pick other~1 || true`);
    await fix.expectRoundTrip("git cherry-pick --abort; git commit -q --allow-empty -m later");
  });

  async function cloneOf(flags) {
    const origin = await sandbox();
    origin.sh(
      "git config uploadpack.allowFilter true; echo newer > a.txt; echo newer > src/b.txt; git commit -qam second",
    );
    origin.sh(`git clone -q ${flags} ../clone`);
    return { origin, clone: await origin.beside("clone").open(options) };
  }

  test("a shallow clone, also after it is fetched into", async () => {
    const { origin, clone } = await cloneOf('--depth 1 "file://$PWD"');
    await clone.expectRoundTrip("echo mine > a.txt; git commit -qam mine", { head: true });
    origin.sh("git commit -q --allow-empty -m third; git commit -q --allow-empty -m fourth");
    await clone.expectRoundTrip(
      `git fetch -q --depth 1; git reset -q --hard origin/main; git for-each-ref --format='delete %(refname)' refs/coppice | git update-ref --stdin; ${PRUNE}`,
      { head: true },
    );
  });

  test.each(["--filter=blob:none", "--filter=blob:none --sparse", "--filter=tree:0"])(
    "a partial clone (%s) with its remote gone",
    async (filter) => {
      const { origin, clone } = await cloneOf(`${filter} "file://$PWD"`);
      origin.sh("rm -rf .git");
      clone.sh("echo secret > .env; echo staged > a.txt; git add a.txt; echo disk > a.txt");
      await clone.expectRoundTrip("echo mine > a.txt; git commit -qam mine", { head: true });
    },
  );

  test("a --shared clone outlives the objects that it borrowed", async () => {
    const { origin, clone } = await cloneOf("--shared .");
    const id = await clone.checkpoint();
    origin.sh("rm -rf .git");
    clone.sh("git --git-dir=.git/coppice fsck --connectivity-only");
    expect(String((await clone.workspace.show(id, "src/b.txt")).content)).toBe("newer\n");
  });

  test.each(["--no-sparse-index", "--sparse-index"])(
    "a sparse checkout (%s) neither deletes nor writes what is absent",
    async (flag) => {
      const repo = await sandbox(options, { "in/a": "1", "out/deep/b": "2", top: "3" });
      const whole = await repo.checkpoint();
      repo.sh(`git sparse-checkout set --cone ${flag} in`);
      await repo.expectRoundTrip("echo edited > in/a; git add in/a; rm top");
      expect(repo.exists("out")).toBe(false);
      expect(repo.sh("git status --porcelain")).toBe("");
      expect((await repo.workspace.diff({ from: whole })).files).toEqual([]);
    },
  );

  test("edits are seen where a sparse checkout widens, and under skip-worktree", async () => {
    const repo = await sandbox(options, { "in/a": "1", "out/edited": "1\n", "out/same": "1", conf: "1" });
    repo.sh("git sparse-checkout set in");
    const turn = await repo.turn("git sparse-checkout disable; echo 2 >> out/edited");
    expect((await repo.workspace.diff({ turn })).files).toMatchObject([{ path: "out/edited", additions: 1 }]);
    expect((await repo.workspace.restore(1, { files: true })).files).toEqual([]);
    repo.sh("git update-index --skip-worktree conf; echo mine > conf");
    await repo.workspace.revert(await repo.turn("rm conf"));
    expect(repo.read("conf")).toBe("mine\n");
  });

  test("working files that core.worktree puts elsewhere are not taken to be here", async () => {
    const repo = await sandbox(options);
    repo.sh('mkdir ../real; git config core.worktree "$PWD/../real"');
    await expect(repo.checkpoint()).rejects.toMatchObject({ code: "not-a-project" });
  });

  test("no identity, a signing key that is missing, and hooks that fail have no effect", async () => {
    const repo = await sandbox(options);
    const fix = await repo.newWorkspace();
    const id = await fix.checkpoint();
    fix.sh("echo later > a.txt; git commit -qam later");
    repo.sh(`git config commit.gpgSign true; git config gpg.program false; git config user.useConfigOnly true
      for hook in pre-commit post-checkout post-index-change reference-transaction pre-auto-gc; do
        printf '#!/bin/sh\ntouch "%s/../hook-ran"; exit 1' "$PWD" > .git/hooks/$hook; chmod +x .git/hooks/$hook; done`);
    expect(await fix.workspace.restore(id)).toMatchObject({
      kind: "restored",
      strandedRef: "refs/coppice/stranded/fix/1",
    });
    await repo.newWorkspace("second");
    expect(repo.exists("../hook-ran")).toBe(false);
  });
});

withAndWithoutWatcher("HEAD", (options) => {
  test.each([
    ["commits", "echo work > a.txt; git commit -qam work"],
    ["switches branch and commits", "git switch -qc side; echo work > a.txt; git commit -qam work"],
    ["detaches and commits", "git switch -q --detach; echo work > a.txt; git commit -qam work"],
  ])("goes back after the agent %s, and the commit is stranded", async (_, damage) => {
    const fix = await (await sandbox(options)).newWorkspace();
    const { strandedRef } = await fix.expectRoundTrip(damage);
    expect(strandedRef).toBe("refs/coppice/stranded/fix/1");
    expect(fix.sh(`git log -1 --format=%s ${strandedRef}`)).toBe("work");
    expect((await fix.workspace.takeNotices())[0]).toMatchObject({
      kind: "stranded",
      message: expect.stringContaining(strandedRef),
    });
    expect(await fix.workspace.takeNotices()).toEqual([]);
  });

  test("moves in root only with --head", async () => {
    const repo = await sandbox(options);
    const id = await repo.checkpoint();
    const first = repo.sh("git rev-parse HEAD");
    repo.sh("echo work > a.txt; git commit -qam work");
    const before = repo.state();
    await expect(repo.workspace.restore(id)).rejects.toMatchObject({
      code: "refused",
      hint: expect.stringMatching(/--head.*--files/),
    });
    expect(repo.state()).toEqual(before);
    expect((await repo.workspace.log()).checkpoints).toHaveLength(1);
    await repo.workspace.restore(id, { head: true });
    expect(repo.sh("git rev-parse HEAD; git status --porcelain")).toBe(first);
  });

  test("stays after a push, while --files works", async () => {
    const repo = await sandbox(options);
    repo.withRemote();
    const fix = await repo.newWorkspace();
    const id = await fix.checkpoint();
    const { files } = fix.state();
    fix.sh("echo work > a.txt; git commit -qam work; git push -q origin fix");
    const pushed = fix.state();
    await expect(fix.workspace.restore(id)).rejects.toMatchObject({
      code: "refused",
      message: expect.stringContaining("pushed"),
    });
    expect(fix.state()).toEqual(pushed);
    await fix.workspace.restore(id, { files: true });
    expect(fix.state()).toEqual({ files, git: pushed.git });
  });

  test("an undo does not take back commits made in root since", async () => {
    const repo = await sandbox(options);
    await repo.expectRoundTrip("echo work > a.txt");
    repo.sh("git commit -q --allow-empty -m mine");
    await expect(repo.workspace.undo()).rejects.toMatchObject({ code: "refused" });
  });

  test("a branch that is checked out elsewhere is never moved", async () => {
    const repo = await sandbox(options);
    const fix = await repo.newWorkspace();
    const id = await fix.checkpoint();
    fix.sh("git commit -q --allow-empty -m work; git switch -qc side");
    repo.sh("git switch -q fix");
    const before = [repo.state(), fix.state()];
    await expect(fix.workspace.restore(id, { head: true })).rejects.toMatchObject({
      code: "refused",
      message: expect.stringContaining(repo.path),
    });
    expect([repo.state(), fix.state()]).toEqual(before);
  });

  test.each([
    ["shared with another worktree", "git worktree add -qf ../other fix", 1],
    [
      "being rebased elsewhere",
      "git switch -qd; git worktree add -q ../other fix; git -C ../other rebase -x false HEAD~ || true",
      1,
    ],
    ["another workspace's", 'git -C "$(git rev-parse --git-common-dir)/.." switch -qd; git branch -f main', "root@1"],
  ])("a branch that is %s is not moved", async (_, script, id) => {
    const repo = await sandbox(options);
    const fix = await repo.newWorkspace();
    await Promise.all([repo.checkpoint(), fix.checkpoint()]);
    fix.sh(`echo work > a.txt; git commit -qam work; ${script}`);
    await expect(fix.workspace.restore(id)).rejects.toMatchObject({ code: "refused" });
  });

  test("a commit that the project has pruned comes back", async () => {
    const repo = await sandbox(options);
    await repo.checkpoint();
    repo.sh("echo 1 > one; git add one; git commit -qm one; echo 2 > one; git commit -qam two");
    const doomed = repo.sh("git rev-parse HEAD");
    await repo.expectRoundTrip(
      `git reset -q --hard HEAD~2; rm -f .git/ORIG_HEAD; ${PRUNE}; ! git cat-file -e ${doomed}`,
      { head: true },
    );
    expect(repo.sh("git show HEAD~1:one")).toBe("1");
  });

  test("a deleted branch comes back", async () => {
    const fix = await (await sandbox(options)).newWorkspace();
    fix.sh("git commit -q --allow-empty -m work; git pack-refs --all");
    await fix.expectRoundTrip("git switch -q --detach main; git branch -D fix");
  });

  test("a locked ref stops a restore before anything changes", async () => {
    const repo = await sandbox(options);
    const id = await repo.checkpoint();
    const lock = repo.exists(".git/reftable") ? "reftable/tables.list.lock" : "refs/heads/main.lock";
    repo.sh(`echo work > a.txt; git commit -qam work; touch .git/${lock}`);
    const before = repo.state();
    await expect(repo.workspace.restore(id, { head: true })).rejects.toMatchObject({
      message: expect.stringMatching(/main.lock|cannot lock/),
    });
    expect(paths((await repo.workspace.status()).files)).toEqual([]);
    expect(repo.state()).toEqual(before);
  });
});
