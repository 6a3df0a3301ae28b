import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { openProject } from "../dist/index.js";
import { HOME } from "./corpus.js";
import { median, race, ratio } from "./race.js";
import { git } from "./shell.js";

async function listen(onConnection) {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, onConnection).listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

/** A `git daemon` on loopback, behind a relay that counts the bytes that pass either way. */
async function serve(folder) {
  const probe = await listen();
  const { port } = probe.address();
  await once(probe.close(), "close");
  const place = ["--listen=127.0.0.1", `--port=${port}`, `--base-path=${folder}`];
  const daemon = spawn("git", ["daemon", "--verbose", "--export-all", "--enable=receive-pack", ...place]);
  // Its first line says that it is ready.
  await once(daemon.stderr, "data");
  daemon.stderr.resume();

  const traffic = { bytes: 0 };
  const relay = await listen((near) => {
    const far = connect({ host: "127.0.0.1", port, allowHalfOpen: true, noDelay: true });
    for (const socket of [near, far]) {
      socket.on("error", () => {});
      socket.on("data", (chunk) => {
        traffic.bytes += chunk.length;
      });
    }
    near.pipe(far).pipe(near);
  });
  return { traffic, url: `git://127.0.0.1:${relay.address().port}`, stop: () => [relay.close(), daemon.kill()] };
}

/** Each contestant has a remote and two checkouts of its own, so neither finds the other's objects. */
async function setUp(corpus, folder, url, name) {
  await git(folder, `clone -q --bare ${corpus.path} ${name}.git`);
  await git(join(folder, `${name}.git`), "config receive.autogc false");
  const ends = ["from", "to"].map((end) => join(folder, `${name}-${end}`));
  for (const end of ends) {
    await git(folder, `-c checkout.workers=4 clone -q ${name}.git ${end}`);
    await git(end, `remote set-url origin ${url}/${name}.git`);
  }
  return ends;
}

function withGit([from, to]) {
  return {
    sender: from,
    async handOver() {
      for (const command of ["add -A", "commit -qm turn", "push -q origin main"]) await git(from, command);
      for (const command of ["fetch -q origin main", "reset -q --hard FETCH_HEAD"]) await git(to, command);
    },
  };
}

async function withCoppice([from, to]) {
  const projects = [await openProject(from), await openProject(to)];
  const workspace = projects[0].workspace("root");
  await workspace.rebase({ adopt: true });
  return {
    sender: from,
    projects,
    async handOver() {
      assert.equal((await workspace.send()).kind, "sent");
      assert.equal((await projects[1].receive("root")).kind, "transferred");
    },
  };
}

async function handOver(corpus) {
  const folder = join(HOME, "handover");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  const { traffic, url, stop } = await serve(folder);
  const sides = {
    coppice: await withCoppice(await setUp(corpus, folder, url, "coppice")),
    baseline: withGit(await setUp(corpus, folder, url, "git")),
  };
  const bytes = { coppice: [], baseline: [] };
  const edits = {};
  const contestants = {};
  for (const [name, side] of Object.entries(sides)) {
    edits[name] = corpus.editorOf(side.sender);
    contestants[name] = async () => {
      traffic.bytes = 0;
      await side.handOver();
      bytes[name].push(traffic.bytes);
    };
  }
  const times = await race(contestants, { rounds: corpus.rounds, before: (name) => edits[name](), each: true });
  for (const project of sides.coppice.projects) await project.close();
  stop();
  rmSync(folder, { recursive: true });
  const kilobytes = (name) => `${(median(bytes[name]) / 1000).toFixed(1)} KB`;
  return [
    ["send and receive of five edits, against add, commit, push, fetch and reset", ratio(times)],
    ["the same, on the wire in both directions", `**${kilobytes("coppice")}** / ${kilobytes("baseline")}`],
  ];
}

export const scenarios = { handover: handOver };
