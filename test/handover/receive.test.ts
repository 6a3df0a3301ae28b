import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "vitest";
import { expectRefusal, FILES, fleet, REF } from "./fleet.js";

test("nothing is made or moved where the remote has nothing, or cannot be reached", async () => {
  const net = fleet();
  const { laptop, box } = await net.pair();
  expect(box.json("receive auth")).toMatchObject({ kind: "no-remote-work", path: null, exit: 0 });
  expect(await net.offline(async () => laptop.json("receive auth"))).toMatchObject({ kind: "unreachable", exit: 7 });
  expect(box.project.workspaces()).toHaveLength(1);
  await expect(box.project.receive("../up")).rejects.toMatchObject({ code: "usage" });
});

test("work goes back and forth, a sender's rebase moves the anchor, and nothing is stranded", async () => {
  const net = fleet();
  const { laptop, box, here } = await net.pair();
  here.sh("echo c > c.txt; git add c.txt; git commit -qm c; mkdir -p deep/er; echo 1 > deep/er/file");
  await here.workspace.send();
  expect(await box.project.receive("auth", { dryRun: true })).toMatchObject({
    kind: "dry-run",
    outcome: "transferred",
    path: null,
  });
  const there = await box.take();
  there.sh("rm -r deep; echo box > a.txt");
  expect((await box.project.receive("auth")).kind).toBe("local-work-preserved");
  const base = net.advance();
  box.online("git pull -q");
  await there.workspace.rebase();
  await there.workspace.send();

  const before = here.state();
  expect(await laptop.project.receive("auth", { dryRun: true })).toMatchObject({
    kind: "dry-run",
    files: { length: 3 },
  });
  expect(here.state()).toEqual(before);
  expect((await laptop.take()).result).toMatchObject({ anchor: base, stranded: [] });
  expect(here.state()).toEqual(there.state());
  await here.workspace.undo();
  expect([here.state(), (await here.workspace.status()).anchor]).toEqual([before, here.workspace.anchor]);
  await laptop.take();
});

test("a hand-over with another id brings its work, but never moves the anchor", async () => {
  const net = fleet();
  const { laptop, box, here } = await net.pair();
  box.sh("git commit -q --allow-empty -m newer");
  const there = await box.newWorkspace("auth");
  for (const content of ["first", "second"]) {
    there.write({ "a.txt": content });
    await there.workspace.send();
    expect((await laptop.take()).result.anchor).toBe(here.workspace.anchor);
    expect(here.state()).toEqual(there.state());
  }
});

test("a plain branch is received on --base, and followed as it grows", async () => {
  const net = fleet();
  const box = await net.machine("box");
  net.seed.sh("git checkout -q old; git push -q origin old:auth");
  expect(await box.project.receive("auth")).toMatchObject({ kind: "remote-predates-allocation", path: null });
  const there = await box.take({ base: "main~2" });
  expect(there.result).toMatchObject({ source: "branch", anchor: box.sh("git rev-parse main~2") });
  expect((await box.project.receive("auth")).kind).toBe("current");
  const other = there.sh("git switch -qc other; git rev-parse HEAD; echo mine > a.txt");
  expect((await box.project.receive("auth")).kind).toBe("local-work-preserved");

  const tip = net.seed.sh("git commit -q --allow-empty -m more; git push -q origin old:auth; git rev-parse HEAD");
  const { result } = await box.take();
  expect(there.sh(`git rev-parse auth other; git status --porcelain; git show ${result.strandedRef}:a.txt`)).toBe(
    `${tip}\n${other}\nmine`,
  );
});

test("a realignment spares a branch that HEAD has strayed onto, and `undo` reverses it", async () => {
  const net = fleet();
  net.seed.sh("git push -q origin old");
  const laptop = await net.machine("laptop");
  const here = await laptop.newWorkspace("auth");
  const own = here.sh("git commit -q --allow-empty -m own; git rev-parse HEAD; git checkout -q old; echo edit > a.txt");
  const strayed = here.state();
  await expectRefusal(here, () => here.workspace.send(), "refused", /has left its anchor/);
  await expect(here.workspace.submit()).rejects.toThrow(/Nothing was submitted.*refs\/coppice\/stranded\/auth\/1/);
  expect(here.sh("git branch --show-current; git rev-parse HEAD old")).toBe(`auth\n${own}\n${net.tip("old")}`);
  await here.workspace.undo();
  expect(here.state()).toEqual(strayed);

  // Without a branch of the workspace's name, only one that has held the anchor goes back to it.
  here.sh("git branch -m auth renamed");
  await laptop.project.receive("auth");
  expect(here.sh("git branch --show-current; git rev-parse HEAD old")).toBe(
    `${here.workspace.anchor}\n${net.tip("old")}`,
  );
  here.sh("git checkout -qB renamed old");
  await laptop.project.receive("auth");
  expect(here.sh("git branch --show-current; git rev-parse HEAD")).toBe(`renamed\n${here.workspace.anchor}`);
});

test("a shallow mirror proves nothing, and the real remote is asked next", async () => {
  const net = fleet({ shallow: true });
  const laptop = await net.machine("laptop");
  const here = await laptop.newWorkspace("auth");
  net.advance("for n in $(seq 40); do git commit -q --allow-empty -m $n; done; echo 1 >> main.txt");
  laptop.sh(
    `git fetch -q --depth=1; git clone -q --bare --depth=1 ${net.url} ../mirror.git; git remote add mirror "$PWD/../mirror.git"`,
  );
  here.sh("git reset -q --hard origin/main");
  laptop.sh('git remote set-url origin "$PWD/../mirror.git"');
  expect(await laptop.project.receive("auth")).toMatchObject({ kind: "ancestry-unknown", reason: "remote-shallow" });
  laptop.sh(`git remote set-url origin ${net.url}`);
  expect((await laptop.project.receive("auth", { remote: "mirror" })).kind).toBe("no-remote-work");
});

test("deepening gives up at its time limit", async () => {
  const net = fleet({ shallow: true, files: { ...FILES, "coppice.toml": "[handover]\ndeepen-seconds = 0.2\n" } });
  const laptop = await net.machine("laptop");
  const here = await laptop.newWorkspace("auth");
  net.advance();
  here.sh(
    "git fetch -q --depth=1; git reset -q --hard origin/main; git config remote.origin.uploadpack 'cat >/dev/null; :'",
  );
  expect(await laptop.project.receive("auth")).toMatchObject({ kind: "ancestry-unknown", reason: "timed-out" });
});

test("no hook or setup command runs, and a link that arrives is not written through", async () => {
  const net = fleet();
  const { box, here } = await net.pair();
  const outside = here.beside("outside");
  box.sh("git config core.hooksPath hooks");
  here.write({ "coppice.toml": 'setup = "touch ran"\n', "hooks/post-checkout": "#!/bin/sh\ntouch ran\n" });
  here.sh(
    `chmod +x hooks/*; cp hooks/post-checkout hooks/reference-transaction; mkdir ${outside.path}; ln -s ${outside.path} door`,
  );
  here.commit();
  await here.workspace.send();
  const there = await box.take();
  here.sh("rm door; mkdir door; echo inside > door/file");
  await here.workspace.send();
  await box.take();
  expect([there.files(), box.exists("ran"), outside.files()]).toEqual([here.files(), false, {}]);
});

test("a damaged hand-over is refused before anything is written or made", async () => {
  const net = fleet();
  const { box, here } = await net.pair();
  const { commit } = await here.workspace.send();
  const rewrite = (edit) =>
    net.origin.sh(
      `git update-ref ${REF} $(git cat-file commit ${commit} | sed '${edit}' | git hash-object -w -t commit --stdin)`,
    );
  const [blob, head] = net.origin.sh("git rev-parse main:a.txt main^{tree}").split("\n");
  const treeOf = (...entries) => net.origin.sh("git mktree", `${entries.join("\n")}\n`);
  const holding = (...entries) => rewrite(`1s/.*/tree ${treeOf(...entries)}/`);
  const refuses = async (text) => {
    await expect(box.project.receive("auth")).rejects.toThrow(text);
    expect(box.project.workspaces()).toHaveLength(1);
  };

  for (const name of ["..", ".git", "git~1"]) {
    holding(`40000 tree ${head}\t${name}`);
    await refuses(/would leave the workspace or enter a \.git/);
  }
  const tenOf = (tree) => [..."0123456789"].map((name) => `40000 tree ${tree}\t${name}`);
  holding(...tenOf([..."12345678"].reduce((tree) => treeOf(...tenOf(tree)), head)));
  await refuses(/more than 1,000,000 new or changed paths/);
  const mark = (flags) => JSON.stringify({ path: "a.txt", mode: 0o100644, oid: blob, flags });
  for (const edit of [
    's|"marks":|"paused":{"operation":"merge","files":{"hooks/x":""},"refs":{},"commits":[]},&|',
    "s|refs/heads/auth|refs/heads/../../config|",
    `s|"staged":"[^"]*"|"staged":"${blob}"|`,
    `s|"marks":.|&${mark(0x1000)}|`,
  ]) {
    rewrite(edit);
    await refuses(/is not one/);
  }
  rewrite('s/"format":1/"format":2/');
  await refuses(/has format 2/);

  holding(`40000 tree ${head}\t.GIT`);
  await expectRefusal(here, () => here.project.receive("auth"), "refused", /enter a \.git/);
  net.origin.sh(`git update-ref ${REF} ${blob}`);
  await expectRefusal(here, () => here.project.receive("auth"), "refused", /is not one.*--replace/);
  const { strandedRef } = await here.workspace.send({ replace: true });
  expect([here.sh(`git rev-parse ${strandedRef}`), (await box.take()).state()]).toEqual([blob, here.state()]);
});

test("a partial clone gets every blob of the work, since the remote may drop them", async () => {
  const net = fleet();
  net.origin.sh("git config uploadpack.allowFilter true");
  const here = await (await net.machine("laptop", "--filter=blob:none")).newWorkspace("auth");
  const box = await net.machine("box", "--filter=blob:none");
  here.sh("echo committed > a.txt; git commit -qam work; echo staged > a.txt; git add a.txt; echo disk > a.txt");
  await here.workspace.send();
  const there = await box.take();
  await here.workspace.send({ delete: true });
  net.origin.sh("git gc -q --prune=now");
  expect(there.sh("git show HEAD:a.txt :a.txt; cat a.txt")).toBe("committed\nstaged\ndisk");
});

test("an edit that the watcher has missed is stranded all the same", async () => {
  const { box, here } = await fleet().pair();
  await box.open({ watch: true });
  await here.workspace.send();
  const there = await box.take();
  here.write({ "a.txt": "sent" });
  await here.workspace.send();
  // Nothing reports a write through a mapping that is still open.
  const script =
    "import mmap,sys; f=open('a.txt','r+b'); m=mmap.mmap(f.fileno(),0); m[0:3]=b'MAP'; print(flush=True); sys.stdin.read()";
  const writer = spawn("python3", ["-c", script], { cwd: there.path });
  await once(writer.stdout, "data");
  const { result } = await box.take().finally(() => writer.stdin.end());
  expect([there.read("a.txt"), there.sh(`git show ${result.strandedRef}:a.txt | head -1`)]).toEqual(["sent", "MAP"]);
});

test("a server that speaks only the old protocol is deepened from too", async () => {
  const net = fleet({ shallow: true });
  const laptop = await net.machine("laptop", "-c protocol.version=0");
  const here = await laptop.newWorkspace("auth");
  net.advance();
  here.sh("git fetch -q --depth=1; git reset -q --hard origin/main");
  net.advance();
  expect((await here.workspace.send()).kind).toBe("sent");
  expect((await (await net.machine("box", "-c protocol.version=0")).take()).state()).toEqual(here.state());
});
