import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { Redis } from "ioredis";
import { expect, onTestFinished, test, vi } from "vitest";
import { evidenceOf, failuresOf, isAlive, PATIENTLY, problemsOf, read, SHELL, statuses, suite } from "./support.js";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function startRedis() {
  const port = await freePort();
  const server = spawn("redis-server", ["--bind", "127.0.0.1", "--port", String(port), "--save", ""], {
    stdio: "ignore",
  });
  const redis = new Redis(port, "127.0.0.1", { maxRetriesPerRequest: null }).on("error", () => {});
  onTestFinished(() => {
    redis.disconnect();
    server.kill("SIGKILL");
  });
  await redis.ping();
  return { redis, queue: `redis://127.0.0.1:${port}` };
}

function serve(machine, queue) {
  const worker = machine.start(["--json", "test", "worker", "--queue", queue]);
  onTestFinished(() => void worker.child.kill("SIGKILL"));
  return worker;
}

/** The first attempt at it notes its process, and hangs. */
function hangsOnce(board) {
  return `echo x > attempt; if mkdir '${board}'; then echo $$ > '${board}/new'; mv '${board}/new' '${board}/pid'; exec sleep 600; fi`;
}

test("uncommitted work runs on another machine, with that machine's secrets, and its evidence comes back", async () => {
  const { redis, queue } = await startRedis();
  const repo = await suite({ "t/a.sh": "mkdir -p tmp; cat src.txt .env node_modules/lib > tmp/seen" });
  const machine = repo.withRemote();
  repo.write({ "src.txt": "edited\n", "t/new.sh": "exit 1", ".env": "KEY=mine\n" });
  machine.write({ ".env": "KEY=theirs\n", "node_modules/lib": "installed\n" });
  const before = machine.state();
  const [killed, going] = ["20010101-000000-000abc", "29990101-000000-000abc"].map((id) => `refs/coppice/tests/${id}`);
  repo.sh(`git push -q origin main:${killed} main:${going}`);
  const worker = serve(machine, queue);
  const result = await repo.project.tests.run({ ...SHELL, queue });

  expect([result.kind, failuresOf(result), result.problems]).toEqual(["failed", ["t/new.sh: (the file itself)"], []]);
  expect(evidenceOf(result).map((path) => read(result.run, path))).toEqual(["edited\nKEY=theirs\ninstalled\n"]);
  worker.child.kill("SIGTERM");
  expect(JSON.parse((await worker.ended).stdout)).toEqual({ kind: "stopped", jobs: 2 });
  expect(machine.state()).toEqual(before);
  expect(machine.sh("git for-each-ref refs/coppice; git worktree list | wc -l")).toBe("1");
  expect(repo.sh("git ls-remote origin 'refs/coppice/*' | cut -f2")).toBe(going);
  expect(await redis.keys("coppice:*:parcel:*")).toEqual([]);
});

test("a dead worker's files run again elsewhere, and count once", async () => {
  const { redis, queue } = await startRedis();
  const repo = await suite({ "t/b.sh": "true" });
  const board = repo.beside("board");
  repo.write({ "t/a.sh": hangsOnce(board.path) });
  const first = repo.withRemote();
  repo.sh("git clone -q ../origin.git ../second");
  const doomed = serve(first, queue);
  const running = repo.project.tests.run({ ...SHELL, queue });
  const pid = await vi.waitFor(() => board.read("pid"), PATIENTLY);
  doomed.child.kill("SIGKILL");
  await doomed.ended;
  // Spares the test the fifteen seconds after which the dead worker's claim would lapse.
  await redis.del(await redis.keys("coppice:*:lock"));
  serve(repo.beside("second"), queue);
  const result = await running;

  expect(result).toMatchObject({ kind: "passed", counts: { files: 2, tests: 2 } });
  expect(statuses(result)).toEqual({ "t/a.sh": "passed", "t/b.sh": "passed" });
  expect(evidenceOf(result)).toHaveLength(1);
  first.cli("status");
  await vi.waitFor(() => expect(isAlive(pid)).toBe(false), PATIENTLY);
});

test("cancelling ends the tests on the other machine, and brings their evidence", async () => {
  const { queue } = await startRedis();
  const repo = await suite({ "t/b.sh": "true" });
  const board = repo.beside("board");
  repo.write({ "t/a.sh": hangsOnce(board.path) });
  serve(repo.withRemote(), queue);
  const stopper = new AbortController();
  const running = repo.project.tests.run({ ...SHELL, queue, signal: stopper.signal });
  const pid = await vi.waitFor(() => board.read("pid"), PATIENTLY);
  stopper.abort();
  const result = await running;

  expect([result.kind, problemsOf(result)]).toEqual(["cancelled", ["not-run t/a.sh t/b.sh"]]);
  expect([evidenceOf(result), isAlive(pid)]).toEqual([["worker-1/attempt"], false]);
});

test("a queue that cannot be used is refused before anything is pushed, and its password is not shown", async () => {
  const repo = await suite({ "t/a.sh": "true" });
  const attempt = (queue) => repo.project.tests.run({ ...SHELL, queue }).catch((error) => error);
  const closed = `redis://:hunter2@127.0.0.1:${await freePort()}`;
  expect(await attempt("localhost:1")).toMatchObject({ code: "usage" });
  expect(await attempt(closed)).toMatchObject({ code: "not-found", message: expect.stringContaining("no remote") });
  repo.withRemote();
  const { code, message } = await attempt(closed);
  expect([code, message.includes("hunter2")]).toEqual(["unreachable", false]);
  expect(fs.existsSync(`${repo.path}.workspaces`)).toBe(false);
});
