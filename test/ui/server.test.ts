import { spawn } from "node:child_process";
import { describe, expect, test, vi } from "vitest";
import { sandbox } from "../support/sandbox.js";
import { labelledTurn, send, serve } from "./support.js";

const KIB = 1024;
const until = (check) => vi.waitFor(check, { timeout: 60_000 });
const megabyte = (seed) => `${seed.toString().padEnd(63, ".")}\n`.repeat(16 * KIB);

describe("guards", () => {
  test("nothing is served without the token, to another host name or to another origin", async () => {
    const repo = await sandbox();
    const id = await repo.checkpoint();
    repo.write({ "a.txt": "edited" });
    const { origin, address } = await serve(repo);
    expect(new URL(origin).hostname).toBe("127.0.0.1");
    const body = JSON.stringify({ kind: "restore", workspace: "root", id, dryRun: false });
    for (const [path, options] of [
      ["/"],
      ["/page.js"],
      ["/api/workspaces"],
      ["/api/live"],
      ["/api/action", { method: "POST", body }],
    ]) {
      const status = async (url, headers) => (await send(url, { ...options, headers })).status;
      expect(await status(origin + path)).toBe(401);
      expect(await status(address(path, { token: "wrong" }))).toBe(401);
      expect(await status(address(path), { host: "127.0.0.1.example.com" })).toBe(403);
      for (const other of ["null", "http://example.com", "http://127.0.0.1:1"])
        expect(await status(address(path), { origin: other })).toBe(403);
    }
    expect(repo.read("a.txt")).toBe("edited");
    expect((await send(address("/api/action"), { method: "POST", body, headers: { origin } })).status).toBe(200);
    expect(repo.read("a.txt")).toBe("one\n");
  });

  test("the address that is given to a browser works once", async () => {
    const server = await serve(await sandbox());
    const launch = server.launchUrl();
    expect(server.origin + (await send(launch)).headers.location).toBe(server.url);
    expect((await send(launch)).status).toBe(401);
  });

  test("no route gives the content of a private file, or of one outside the diff", async () => {
    const repo = await sandbox();
    const turn = await labelledTurn(repo, "secret", { ".env": "KEY=hunter2" });
    const { address } = await serve(repo);
    for (const route of ["diff", "hunks", "lines", "side/after", "side/before"]) {
      for (const path of [".env", ".", "../../etc/passwd", ".git/config"]) {
        const { whole } = await send(address(`/api/${route}`, { workspace: "root", turn, path }));
        expect(await whole).not.toMatch(/hunter2|root:|\[core\]/);
      }
    }
    expect((await send(address("/api/side/after", { workspace: "root", turn, path: ".env" }))).status).toBe(409);
  });

  test("a user's file is never served as a document", async () => {
    const repo = await sandbox();
    const turn = await labelledTurn(repo, "files", { "x.html": "<script></script>", "x.svg": "<svg/>" });
    const { address } = await serve(repo);
    const headersOf = async (path) =>
      (await send(address("/api/side/after", { workspace: "root", turn, path }))).headers;
    const inert = {
      "content-security-policy": expect.stringMatching(/^sandbox;/),
      "x-content-type-options": "nosniff",
    };
    expect(await headersOf("x.html")).toMatchObject({ ...inert, "content-type": "text/plain; charset=utf-8" });
    expect(await headersOf("x.svg")).toMatchObject({
      ...inert,
      "content-disposition": expect.stringMatching(/^attachment/),
    });
  });

  test("a bad request is answered with its cause", async () => {
    const { address } = await serve(await sandbox());
    const answer = async (url, options) => JSON.parse(await (await send(url, options)).whole);
    expect(await answer(address("/api/diff", { workspace: "root", turn: "1e3" }))).toMatchObject({
      kind: "error",
      code: "usage",
    });
    expect(await answer(address("/api/diff", { workspace: "nope" }))).toMatchObject({ code: "not-found" });
    expect(await answer(address("/api/run", { run: "../.." }))).toMatchObject({ code: "not-found" });
    // Without `dryRun` it is no action, so that a slip cannot turn a preview into a change.
    for (const body of ["{", '{"kind":"undo","workspace":"root"}'])
      expect(await answer(address("/api/action"), { method: "POST", body })).toMatchObject({ code: "usage" });
  });
});

describe("the live stream", () => {
  test("ten turns of 1 MiB are under 4 KiB on the wire, and a live one under 1 KiB in two messages", async () => {
    const repo = await sandbox();
    const label = "ラベル, and a long one. ".repeat(100);
    for (let turn = 0; turn < 10; turn++) {
      repo.write({ "a.txt": `edited between turns ${turn}` });
      await labelledTurn(repo, label, { "large.txt": megabyte(turn) });
    }
    const stream = await send((await serve(repo)).address("/api/live", { workspace: "root" }));
    await until(() => expect(stream.messages()).toHaveLength(1));
    const { entries } = stream.messages()[0].snapshot;
    expect(entries.filter(({ reason }) => reason === undefined)).toHaveLength(10);
    const snapshotBytes = stream.bytes();
    expect(snapshotBytes).toBeLessThan(4 * KIB);

    repo.write({ "a.txt": "edited again" });
    const { id } = await repo.workspace.turn({ label }, async () => {
      await until(() => expect(stream.messages().at(-1).activity.running).toHaveLength(1));
      repo.write({ "large.txt": megabyte(10) });
    });
    await until(() => expect(stream.messages().at(-1).id).toBe(String(id)));
    const turnBytes = stream.bytes() - snapshotBytes;
    // Whatever else the turn caused would arrive before the news of a later checkpoint.
    await repo.project.close();
    repo.cli("checkpoint", { input: repo.write({ "a.txt": "later" }) });
    await until(() => expect(stream.messages().at(-1).id).toBe(String(id + 1)));
    expect(stream.messages().slice(1, -1)).toMatchObject([
      { pulses: [["root", [id - 1, 1]]] },
      { entries: [{ id }], activity: { running: [] }, pulses: [["root", [id, 0]]] },
    ]);
    expect(turnBytes).toBeLessThan(KIB);
  });

  test("a turn whose agent is killed stops running", async () => {
    const repo = await sandbox();
    const agent = spawn("cat");
    await repo.workspace.conversation("cat", "1").beginTurn({ pid: agent.pid });
    await repo.project.close();
    const stream = await send((await serve(repo)).address("/api/live", { workspace: "root" }));
    await until(() => expect(stream.messages()[0].activity.running).toHaveLength(1));
    agent.kill();
    await until(() => expect(stream.messages().at(-1).entries).toMatchObject([{ outcome: "interrupted" }]));
  });

  test("a turn's entry counts its files and lines", async () => {
    const repo = await sandbox();
    const turn = await labelledTurn(repo, "edit", { "a.txt": "1\n2\n", "new.txt": "3\n" });
    const { address } = await serve(repo);
    // Counts that are slow to come are left out, so the diff is asked for first.
    await send(address("/api/diff", { workspace: "root", turn }));
    const { entries } = JSON.parse(await (await send(address("/api/entries", { workspace: "root" }))).whole);
    expect(entries[0]).toMatchObject({ id: turn, label: "edit", stat: [2, 3, 1] });
  });

  test("a reconnect gets only what came after its cursor, or a snapshot if that is too much or unknown", async () => {
    const repo = await sandbox();
    for (let id = 1; id <= 25; id++) await repo.checkpoint(repo.write({ "a.txt": `${id}\n` }));
    const { address } = await serve(repo);
    const resume = async (cursor) => {
      const stream = await send(address("/api/live", { workspace: "root" }), { headers: { "last-event-id": cursor } });
      await until(() => expect(stream.messages()).not.toEqual([]));
      const [{ entries, snapshot, id }] = stream.messages();
      expect(id).toBe("25");
      return { entries: entries?.map(({ from, id }) => `${from}-${id}`), snapshot: snapshot?.entries.length };
    };
    expect(await resume(23)).toEqual({ entries: ["24-25", "23-24"] });
    expect(await resume(25)).toEqual({});
    expect(await resume(2)).toEqual({ snapshot: 20 });
    expect(await resume(99)).toEqual({ snapshot: 20 });
  });
});

test("`coppice ui` refuses a taken port, heeds new settings, outlives its workspace, and ends on Ctrl-C", async () => {
  const repo = await sandbox();
  const { child, ready, ended } = (await repo.newWorkspace()).start("ui --no-open --json");
  try {
    const { kind, url } = JSON.parse(await ready);
    const read = async (route) => (await send(url.replace("/?", `/${route}?`))).whole;
    expect(kind).toBe("serving");
    expect(await read("")).toContain("my prøject");
    const stream = await send(url.replace("/?", "/api/live?"));
    expect(repo.json(`ui --no-open --port ${new URL(url).port}`)).toMatchObject({ code: "busy", exit: 6 });
    expect(repo.json("ui --port 70000")).toMatchObject({ code: "usage", exit: 2 });
    expect(repo.json("ui --no-open", { cwd: ".." })).toMatchObject({ code: "not-a-project" });
    await repo.project.removeWorkspace("fix");
    repo.write({ "coppice.toml": "caches = [" });
    await until(() => expect(stream.messages().at(-1).failure.code).toBe("bad-config"));
    repo.write({ "coppice.toml": "" });
    expect(JSON.parse(await read("api/removed"))).toMatchObject([{ name: "fix" }]);
  } finally {
    child.kill("SIGINT");
  }
  expect((await ended).exitCode).toBe(0);
});
