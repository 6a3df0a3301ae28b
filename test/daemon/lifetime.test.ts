import { once } from "node:events";
import { cpSync, statSync, utimesSync } from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { withAddress } from "../../src/daemon/socket.js";
import { CLI, sandbox, scratchFolder } from "../support/sandbox.js";
import { AUTO, preloading, runDaemon, statusOf, stopAfterTest, untilStatus } from "./support.js";

test("it starts by itself in a large project only, and never with COPPICE_DAEMON=0", async () => {
  const repo = await sandbox();
  stopAfterTest(repo);
  const hasStarted = () => repo.exists(".git/coppice/daemon.log");
  repo.cli("checkpoint", AUTO);
  expect(hasStarted()).toBe(false);
  repo.write(Object.fromEntries(Array.from({ length: 2000 }, (_, at) => [`many/${at}`, ""])));
  repo.cli("checkpoint");
  expect([hasStarted(), repo.json("daemon start").code]).toEqual([false, "usage"]);
  repo.cli("checkpoint", AUTO);
  await untilStatus(repo, "running");
});

test("COPPICE_DAEMON=1 starts it in any project, however deep, on a socket that is its user's alone", async () => {
  const base = scratchFolder();
  base.write({ [`${"deep/".repeat(40)}a.txt`]: "" });
  const folder = base.beside(`my prøject/${"deep/".repeat(40)}`);
  const env = { COPPICE_DAEMON: "1", XDG_STATE_HOME: folder.beside("state").path };
  const json = (line) => folder.json(line, { env });
  json("init claude");
  try {
    json("checkpoint");
    json("checkpoint");
    const { served, socket } = json("daemon");
    expect([served, socket.length > 200]).toEqual([1, true]);
    expect([socket, dirname(socket)].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700]);
  } finally {
    expect(json("daemon stop").kind).toBe("stopped");
  }
  expect(json("daemon stop").kind).toBe("not-running");
});

test("of several that start at once one stays, also where a dead one has left its socket", async () => {
  const repo = await sandbox();
  const dead = await runDaemon(repo);
  dead.child.kill("SIGKILL");
  await dead.exited;
  const exits = [];
  for (const { exited } of await Promise.all([1, 2, 3].map(() => runDaemon(repo))))
    void exited.then((why) => exits.push(why));
  await expect.poll(() => exits, { timeout: 60_000 }).toEqual(["displaced", "displaced"]);
  expect((await statusOf(repo)).kind).toBe("running");
});

test("it exits when idle, and when its project goes", async () => {
  const [quiet, doomed] = [await sandbox(), await sandbox()];
  const daemons = [await runDaemon(quiet, { args: ["--idle", "1"] }), await runDaemon(doomed)];
  doomed.sh("mv .git ../gone");
  expect(await Promise.all(daemons.map(({ exited }) => exited))).toEqual(["idle", "displaced"]);
  expect([quiet.exists(".git/coppice/daemon.sock"), doomed.exists(".git")]).toEqual([false, false]);
});

test("it exits when its own files change, or another build calls", async () => {
  const repo = await sandbox();
  const copy = repo.beside("copy");
  cpSync(dirname(CLI), copy.at("dist"), { recursive: true });
  copy.sh(`cp "${join(CLI, "../../package.json")}" . && ln -s "${join(CLI, "../../node_modules")}" .`);
  const cli = copy.at("dist/coppice.cjs");
  const updated = await runDaemon(repo, { cli });
  utimesSync(copy.at("dist/cli.cjs"), 1, 1);
  expect(await updated.exited).toBe("outdated");

  const other = await runDaemon(repo, { cli });
  expect(repo.json("checkpoint", AUTO).kind).toBe("unchanged");
  expect(await other.exited).toBe("outdated");
});

test("it shrugs off what is no request", async () => {
  const repo = await sandbox();
  const daemon = await runDaemon(repo);
  const { socket: path } = await statusOf(repo);
  for (const junk of ["hello\n", "null\n", '{"kind":"dance"}\n', "{"])
    await once(
      withAddress(path, (address) => connect(address))
        .end(junk)
        .resume(),
      "close",
    );
  repo.cli("log", AUTO);
  expect(await daemon.served()).toBe(1);
});

test("a served command loads no bundle and no crypto, and a plain one no heavy library", async () => {
  const repo = await sandbox({}, { "coppice.toml": "caches = []" });
  const reads = (line, env) =>
    repo.cli(line, { env: { NODE_OPTIONS: preloading("list-reads.cjs"), ...env } }).stderr.match(/.*\.cjs|node:.*/g);
  expect(reads("checkpoint")).toEqual(["coppice.cjs", "cli.cjs", "node:crypto"]);
  expect(reads("init claude")).toContain("json.cjs");
  await runDaemon(repo);
  expect(reads("checkpoint", AUTO.env)).toEqual(["coppice.cjs"]);
  expect(statSync(CLI).size).toBeLessThan(24_000);
});
