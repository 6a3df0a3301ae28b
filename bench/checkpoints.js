import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { openProject } from "../dist/index.js";
import { freshIndex, gitRestore, jjSnapshot, keptIndex, startFsmonitor, stopFsmonitor } from "./baselines.js";
import { race, ratio } from "./race.js";
import { git, run } from "./shell.js";

const MEMORY = fileURLToPath(new URL("memory.js", import.meta.url));

async function withWorkspace(path, options, work) {
  const project = await openProject(path, options);
  return work(project.workspace("root")).finally(() => project.close());
}

function removeStore(path) {
  rmSync(join(path, ".git", "coppice"), { recursive: true, force: true });
}

/** Races a checkpoint against a baseline, after each change. */
function againstBaseline({ path, rounds }, options, baseline, change) {
  return withWorkspace(path, options, async (workspace) => {
    await workspace.checkpoint();
    const coppice = async () => assert.equal((await workspace.checkpoint()).kind, "saved");
    return race({ coppice, baseline }, { rounds, before: change });
  });
}

async function againstKeptIndex(corpus, options, gitCommand) {
  return againstBaseline(corpus, options, await keptIndex(corpus.path), async () => {
    corpus.edit();
    if (gitCommand) await git(corpus.path, gitCommand);
  });
}

/** Each gives `coppice` and `baseline` in milliseconds, or nothing where its baseline is not installed. */
const RACES = {
  async first({ path, rounds }) {
    let project;
    const coppice = async () => {
      project = await openProject(path);
      await project.workspace("root").checkpoint();
    };
    const before = async () => {
      await project?.close();
      removeStore(path);
    };
    const times = await race(
      { coppice, baseline: () => freshIndex(path) },
      { rounds: Math.ceil(rounds / 4), warmUp: 0, before, each: true },
    );
    await project.close();
    return times;
  },
  edits: (corpus) => againstKeptIndex(corpus, {}),
  add: (corpus) => againstKeptIndex(corpus, {}, "add -u"),
  commit: (corpus) => againstKeptIndex(corpus, {}, "commit -qam turn"),
  unwatched: (corpus) => againstKeptIndex(corpus, { watch: false }),
  restore: ({ path, rounds, edit }) =>
    withWorkspace(path, {}, async (workspace) => {
      await git(path, "reset -q --hard");
      const commit = await freshIndex(path);
      const { id } = await workspace.checkpoint();
      const coppice = async () => assert.notEqual((await workspace.restore(id)).files.length, 0);
      return race({ coppice, baseline: () => gitRestore(path, commit) }, { rounds, before: edit, each: true });
    }),
  async fsmonitor(corpus) {
    if (!(await startFsmonitor(corpus.path))) return undefined;
    const baseline = await keptIndex(corpus.path, { fsmonitor: true });
    return againstBaseline(corpus, {}, baseline, corpus.edit).finally(() => stopFsmonitor(corpus.path));
  },
  async jj(corpus) {
    const baseline = await jjSnapshot(corpus.path);
    return (
      baseline &&
      againstBaseline(corpus, {}, baseline, corpus.edit).finally(() =>
        rmSync(join(corpus.path, ".jj"), { recursive: true }),
      )
    );
  },
};

/** Kilobytes for each turn, in whole disk blocks, with every turn published by itself. */
async function storeGrowth({ path, rounds, edit }) {
  removeStore(path);
  const size = async () => Number.parseInt(await run(path, "du", ["-sk", ".git/coppice"]), 10);
  await withWorkspace(path, {}, (workspace) => workspace.checkpoint());
  const before = await size();
  for (let turn = 0; turn < rounds; turn++) await withWorkspace(path, {}, (workspace) => workspace.turn({}, edit));
  return ((await size()) - before) / rounds;
}

/** Peak megabytes for a first checkpoint, five turns, a diff and a restore. */
async function memory({ path }) {
  removeStore(path);
  const [file] = (await git(path, "ls-files *.c")).split("\n");
  return Number(await run(path, process.execPath, [MEMORY, path, "turns", file]));
}

/** Peak megabytes while 500 MB of random bytes are saved and restored. */
async function memoryForLargeFile({ path }) {
  await run(path, "sh", ["-c", "head -c 500000000 /dev/urandom > large.data"]);
  const peak = await run(path, process.execPath, [MEMORY, path, "file", "large.data"]).finally(() =>
    rmSync(join(path, "large.data")),
  );
  removeStore(path);
  return Number(peak);
}

const TITLES = {
  first: "first checkpoint, against fresh index",
  edits: "checkpoint after five edits, against kept index",
  add: "the same right after `git add`",
  commit: "the same right after `git commit`",
  unwatched: "the same with the watcher off",
  restore: "restore of five files, against git restore",
  fsmonitor: "checkpoint, against kept index with fsmonitor",
  jj: "checkpoint, against jj",
};

export const scenarios = {
  ...Object.fromEntries(
    Object.entries(RACES).map(([name, measure]) => [
      name,
      async (corpus) => {
        const times = await measure(corpus);
        return times ? [[TITLES[name], ratio(times)]] : [];
      },
    ]),
  ),
  growth: async (corpus) => [["store growth for each turn", `${(await storeGrowth(corpus)).toFixed(1)} KB`]],
  memory: async (corpus) => [["peak memory", `${Math.round(await memory(corpus))} MB`]],
  stream: async (corpus) => [["peak memory with a 500 MB file", `${Math.round(await memoryForLargeFile(corpus))} MB`]],
};
