import { randomBytes } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { initProject } from "../../src/index.js";
import { CLI, sandbox, scratchFolder } from "../support/sandbox.js";

const DAY = 86_400_000;
const MIB = 2 ** 20;

async function ids(workspace) {
  return (await workspace.workspace.log()).checkpoints.map(({ id }) => id).reverse();
}

/** Checkpoints taken in `work` are dated to the middle of a week, about that many days ago. */
async function daysAgo(days, work) {
  const now = Math.floor((Date.now() - days * DAY) / (7 * DAY)) * 7 * DAY + 3 * DAY;
  vi.useFakeTimers({ toFake: ["Date"], now });
  onTestFinished(() => vi.useRealTimers());
  await work().finally(() => vi.useRealTimers());
}

test("old checkpoints are thinned to one a week, but never the only copy of a workspace's work", async () => {
  const repo = await sandbox();
  const [idle, removed, restored] = [
    await repo.newWorkspace("idle"),
    await repo.newWorkspace("removed"),
    await repo.newWorkspace("restored"),
  ];
  const edit = (workspace, text) => {
    workspace.write({ "a.txt": text });
    return workspace.checkpoint();
  };
  await daysAgo(90, async () => {
    for (const workspace of [repo, idle, removed, restored]) for (const text of "123") await edit(workspace, text);
    await repo.project.removeWorkspace("removed");
    restored.write({ "a.txt": "replaced" });
    await restored.workspace.restore(1);
    for (const text of "56") await edit(restored, text);
  });
  await daysAgo(60, () => repo.turn("echo 4 > a.txt").then(() => repo.turn("echo 5 > a.txt")));
  for (const text of "67") await edit(repo, text);

  expect((await repo.project.gc({ dryRun: true })).dropped).toContainEqual({
    workspace: "root",
    reason: "age",
    ids: [1, 2],
  });
  expect(await ids(repo)).toHaveLength(7);
  await repo.project.gc();
  expect([await ids(repo), await ids(idle), await ids(restored)]).toEqual([[3, 4, 5, 6, 7], [3], [4, 6]]);
  await restored.workspace.undo();
  await repo.project.recoverWorkspace("removed");
  expect([restored.read("a.txt"), removed.read("a.txt")]).toEqual(["replaced", "3"]);
  await repo.expectRoundTrip("echo 1 > a.txt");
});

test("a large file that is rewritten on every turn keeps the store to its budget, which says what went", async () => {
  const repo = await sandbox({ background: true }, { "coppice.toml": "[store]\nbudget-mib = 20\n" });
  const early = await repo.turn("echo early > notes");
  let last = 0;
  for (let turn = 0; turn < 10; turn++)
    last = (await repo.workspace.turn({}, () => repo.write({ data: randomBytes(5 * MIB) }))).id;
  const progress = async () => [
    (await repo.workspace.status()).store.bytes <= 22 * MIB,
    repo.sh('pgrep -cf "[b]ackground.cjs $PWD" || true'),
  ];
  await expect.poll(progress, { timeout: 60_000, interval: 300 }).toEqual([true, "0"]);
  expect(repo.cli("status").stdout).toMatch(/^Store +[\d.]+ MiB of 20.0 MiB$/m);
  expect(await ids(repo)).toEqual(expect.arrayContaining([early, last - 1, last]));
  const state = repo.state();
  await repo.workspace.restore(last - 1);
  await repo.workspace.restore(last);
  expect(repo.state()).toEqual(state);
});

test("a large file that lived through many turns is freed by one gc, and the turns around it stay", async () => {
  const repo = await sandbox({}, { "coppice.toml": "[store]\nbudget-mib = 1\n" });
  const turn = async (files) => (await repo.workspace.turn({}, () => repo.write(files))).id;
  const early = await turn({ notes: "early" });
  await turn({ data: randomBytes(2 * MIB) });
  for (const notes of "12345678") await turn({ notes });
  await turn({ data: "" });
  expect(await repo.project.gc()).toMatchObject({ kind: "over-budget", dropped: [] });
  const late = [await turn({ notes: "a" }), await turn({ notes: "b" })];
  expect((await repo.project.gc()).kind).toBe("collected");
  expect(await ids(repo)).toEqual([1, early, ...late]);
});

test("gc keeps the store's copy of what the project has lost or spoilt", async () => {
  const repo = await sandbox();
  repo.write({ notes: "precious" });
  const id = await repo.checkpoint();
  const files = repo.files();
  repo.commit();
  repo.sh(`file() { echo .git/objects/$(git rev-parse HEAD:$1 | sed 's,..,&/,'); }
    rm -f $(file a.txt) $(file notes); : > $(file notes)`);
  await repo.project.gc();
  repo.sh("rm a.txt notes");
  await repo.workspace.restore(id, { files: true });
  expect(repo.files()).toEqual(files);
});

test("what may not be dropped is kept over the budget, until it is forgotten by name", async () => {
  const repo = await sandbox({}, { "coppice.toml": "[store]\nbudget-mib = 1\n" });
  const fix = await repo.newWorkspace();
  for (let turn = 0; turn < 3; turn++) await fix.workspace.turn({}, () => fix.write({ data: randomBytes(2 * MIB) }));
  expect(repo.json("gc")).toMatchObject({
    kind: "over-budget",
    dropped: [{ workspace: "fix", reason: "budget" }],
    exit: 7,
  });
  expect(await fix.workspace.takeNotices()).toMatchObject([{ kind: "dropped" }]);
  await expect(repo.project.gc({ forget: ["fix"] })).rejects.toMatchObject({ code: "refused" });
  await repo.project.removeWorkspace("fix");
  expect(await repo.project.gc({ forget: ["fix"] })).toMatchObject({ kind: "collected", archives: { count: 0 } });
  expect(await (await repo.newWorkspace()).checkpoint()).toBe(1);
});

test("gc lets go of the packs that the project has dropped, and keeps what checkpoints need of them", async () => {
  const repo = await sandbox();
  repo.sh(
    "git switch -qc junk; head -c 3000000 /dev/urandom > junk; git add junk; git commit -qm junk; git switch -q main",
  );
  repo.sh("echo needed > a.txt; git commit -qam needed; git gc -q");
  const id = await repo.checkpoint();
  const state = repo.state();
  repo.sh(
    "git branch -qD junk; git reset -q --hard HEAD~; git reflog expire --expire=all --all; git gc -q --prune=now",
  );
  await repo.checkpoint();
  await repo.project.gc();
  expect(Number.parseInt(repo.sh("du -sk .git/coppice"), 10)).toBeLessThan(1000);
  await repo.workspace.restore(id, { head: true });
  expect(repo.state()).toEqual(state);
  await repo.expectSound();
});

test("an open project stores content again that another process's gc has dropped", async () => {
  const repo = await sandbox({ watch: true });
  repo.write({ notes: "precious" });
  const first = await repo.checkpoint();
  repo.sh("mv notes ../notes");
  await repo.checkpoint();
  expect(repo.json(`gc --forget root@${first}`).dropped).toMatchObject([{ ids: [first] }]);
  repo.sh("mv ../notes notes");
  await repo.expectRoundTrip("rm notes");
});

test("gc works in a plain folder, and before there is a store", async () => {
  const repo = await sandbox();
  expect([(await repo.project.gc()).kind, (await repo.project.doctor()).kind, repo.exists(".git/coppice")]).toEqual([
    "collected",
    "healthy",
    false,
  ]);
  const folder = scratchFolder();
  folder.write({ a: "1" });
  await initProject(folder.path);
  const { project, workspace } = await folder.open();
  await workspace.turn({ label: "rm a" }, () => folder.sh("rm a"));
  expect([(await project.gc()).kind, folder.screen("doctor")]).toEqual(["collected", "All is well.\nexit 0"]);
  await workspace.restore(1);
  expect([folder.read("a"), (await project.listWorkspaces()).workspaces[0].lastTurn.label]).toEqual(["1", "rm a"]);
});

test.each([100_000, 5 * MIB])(
  "doctor sets a truncated file aside, and names the checkpoints that it spoils (%i bytes)",
  async (size) => {
    const repo = await sandbox();
    await repo.checkpoint();
    await repo.project.gc();
    const state = repo.state();
    repo.write({ data: randomBytes(size) });
    const { id } = repo.json("checkpoint");
    repo.sh("find .git/coppice/objects -type f -size +90k -exec truncate -s 50000 {} +");
    expect((await repo.project.doctor({ dryRun: true })).findings[0].repaired).toBe(false);
    const { findings } = await repo.project.doctor();
    expect(findings).toMatchObject([
      { repaired: true },
      { repaired: false, message: expect.stringContaining(`root@${id}`) },
      { repaired: true },
    ]);
    expect(await repo.checkpoint()).toBe(id + 1);
    const whole = repo.state();
    await repo.workspace.restore(1);
    expect(repo.state()).toEqual(state);
    await repo.workspace.undo();
    expect(repo.state()).toEqual(whole);
    await repo.workspace.restore(1);
    await repo.project.gc({ forget: [`root@${id}`] });
    expect((await repo.project.doctor()).kind).toBe("healthy");
  },
);

test("doctor names each record that is cut short, and an archive comes back without its checkpoint", async () => {
  const repo = await sandbox({}, { "coppice.toml": 'teardown = "true"' });
  await repo.project.trust();
  const fix = await repo.newWorkspace();
  fix.write({ notes: "precious" });
  const state = fix.state();
  await repo.project.removeWorkspace("fix");
  await repo.project.spares(1);
  repo.sh(
    "cd .git/coppice; truncate -s 0 spares; truncate -s 9 HEAD config trusted.json staging/*.json workspaces/fix/log",
  );
  const messages = (await repo.project.doctor()).findings.map(({ message }) => message).join("\n");
  for (const part of ["HEAD", "config", "trusted.json", "spares is", "spare is", 'log of "fix"', "lost its checkpoint"])
    expect(messages).toContain(part);
  await repo.project.gc();
  expect((await repo.project.recoverWorkspace("fix")).checkpoint).toBeUndefined();
  expect([fix.state(), (await repo.project.doctor()).kind]).toEqual([state, "healthy"]);
});

test("gc does not wait for a test run", async () => {
  const repo = await sandbox();
  const command = [
    "sh",
    "-c",
    `"${process.execPath}" "${CLI}" -C "${repo.path}" --json gc > "${repo.at("../gc")}"; true`,
  ];
  await repo.project.tests.run({ command });
  expect(JSON.parse(repo.read("../gc")).kind).toBe("partial");
});

test("a flipped byte in a pack costs only the checkpoint that it is in", async () => {
  const repo = await sandbox();
  const contents = [randomBytes(50_000), randomBytes(50_000), randomBytes(50_000)];
  for (const data of contents) await repo.workspace.turn({}, () => repo.write({ data }));
  await repo.project.gc();
  const pack = repo.at(repo.sh("ls .git/coppice/objects/pack/*.pack"));
  const bytes = readFileSync(pack);
  bytes[bytes.indexOf(contents[1].subarray(0, 20)) - 1] ^= 1;
  rmSync(pack);
  writeFileSync(pack, bytes);
  expect((await repo.project.doctor()).findings).toMatchObject([
    { repaired: true },
    { message: "1 checkpoint(s) cannot be read in full: root@3" },
  ]);
});

test("doctor repairs the links of a project that was moved with its workspaces", async () => {
  const repo = await sandbox();
  repo.sh("git clone -q . ../library; git submodule -q add ../library sub; git commit -qm sub");
  await repo.newWorkspace("linked");
  await repo.newWorkspace("own", { clone: true });
  (await repo.newWorkspace("removed")).write({ notes: "" });
  await repo.project.removeWorkspace("removed");
  await repo.project.close();
  repo.sh('mv "$PWD.workspaces" ../moved.workspaces; mv "$PWD" ../moved');
  const moved = await repo.beside("moved").open();
  expect(await moved.project.doctor()).toMatchObject({
    kind: "repaired",
    findings: [{ area: "registration" }, { area: "registration" }],
  });
  await moved.project.recoverWorkspace("removed");
  expect(moved.sh("cd ../moved.workspaces; git -C linked status -s; git -C removed status -s")).toBe("?? notes");
  for (const name of ["linked", "own", "removed"])
    expect((await moved.beside(`moved.workspaces/${name}`).open({}, name)).project.path).toBe(moved.path);
  moved.sh("rm -r ../moved.workspaces/linked");
  expect(moved.screen("doctor")).toMatchInlineSnapshot(`
    "problem: The folder of workspace "linked" is missing from …/moved.workspaces/linked.
      \`coppice recover linked\` brings it back, and \`coppice remove linked\` gives it up.
    exit 7"
  `);
});

test("doctor ties a copy of a project to its own workspaces, and follows one that is renamed without them", async () => {
  const repo = await sandbox();
  const fix = await repo.newWorkspace();
  fix.sh("git commit -q --allow-empty -m work; echo edit > a.txt");
  const state = fix.state();
  await repo.project.spares(1);
  repo.sh('cp -a "$PWD" ../copy; cp -a "$PWD.workspaces" ../copy.workspaces');
  const copy = await repo.beside("copy").open();
  expect((await copy.project.doctor()).kind).toBe("repaired");
  expect((await copy.project.removeWorkspace("fix")).path).toBe(repo.beside("copy.workspaces/fix").path);
  expect((await copy.project.createWorkspace("next")).spare).toBe(false);

  repo.sh('cp -a "$PWD" ../sharing; ln -s "$PWD.workspaces" ../sharing.workspaces');
  const sharing = await repo.beside("sharing").open();
  expect((await sharing.project.doctor()).findings).toMatchObject([{ repaired: false }]);
  expect([fix.state(), (await repo.project.doctor()).kind]).toEqual([state, "healthy"]);

  repo.sh('mv "$PWD" ../renamed');
  const renamed = await repo.beside("renamed").open();
  expect([(await renamed.project.doctor()).kind, fix.state()]).toEqual(["repaired", state]);
});

test("doctor registers a pruned worktree again, on the branch that it was on", async () => {
  const repo = await sandbox();
  const fix = await repo.newWorkspace();
  await fix.turn("git switch -qc other; git commit -q --allow-empty -m work; echo edit > a.txt");
  const state = fix.state();
  repo.sh(`mv "${fix.path}" ../away; git worktree prune; mv ../away "${fix.path}"`);
  expect((await repo.project.listWorkspaces()).workspaces[1]).toMatchObject({ name: "fix", state: "unreadable" });
  expect([(await repo.project.doctor()).kind, fix.state()]).toEqual(["repaired", state]);
});
