import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { openProject } from "../dist/index.js";
import { HOME } from "./corpus.js";
import { median, race, ratio } from "./race.js";
import { git, run } from "./shell.js";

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
  process.once("exit", () => daemon.kill());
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

async function gits(folder, ...commands) {
  for (const command of commands) await git(folder, command);
}

/** One contestant's own remote and checkouts, so that neither finds the other's objects. */
class Side {
  projects = [];

  constructor(corpus, folder, url) {
    Object.assign(this, { corpus, folder, url });
  }

  async clone(name) {
    const path = join(this.folder, name);
    await git(this.folder, `-c checkout.workers=4 clone -q origin.git ${name}`);
    await git(path, `remote set-url origin ${this.url}/origin.git`);
    return path;
  }

  async open(path) {
    this.projects.push(await openProject(path));
    return this.projects.at(-1);
  }

  /** A checkout of main, and beside it the branch `fix`. */
  async withWorktree() {
    const [main, path] = [await this.clone("main"), join(this.folder, "fix")];
    await git(main, `-c checkout.workers=4 worktree add -q -b fix ${path}`);
    return { main, path, edit: this.corpus.editorOf(path) };
  }

  async withWorkspace() {
    const main = await this.clone("main");
    const project = await this.open(main);
    const workspace = await project.createWorkspace("fix");
    return { main, path: workspace.path, edit: this.corpus.editorOf(workspace.path), project, workspace };
  }
}

/** Each contestant sets itself up on a `Side`, and gives an untimed `before` and a timed `work`. */
async function compete(corpus, contestants) {
  const top = join(HOME, "handover");
  rmSync(top, { recursive: true, force: true });
  mkdirSync(top);
  const { traffic, url, stop } = await serve(top);
  const [sides, before, timed, bytes] = [[], {}, {}, {}];
  for (const [name, setUp] of Object.entries(contestants)) {
    await git(top, `clone -q --bare -c receive.autogc=false ${corpus.path} ${name}/origin.git`);
    sides.push(new Side(corpus, join(top, name), `${url}/${name}`));
    const steps = await setUp(sides.at(-1));
    before[name] = steps.before;
    bytes[name] = [];
    timed[name] = async () => {
      traffic.bytes = 0;
      await steps.work();
      bytes[name].push(traffic.bytes);
    };
  }
  const times = await race(timed, { rounds: corpus.rounds, before: (name) => before[name](), each: true });
  for (const project of sides.flatMap(({ projects }) => projects)) await project.close();
  stop();
  rmSync(top, { recursive: true });
  return { times, bytes };
}

/** Commits a new first line in five files, which never conflicts with a turn's new last lines. */
async function upstreamOf(main) {
  const files = (await git(main, "grep -l #include -- *.c")).split("\n");
  let count = 0;
  return () => {
    for (const _ of Array(5)) {
      const file = join(main, files[(++count * 7919) % files.length]);
      writeFileSync(file, Buffer.concat([Buffer.from(`/* upstream ${count} */\n`), readFileSync(file)]));
    }
    return git(main, "commit -qam upstream");
  };
}

async function commitTurn({ path, edit }) {
  edit();
  await git(path, "commit -qam turn");
}

async function handOver(corpus) {
  const { times, bytes } = await compete(corpus, {
    async coppice(side) {
      const from = await side.clone("from");
      const sender = (await side.open(from)).workspace("root");
      const receiver = await side.open(await side.clone("to"));
      await sender.rebase({ adopt: true });
      const work = async () => {
        assert.equal((await sender.send()).kind, "sent");
        assert.equal((await receiver.receive("root")).kind, "transferred");
      };
      return { before: corpus.editorOf(from), work };
    },
    async baseline(side) {
      const [from, to] = [await side.clone("from"), await side.clone("to")];
      const work = async () => {
        await gits(from, "add -A", "commit -qm turn", "push -q origin main");
        await gits(to, "fetch -q origin main", "reset -q --hard FETCH_HEAD");
      };
      return { before: corpus.editorOf(from), work };
    },
  });
  const kilobytes = (name) => `${(median(bytes[name]) / 1000).toFixed(1)} KB`;
  return [
    ["send and receive of five edits, against add, commit, push, fetch and reset", ratio(times)],
    ["the same, on the wire in both directions", `**${kilobytes("coppice")}** / ${kilobytes("baseline")}`],
  ];
}

async function rebase(corpus) {
  const steps = async (fix, work) => {
    for (const _ of Array(3)) await commitTurn(fix);
    fix.edit();
    return { before: await upstreamOf(fix.main), work };
  };
  const { times } = await compete(corpus, {
    async coppice(side) {
      const fix = await side.withWorkspace();
      return steps(fix, async () => assert.equal((await fix.workspace.rebase()).kind, "rebased"));
    },
    async baseline(side) {
      const fix = await side.withWorktree();
      return steps(fix, () => git(fix.path, "rebase -q --autostash main"));
    },
  });
  return [["rebase of three commits and five edits, against rebase --autostash", ratio(times)]];
}

async function submit(corpus) {
  const { times } = await compete(corpus, {
    async coppice(side) {
      const { edit, workspace } = await side.withWorkspace();
      const work = async () => assert.equal((await workspace.submit({ message: "turn" })).kind, "submitted");
      return { before: edit, work };
    },
    async baseline(side) {
      const { edit, path } = await side.withWorktree();
      return { before: edit, work: () => gits(path, "add -A", "commit -qm turn", "push -q origin fix") };
    },
  });
  return [["submit of five edits, against add, commit and push", ratio(times)]];
}

/** The check is `true`. Git's recipe keeps a worktree for it, and makes sure that the work is all committed. */
async function land(corpus) {
  const steps = async (fix, work) => {
    const advance = await upstreamOf(fix.main);
    return { before: () => advance().then(() => commitTurn(fix)), work };
  };
  const { times } = await compete(corpus, {
    async coppice(side) {
      const fix = await side.withWorkspace();
      return steps(fix, async () => assert.equal((await fix.project.land(["fix"], { check: "true" })).kind, "landed"));
    },
    async baseline(side) {
      const [fix, queue] = [await side.withWorktree(), join(side.folder, "queue")];
      await git(fix.main, `-c checkout.workers=4 worktree add -q -b queue ${queue}`);
      return steps(fix, async () => {
        assert.equal(await git(fix.path, "status --porcelain"), "");
        await gits(queue, "reset -q --hard main", "clean -qfd", "merge -q --no-edit fix");
        await run(queue, "sh", ["-c", "true"]);
        assert.equal(await git(queue, "status --porcelain"), "");
        await git(fix.main, "merge -q --ff-only queue");
      });
    },
  });
  return [["land of one commit, against a merge that is checked in a kept worktree", ratio(times)]];
}

export const scenarios = { handover: handOver, rebase, submit, land };
