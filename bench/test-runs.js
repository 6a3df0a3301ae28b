import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openProject } from "../dist/index.js";
import { HOME } from "./corpus.js";
import { race, ratio } from "./race.js";
import { git, run } from "./shell.js";
import { writeDependencies } from "./workspaces.js";

const FILES = 800;
const STARTUP_SECONDS = 0.1;
const SHARD_COUNTS = Array.from({ length: 30 }, (_, at) => at + 3);
const SHOWN_COUNTS = [3, 8, 16, 32];

/** Log-normal with a median of 2 s, cut off at two minutes: the slowest tenth of the files take over half the time. */
function skewedTimings() {
  let seed = Number(process.env.BENCH_SEED ?? 1);
  const uniform = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const seconds = () => Number(Math.min(120, 2 * Math.exp(1.5 * normal())).toFixed(3));
  return Object.fromEntries(Array.from({ length: FILES }, (_, at) => [`test/${at}.test.js`, seconds()]));
}

function longestFirst(files, cost, count) {
  const shards = Array.from({ length: count }, () => ({ files: [], seconds: 0 }));
  for (const file of files.toSorted((a, b) => cost([b]) - cost([a]))) {
    const emptiest = shards.reduce((best, shard) => (shard.seconds < best.seconds ? shard : best));
    emptiest.files.push(file);
    emptiest.seconds += cost([file]);
  }
  return shards.map((shard) => shard.files);
}

/** The very class that `vitest --shard` asks. */
async function vitestShards(files, count) {
  const { BaseSequencer } = await import("vitest/node");
  const specifications = files.map((file) => ({ moduleId: `/${file}`, file }));
  const shard = (index) => new BaseSequencer({ config: { root: "/", shard: { index, count } } }).shard(specifications);
  return Promise.all(Array.from({ length: count }, async (_, at) => (await shard(at + 1)).map(({ file }) => file)));
}

/** It is the same for every corpus. */
async function shards() {
  const timings = skewedTimings();
  const files = Object.keys(timings);
  const cost = (shard) => shard.reduce((sum, file) => sum + timings[file] + STARTUP_SECONDS, 0);
  const path = join(HOME, "shards");
  rmSync(path, { recursive: true, force: true });
  mkdirSync(join(path, "test"), { recursive: true });
  for (const file of files) writeFileSync(join(path, file), "");
  writeFileSync(join(path, "coppice-timings.json"), JSON.stringify(timings));
  await git(path, "init -q");

  const project = await openProject(path);
  const excesses = new Map();
  for (const count of SHARD_COUNTS) {
    const bound = Math.max(cost(files) / count, ...files.map((file) => cost([file])));
    const plan = await project.tests.plan({ files: ["test/*"], command: "true {files}", shards: count });
    const splits = [
      plan.shards.map((shard) => shard.files),
      longestFirst(files, cost, count),
      await vitestShards(files, count),
    ];
    for (const split of splits) assert.deepEqual(split.flat().sort(), files.toSorted());
    excesses.set(
      count,
      splits.map((split) => Math.max(...split.map(cost)) / bound - 1),
    );
  }
  await project.close();

  const cell = (three) => three.map((excess) => `+${(excess * 100).toFixed(excess < 0.01 ? 3 : 1)}%`).join(" / ");
  const title = (which) => `Slowest shard over the lower bound, ${which}: Coppice / longest-first / Vitest`;
  const worst = [0, 1, 2].map((at) => Math.max(...[...excesses.values()].map((three) => three[at])));
  return [
    ...SHOWN_COUNTS.map((count) => [title(`${count} shards`), cell(excesses.get(count))]),
    [title("worst of 3 to 32"), cell(worst)],
  ];
}

/** Coppice's time is that of a whole run of two tests that do nothing, with its checkpoint, evidence and report. */
async function workers({ path, edit }) {
  const added = ["node_modules", "one.bench", "two.bench"];
  const clear = () => run(path, "rm", ["-rf", ...added]);
  await clear();
  writeDependencies(path);
  for (const file of added.slice(1)) writeFileSync(join(path, file), "");

  const project = await openProject(path, { background: false });
  const coppice = async () => {
    const result = await project.tests.run({ files: ["/*.bench"], command: ["true", "{files}"], workers: 2 });
    assert.deepEqual([result.kind, result.workers.length], ["passed", 2]);
  };
  const folders = [1, 2].map((number) => `${path}.workspaces/baseline-${number}`);
  const baseline = async () => {
    for (const folder of folders) {
      await run(path, "git", ["-c", "checkout.workers=4", "worktree", "add", "--detach", folder]);
      await run(path, "cp", ["-a", "node_modules", folder]);
    }
    for (const folder of folders) await run(path, "git", ["worktree", "remove", "--force", folder]);
  };
  try {
    const times = await race({ coppice, baseline }, { rounds: 3, warmUp: 1, before: edit });
    return [
      [
        "Set up and clear two warm test workers with 30,000 dependencies, against `worktree add`, `cp -a`, `worktree remove`",
        ratio(times),
      ],
    ];
  } finally {
    await project.close();
    await clear();
  }
}

export const scenarios = { shards, workers };
