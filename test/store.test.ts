import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { expect, test } from "vitest";
import { tryLock } from "../src/store/lock.js";
import { CLI, Folder, sandbox, withAndWithoutWatcher } from "./support/sandbox.js";

const IN_STORE = "git --git-dir=.git/coppice";
const RECORDS = ".git/coppice/workspaces/root";

test("stock git reads a checkpoint", async () => {
  const repo = await sandbox();
  repo.sh("echo staged > a.txt; git add a.txt; echo disk > a.txt");
  repo.cli("checkpoint");
  expect(repo.sh(`${IN_STORE} show checkpoints/root/1:files/a.txt checkpoints/root/1:index/stage-0/a.txt`)).toBe(
    "disk\nstaged",
  );
});

test("small packs are merged, and every checkpoint survives that", async () => {
  const repo = await sandbox();
  for (let round = 1; round <= 40; round++) {
    repo.write({ "a.txt": `version ${round}` });
    await repo.checkpoint();
    await repo.project.close();
    await repo.open();
  }
  expect(Number(repo.sh("ls .git/coppice/objects/pack/*.pack | wc -l"))).toBeLessThan(20);
  for (let id = 1; id <= 40; id++)
    expect(String((await repo.workspace.show(id, "a.txt")).content)).toBe(`version ${id}`);
  await repo.expectSound();
});

withAndWithoutWatcher("a store", (options) => {
  test("that cannot be written gives an error, never an older id, and loses nothing by it", async () => {
    const repo = await sandbox(options);
    await repo.asOrdinaryUser(async () => {
      const id = await repo.checkpoint();
      repo.write({ "a.txt": "unsaved" });
      fs.chmodSync(repo.at(`${RECORDS}/log`), 0o444);
      await expect(repo.workspace.checkpoint()).rejects.toMatchObject({ code: "file-system" });
      await expect(repo.workspace.checkpoint()).rejects.toMatchObject({ code: "file-system" });
      await expect(repo.workspace.restore(id)).rejects.toMatchObject({ code: "file-system" });
      fs.chmodSync(repo.at(`${RECORDS}/log`), 0o644);
      expect(await repo.workspace.checkpoint()).toMatchObject({ kind: "saved", id: id + 1 });
    });
    expect(repo.cli("show 2:a.txt").stdout).toBe("unsaved");
  });

  test("is shared with other processes while it is open", async () => {
    const repo = await sandbox(options);
    await repo.checkpoint();
    repo.write({ "a.txt": "second" });
    expect(repo.json("checkpoint").id).toBe(2);
    expect(await repo.workspace.checkpoint()).toMatchObject({ kind: "unchanged", id: 2 });
    repo.cli("restore 1");
    expect(await repo.workspace.checkpoint()).toMatchObject({ kind: "saved", id: 3 });
    await repo.expectSound();
  });

  test("that is deleted while open starts again, whole", async () => {
    const repo = await sandbox(options);
    repo.write({ untracked: "1" });
    await repo.checkpoint();
    repo.sh("rm -rf .git/coppice");
    await repo.expectRoundTrip("rm untracked");
  });
});

test("a checkpoint that finds no room fails, and the next one succeeds", async () => {
  const repo = await sandbox();
  repo.cli("checkpoint");
  repo.sh("head -c 300000 /dev/urandom > new");
  const limited = spawnSync(
    "sh",
    ["-c", 'ulimit -f 100; exec "$@"', "sh", process.execPath, CLI, "--json", "checkpoint"],
    { cwd: repo.path },
  );
  expect([limited.status, JSON.parse(limited.stdout)]).toMatchObject([1, { kind: "error", code: "disk-full" }]);
  expect(repo.json("checkpoint")).toMatchObject({ kind: "saved", id: 2 });
  await repo.expectSound();
});

test("past `max-files` a checkpoint is refused, and ignored files do not count", async () => {
  const repo = await sandbox({}, { "coppice.toml": "max-files = 5" });
  repo.sh("mkdir data; touch data/1 data/2 data/3 data/4 data/5");
  await expect(repo.checkpoint()).rejects.toMatchObject({
    code: "too-large",
    message: expect.stringMatching(/over 5 files.*data/),
  });
  repo.write({ ".gitignore": "data" });
  expect(await repo.checkpoint()).toBe(1);
});

test("the log alone holds a checkpoint, and a torn end of it is dropped", async () => {
  const repo = await sandbox();
  await repo.checkpoint();
  repo.write({ "a.txt": "acknowledged" });
  await repo.checkpoint();
  const whole = fs.statSync(repo.at(`${RECORDS}/log`)).size;
  repo.write({ "a.txt": "never acknowledged" });
  await repo.checkpoint();
  repo.sh(`cp -a . ../crashed; truncate -s ${whole + 100} ../crashed/${RECORDS}/log`);

  const crashed = await repo.beside("crashed").open();
  expect(await crashed.workspace.takeNotices()).toMatchObject([{ kind: "damaged-log" }]);
  expect(await crashed.workspace.checkpoint()).toMatchObject({ kind: "saved", id: 3 });
  expect(String((await crashed.workspace.show(2, "a.txt")).content)).toBe("acknowledged");
  await crashed.expectSound();
});

test.each(["log", "stat-cache", "../../coppice.json"])("losing %s loses no checkpoint", async (file) => {
  const repo = await sandbox();
  repo.cli("run -- touch new");
  repo.sh(file.endsWith("json") ? `rm ${RECORDS}/${file}` : `truncate -s 20 ${RECORDS}/${file}`);
  repo.write({ "a.txt": "later" });
  expect(repo.json("checkpoint").id).toBe(3);
  expect(repo.json("restore 1").files).toHaveLength(2);
});

test("objects that a killed gc had set aside are put back", async () => {
  const repo = await sandbox();
  repo.cli("checkpoint");
  repo.sh("mv .git/coppice/objects .git/coppice/objects.old");
  expect(repo.cli("show 1:a.txt").stdout).toBe("one\n");
});

test("processes that checkpoint at once each get their own number", async () => {
  const repo = await sandbox();
  const runs = await Promise.all(
    [1, 2, 3, 4, 5, 6].map((number) => repo.start(`--json run -- touch file-${number}`).ended),
  );
  expect(new Set(runs.map(({ stdout }) => JSON.parse(stdout).turn)).size).toBe(6);
  await repo.expectSound();
});

test("a workspace that stays locked is reported as busy", async () => {
  const repo = await sandbox();
  await repo.checkpoint();
  const lock = await tryLock(repo.at(`${RECORDS}/lock`));
  const impatient = await new Folder(repo.path).open({ lockTimeoutMs: 30 });
  await expect(impatient.workspace.checkpoint()).rejects.toMatchObject({ code: "busy" });
  const patient = repo.workspace.checkpoint();
  lock.release();
  expect((await patient).kind).toBe("unchanged");
});
