import { describe, expect, test } from "vitest";
import { client, turnsOf } from "../agents/support.js";
import { Folder, sandbox, scratchFolder } from "../support/sandbox.js";
import { AUTO, preloading, runDaemon } from "./support.js";

const auto = (env) => ({ env: { ...AUTO.env, ...env } });

test("commands print the same with the daemon and without it", async () => {
  const play = (repo, options) => {
    const screens = [];
    const run = (line, cwd) => screens.push(repo.screen(line, { ...options, cwd }));
    repo.write({ "a.txt": Buffer.from([0xe9, 10]), "src/b.txt": "changed\n" });
    run("status");
    run("diff -- b.txt", "src");
    run("-C .. diff --stat", "src");
    screens.push(repo.cli("diff", options).bytes.toString("hex"));
    run("checkpoint -m café");
    run("--json checkpoint");
    run("-w fix checkpoint");
    run("log");
    run("diff 99");
    run("log --help");
    return screens;
  };
  const [direct, served] = [await sandbox(), await sandbox()];
  for (const repo of [direct, served]) await repo.newWorkspace();
  await direct.checkpoint();
  const daemon = await runDaemon(served);
  expect(play(served, AUTO)).toEqual(play(direct));
  // The last two are left to the command's own process.
  expect(await daemon.served()).toBe(8);
});

test("hooks are served, in any workspace, and know when they are nested", async () => {
  const repo = await sandbox();
  const fix = await (await repo.newWorkspace()).open({}, "fix");
  const daemon = await runDaemon(repo);
  await fix.workspace.turn({}, ({ env }) => {
    const talk = client(fix, "claude", "talk-1", auto({ COPPICE_TURNS: env.COPPICE_TURNS, GIT_EDITOR: "true" }));
    talk.prompt("work");
    fix.write({ new: "" });
    talk.stop();
  });
  expect(await turnsOf(fix)).toMatchObject([{ label: "work", nested: true, files: ["new"] }, {}]);
  expect(await daemon.served()).toBe(2);
});

test("a change of settings counts from the next command", async () => {
  const repo = await sandbox();
  await runDaemon(repo);
  repo.write({ large: "x".repeat(20_000) });
  expect(repo.json("checkpoint", AUTO).skipped).toEqual([]);
  repo.write({ "coppice.toml": "max-file-mib = 0.01" });
  expect(repo.json("checkpoint", AUTO).skipped).toEqual([{ path: "large", reason: "too-large" }]);
  repo.write({ "coppice.toml": "max-file-mib = [" });
  expect(repo.json("checkpoint", AUTO)).toMatchObject({ code: "bad-config", exit: 2 });
});

test("a command in other surroundings runs in its own process", async () => {
  const repo = await sandbox();
  const daemon = await runDaemon(repo);
  const home = scratchFolder();
  home.write({ ".config/git/ignore": "*.log\n" });
  repo.write({ "debug.log": "" });
  expect(repo.json("status", auto({ HOME: home.path })).files).toEqual([]);
  expect(repo.cli("log", auto({ TZ: "Asia/Tokyo" })).stdout).toBe(
    repo.cli("log", { env: { TZ: "Asia/Tokyo" } }).stdout,
  );
  repo.cli("log", auto({ CODEX_SANDBOX_NETWORK_DISABLED: "1" }));
  repo.cli("log", { env: { COPPICE_DAEMON: "0" } });
  const umask = process.umask(0o077);
  repo.cli("log", AUTO);
  process.umask(umask);
  expect(await daemon.served()).toBe(0);
  expect(repo.json("status", AUTO).files).toMatchObject([{ path: "debug.log" }]);
  expect(await daemon.served()).toBe(1);
});

test("a watched workspace is exact across restores by other processes, and long output is whole", async () => {
  const files = Object.fromEntries(Array.from({ length: 1100 }, (_, at) => [`f/${at % 20}/${at}`, `${at}`]));
  const repo = await sandbox({ watch: false }, files);
  const daemon = await runDaemon(repo);
  const save = () => repo.json("checkpoint", AUTO);
  for (const _ of [1, 2]) expect(save().kind).toBe("unchanged");
  repo.sh("mv f/3 moved; echo x > f/4/4");
  const [{ id }, state] = [save(), repo.state()];
  await repo.workspace.restore(1);
  expect(save().kind).toBe("saved");
  await repo.workspace.restore(id);
  expect(repo.state()).toEqual(state);
  repo.write({ long: "line\n".repeat(1_000_000) });
  expect(repo.cli("diff", AUTO).bytes.equals(repo.cli("diff").bytes)).toBe(true);
  expect(await daemon.served()).toBe(4);
  await daemon.stop();
  await repo.expectSound();
});

test("what it remembers is not trusted past gc, or past a workspace's removal", async () => {
  const repo = await sandbox();
  const daemon = await runDaemon(repo);
  const { path } = repo.json("new fix");
  const fix = new Folder(path);
  fix.write({ draft: "first life" });
  fix.json("checkpoint", AUTO);
  expect(repo.json("remove fix").kind).toBe("removed");
  repo.json("new fix");
  fix.write({ other: "second life" });
  // A status stores the new content, and no checkpoint keeps it from gc.
  fix.json("status", AUTO);
  expect(repo.json("gc").exit).toBe(0);
  const { id } = fix.json("checkpoint", AUTO);
  expect([fix.cli(`show ${id}:other`).stdout, fix.cli(`show ${id}:draft`).exitCode]).toEqual(["second life", 3]);
  expect(await daemon.served()).toBe(3);
  await daemon.stop();
  await repo.expectSound();
});

test("a turn's end is sent from the agent's own process", async () => {
  const repo = await sandbox({}, { "coppice.toml": "handover.send-after-turn = true" });
  repo.withRemote();
  const fix = new Folder(repo.json("new fix").path);
  const daemon = await runDaemon(repo);
  const talk = client(fix, "codex", "talk-1", AUTO);
  talk.prompt("work");
  fix.write({ draft: "" });
  talk.stop();
  expect(repo.sh("git ls-remote origin")).toMatch(/coppice.*fix/);
  expect(await daemon.served()).toBe(1);
});

describe.each([
  [
    "before it has saved",
    { NODE_OPTIONS: preloading("../support/faults.cjs"), FAULT: '{"kind":"kill","at":1,"calls":["writeSync"]}' },
  ],
  ["as it answers", { NODE_OPTIONS: preloading("die-unheard.cjs") }],
])("when the daemon is killed %s", (_, env) => {
  test("a checkpoint is saved, once", async () => {
    const repo = await sandbox();
    const daemon = await runDaemon(repo, { env });
    repo.write({ new: "" });
    expect(repo.json("checkpoint", AUTO)).toEqual({ kind: "saved", id: 2, skipped: [], exit: 0 });
    expect(await daemon.exited).toBe("SIGKILL");
  });

  test("a turn begins once and ends once", async () => {
    const repo = await sandbox();
    const talk = client(repo, "gemini", "talk-1", AUTO);
    for (const send of [() => talk.prompt("work"), talk.stop]) {
      const daemon = await runDaemon(repo, { env });
      expect(send()).toEqual({});
      expect(await daemon.exited).toBe("SIGKILL");
    }
    expect(await turnsOf(repo)).toMatchObject([{ label: "work", outcome: "completed" }]);
  });
});

test("a notice is never in the daemon's hands", async () => {
  const repo = await sandbox();
  const talk = client(repo, "claude", "talk-1", AUTO);
  talk.prompt("work");
  repo.write({ new: "" });
  talk.stop();
  await repo.workspace.restore(1);
  await runDaemon(repo, { env: { NODE_OPTIONS: preloading("die-unheard.cjs") } });
  expect(talk.prompt("again").hookSpecificOutput.additionalContext).toContain("- new");
  expect(await turnsOf(repo)).toHaveLength(1);
});

test("a daemon that has frozen is passed over, and does not act late", async () => {
  const repo = await sandbox();
  // It has not opened this workspace, so it cannot freeze while holding its lock.
  const fix = await (await repo.newWorkspace()).open({}, "fix");
  const daemon = await runDaemon(repo);
  daemon.child.kill("SIGSTOP");
  expect(client(fix, "claude", "talk-1", AUTO).prompt("work")).toEqual({});
  await fix.workspace.conversation("claude", "talk-1").endTurn();
  daemon.child.kill("SIGCONT");
  expect(await daemon.exited).toBe("displaced");
  expect(fix.json("status", AUTO).runningTurns).toEqual([]);
});
