import { expect, test } from "vitest";
import { paths, sandbox } from "../support/sandbox.js";
import { expectRefusal, FILES, fleet, noticeKinds, REF } from "./fleet.js";

async function handoverOf({ workspace }) {
  return (await workspace.status()).handover;
}

test("status follows a hand-over from before the first send to its deletion", async () => {
  const net = fleet();
  const { box, here } = await net.pair();
  expect(await handoverOf(here)).toEqual({ kind: "never-sent", remote: "origin", unsent: false });
  here.write({ "a.txt": "1" });
  expect(await handoverOf(here)).toMatchObject({ kind: "never-sent", unsent: true });
  expect([(await here.workspace.send({ dryRun: true })).kind, net.tip(REF)]).toEqual(["dry-run", ""]);
  const { commit } = await here.workspace.send();
  here.write({ ".env": "x", "a.log": "x" });
  expect(await handoverOf(here)).toMatchObject({ kind: "sent", unsent: false });
  expect(await here.workspace.send()).toMatchObject({ kind: "unchanged", commit });
  expect(await net.offline(() => handoverOf(here))).toMatchObject({ kind: "unknown", unsent: true });
  here.sh("git add a.txt");
  expect(await handoverOf(here)).toMatchObject({ kind: "unsent", unsent: true });

  await here.workspace.send();
  net.origin.sh(`git update-ref -d ${REF}`);
  expect(await handoverOf(here)).toMatchObject({ kind: "vanished", unsent: true });
  expect((await here.workspace.send()).kind).toBe("sent");
  const there = await box.take();
  there.write({ "a.txt": "2" });
  await there.workspace.send();
  expect(await handoverOf(here)).toMatchObject({ kind: "overtaken", unsent: false });
  await expectRefusal(here, () => here.workspace.send({ delete: true }), "conflict", /Another machine/);
  expect([(await there.workspace.send({ delete: true })).kind, net.tip(REF)]).toEqual(["deleted", ""]);
  expect(here.sh("git for-each-ref refs/coppice")).toBe("");
});

test("flags, conflicts, a paused merge and awkward names travel; a staged private file does not", async () => {
  const net = fleet({ init: "--object-format=sha256" });
  const { box, here } = await net.pair();
  here.sh(`git checkout -qb side; echo side > a.txt; git commit -qam side; git checkout -q auth
    echo ours > a.txt; git commit -qam ours; git merge -q side || true
    echo intent > intent; git add -N intent
    git update-index --assume-unchanged gone.txt; git update-index --skip-worktree main.txt; echo 1 | tee gone.txt main.txt
    rm -r src; echo file > src; echo 1 > "$(printf 'line\\nbreak')"; echo 1 > "$(printf 'caf\\351')"; echo 1 > ./-rf; echo 1 > ':(x)*'`);
  const expected = here.state();
  here.sh("echo ENV-TEXT > .env.local; git add .env.local; mkdir .GIT; echo x > .GIT/config");

  expect((await here.workspace.send()).left).toEqual([
    { path: ".GIT/config", reason: "forbidden-name" },
    { path: ".env.local", reason: "private" },
  ]);
  const there = await box.take();
  expect([there.state(), net.holds("ENV-TEXT")]).toEqual([expected, false]);
  expect(there.sh("git add -A; git commit -q --no-edit; git log -1 --format=%p | wc -w")).toBe("2");
  net.origin.sh("git fsck --strict");
});

test("a sparse checkout sends no deletions, and stays sparse when it receives", async () => {
  const { laptop, box, here } = await fleet({ files: { ...FILES, "lib/c.txt": "c\n" } }).pair();
  here.sh("git sparse-checkout set lib; echo edit > lib/c.txt");
  await here.workspace.send();
  const there = await box.take();
  expect(there.sh("git status --porcelain; cat src/b.txt")).toBe(" M lib/c.txt\nb");
  there.sh("echo new > src/b.txt; git commit -qm outside src/b.txt");
  await there.workspace.send();
  await laptop.take();
  expect([here.exists("src"), here.sh("git status --porcelain; git show :src/b.txt")]).toEqual([
    false,
    " M lib/c.txt\nnew",
  ]);
});

test("an edit that keeps the size and the modification time is sent", async () => {
  const net = fleet();
  const here = await (await net.machine("laptop")).newWorkspace("auth");
  here.sh(
    "touch -d 2020-01-01 src/b.txt; git status; echo X > src/b.txt; touch -d 2020-01-01 src/b.txt; git add a.txt",
  );
  await here.workspace.send();
  expect(net.origin.sh(`git show ${REF}:src/b.txt`)).toBe("X");
});

test("a failing filter, a paused rebase and unsent nested work are refused by name", async () => {
  const net = fleet();
  const here = await (await net.machine("laptop", "-c filter.crypt.clean=false")).newWorkspace("auth");
  const refuses = (text) => expectRefusal(here, () => here.workspace.send(), "refused", text);
  here.write({ ".gitattributes": "*.secret filter=crypt\n", "key.secret": "PLAIN" });
  await expect(here.workspace.send()).rejects.toThrow(/key\.secret.*crypt/);
  here.sh("rm .gitattributes key.secret; git init -q tool; echo 1 > tool/x");
  await refuses(/Nested repository "tool" has uncommitted edits/);
  here.sh("git -C tool add x; git -C tool commit -qm x");
  await refuses(/"tool" has commits that no remote has/);
  here.sh(
    `rm -rf tool; git -c protocol.file.allow=always submodule add -q ${net.url} sub; git commit -qm sub; echo 1 > sub/a.txt`,
  );
  await refuses(/Submodule "sub" has uncommitted edits/);
  here.sh("git -C sub checkout -q .; GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -qi HEAD~1");
  await refuses(/A rebase is paused/);
  expect([net.tip(REF), net.holds("PLAIN")]).toEqual(["", false]);

  here.sh(`git rebase --abort; git clone -q ${net.url} tool`);
  expect(await here.workspace.send()).toMatchObject({
    kind: "sent",
    untracked: [],
    left: [{ path: "tool", reason: "repository" }],
  });
  expect((await (await net.machine("box")).take()).sh("git status --porcelain; git ls-files -s sub | cut -c1-6")).toBe(
    "160000",
  );
});

test("a hand-over from another line of work is overwritten only by --replace, which keeps it", async () => {
  const net = fleet();
  const { box, here } = await net.pair();
  here.write({ "a.txt": "laptop" });
  await here.workspace.send();
  box.sh("git commit -q --allow-empty -m newer");
  const there = await box.newWorkspace("auth");
  expect((await box.project.receive("auth")).kind).toBe("remote-predates-allocation");
  await expectRefusal(there, () => there.workspace.send(), "conflict", /another line.*--replace/);
  const { strandedRef, commit } = await there.workspace.send({ replace: true });
  expect([there.sh(`git show ${strandedRef}:a.txt`), net.tip(REF)]).toEqual(["laptop", commit]);
});

test("a workspace with no anchor is told to adopt one, and an unknown remote is named", async () => {
  const repo = await sandbox();
  await expectRefusal(repo, () => repo.workspace.send(), "refused", /rebase --adopt/);
  await expectRefusal(repo, () => repo.workspace.submit(), "refused", /rebase --adopt/);
  expect((await repo.workspace.rebase({ adopt: true })).kind).toBe("adopted");
  await expectRefusal(repo, () => repo.workspace.send(), "not-found", /no remote "origin"/);
  await expectRefusal(repo, () => repo.workspace.send({ remote: "--exec=x" }), "usage", /cannot be a remote/);
  repo.withRemote();
  expect((await repo.workspace.send()).kind).toBe("sent");
});

test("--history brings turns along, without what has become ignored or private since", async () => {
  const net = fleet();
  const { laptop, box, here } = await net.pair();
  await here.turn("echo 1 > a.txt; mkdir data; echo LATER-IGNORED > data/db; echo ENV-TEXT > .env");
  const leaky = await here.turn("git add -A; git commit -qm oops");
  await here.turn("git reset -q HEAD~1; echo data/ >> .gitignore");
  await here.turn("echo 2 > a.txt");
  const { history } = await here.workspace.send({ history: true });
  expect([history.withheld, net.holds("LATER-IGNORED"), net.holds("ENV-TEXT")]).toEqual([[leaky], false, false]);
  expect((await here.workspace.send({ history: true })).kind).toBe("unchanged");

  box.write({ ".env": "the box's own" });
  const there = await box.take();
  there.write({ ".env": "the box's own" });
  const turns = (await there.workspace.log()).checkpoints.filter(({ turn }) => turn).map(({ id }) => id);
  expect([there.result.imported.length, turns.length]).toEqual([history.sent.length, 2]);
  expect(paths((await there.workspace.diff({ turn: turns[0] })).files)).toEqual(["a.txt"]);
  await there.workspace.restore(turns[1]);
  expect(there.sh("cat a.txt .env; echo; git status --porcelain")).toBe("1\nthe box's own\n M a.txt\n?? .env");

  await there.workspace.send({ history: true });
  const known = (await here.workspace.log()).checkpoints.map(({ time }) => time);
  const { result } = await laptop.take();
  const added = (await here.workspace.log()).checkpoints.filter(({ id }) => result.imported.includes(id));
  expect(added.filter(({ time }) => known.includes(time))).toEqual([]);
  await there.expectSound();
});

test("a file that is ignored after it was sent is no longer reachable on the remote", async () => {
  const net = fleet();
  const here = await (await net.machine("laptop")).newWorkspace("auth");
  here.write({ "token.txt": "TOKEN" });
  await here.workspace.send();
  here.write({ ".gitignore": "token.txt\n" });
  await here.workspace.send();
  net.origin.sh("git gc -q --prune=now");
  expect(net.holds("TOKEN")).toBe(false);
});

test("an LFS file travels through LFS, by a rule that arrives with it", async () => {
  const files = { ...FILES, ".gitattributes": "a.txt eol=crlf\n" };
  const net = fleet({ files });
  const lfs = "-c filter.lfs.process='git-lfs filter-process'";
  const here = await (await net.machine("laptop", lfs)).newWorkspace("auth");
  here.write({ ".gitattributes": "*.bin filter=lfs -text\n", "model.bin": "WEIGHTS".repeat(1000), "a.txt": "lf\n" });
  await here.workspace.send();
  const there = await (await net.machine("box", lfs)).take();
  expect([net.holds("WEIGHTS"), there.files()]).toEqual([false, here.files()]);
});

test("a setting sends after every turn, and a failure becomes a notice", async () => {
  const net = fleet({ files: { ...FILES, "coppice.toml": "[handover]\nsend-after-turn = true\n" } });
  const here = await (await net.machine("laptop")).newWorkspace("auth");
  await here.turn("echo turn > a.txt");
  expect(net.origin.sh(`git show ${REF}:a.txt`)).toBe("turn");
  await net.offline(() => here.turn("echo offline > a.txt"));
  expect(await noticeKinds(here)).toEqual(["not-sent"]);

  const old = net.seed.sh("git push -q origin old; git rev-parse old");
  await here.turn("git fetch -q; git reset -q --hard origin/old");
  expect([here.sh("git rev-parse HEAD"), await noticeKinds(here)]).toEqual([old, ["not-sent"]]);
});

test("a file over the size limit makes the send partial, and is neither deleted nor counted as sent", async () => {
  const net = fleet({ files: { ...FILES, "coppice.toml": "max-file-mib = 0.001\n", big: "y".repeat(2000) } });
  const here = await (await net.machine("laptop")).newWorkspace("auth");
  here.write({ "src/b.txt": "x".repeat(2000) });
  expect(here.json("send")).toMatchObject({
    kind: "partial",
    left: [{ path: "src/b.txt", reason: "too-large" }],
    exit: 7,
  });
  expect([net.origin.sh(`git show ${REF}:src/b.txt`), (await handoverOf(here)).unsent]).toEqual(["b", true]);
  await expect(here.workspace.submit()).rejects.toThrow("uncommitted edits: src/b.txt");
  expect(await here.workspace.submit({ message: "Large" })).toMatchObject({
    committed: [{ path: "src/b.txt" }],
    left: [],
  });
  expect(await here.workspace.send()).toMatchObject({ kind: "sent", left: [] });
});
