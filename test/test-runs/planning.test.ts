import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { balance, totalCost } from "../../src/test-runs/planning/balance.js";
import { planShards } from "../../src/test-runs/planning/plan.js";
import { Schedule } from "../../src/test-runs/planning/schedule.js";
import { smooth } from "../../src/test-runs/planning/smooth.js";
import { SHELL, suite } from "./support.js";

const SEEDED = { seed: 5, numRuns: 200 };
const itemsOf = (costs) => costs.map((cost, at) => ({ name: `f${at}`, cost }));
const slowest = (bins) => Math.max(...bins.map(totalCost));
const anyCosts = fc.array(fc.integer({ min: 1, max: 60_000 }), { maxLength: 60 });

function longestFirst(costs, count) {
  const loads = Array(count).fill(0);
  for (const cost of costs.toSorted((a, b) => b - a)) loads[loads.indexOf(Math.min(...loads))] += cost;
  return Math.max(...loads);
}

test("files of 8, 8, 1, 1, 1 and 1 s and an untimed one make two shards of about 10 s, on every machine", async () => {
  const seconds = { a: 8, b: 8, c: 1, d: 1, e: 1, f: 1 };
  const files = [..."abcdefg"].map((name) => `t/${name}.sh`);
  const timings = Object.fromEntries(Object.entries(seconds).map(([name, time]) => [`t/${name}.sh`, time]));
  const repo = await suite({
    ...Object.fromEntries(files.map((file) => [file, "true"])),
    "coppice-timings.json": JSON.stringify(timings),
  });
  const other = await repo.withRemote().open();
  // What one machine has learned from its own runs must not change the split.
  await repo.project.tests.run({ ...SHELL, workers: 1 });
  const plan = await repo.project.tests.plan({ ...SHELL, shards: 2 });

  expect(plan).toMatchObject({ timings: "file", untimed: ["t/g.sh"], shards: [{ seconds: 11.4 }, { seconds: 10.3 }] });
  expect(plan.shards.flatMap((shard) => shard.files).sort()).toEqual(files);
  expect(await other.project.tests.plan({ ...SHELL, shards: 2 })).toEqual(plan);
  const { workers } = await repo.project.tests.run({ ...SHELL, workers: 1, shard: { index: 2, count: 2 } });
  expect(workers[0].files.map(({ path }) => path).sort()).toEqual(plan.shards[1].files.toSorted());
});

describe("balancing", () => {
  test("takes up the slack that longest-first leaves", () => {
    expect(longestFirst([3, 3, 2, 2, 2], 2)).toBe(7);
    expect(slowest(balance(itemsOf([3, 3, 2, 2, 2]), 2))).toBe(6);
    expect(slowest(balance(itemsOf([7, 7, 6, 6, 5, 5, 4, 4, 4]), 4))).toBe(12);
  });

  test("places each file once, whatever their order, and never does worse than longest-first", () => {
    const property = fc.property(anyCosts, fc.integer({ min: 1, max: 9 }), (costs, count) => {
      const items = itemsOf(costs);
      const bins = balance(items, count);
      expect(
        bins
          .flat()
          .map(({ name }) => name)
          .sort(),
      ).toEqual(items.map(({ name }) => name).sort());
      expect(balance(items.toReversed(), count)).toEqual(bins);
      expect(slowest(bins)).toBeLessThanOrEqual(longestFirst(costs, count));
    });
    fc.assert(property, SEEDED);
  });

  test("counts each file's start-up", () => {
    const timings = new Map([["long", 2], ...[..."abcdefghij"].map((name) => [name, 0])]);
    expect(planShards([...timings.keys()], timings, 0.5, 2).shards.map(({ files }) => files.length)).toEqual([4, 7]);
  });

  test("hands each file out once, in whatever order the workers ask", () => {
    const property = fc.property(anyCosts, fc.infiniteStream(fc.nat(2)), (costs, turns) => {
      const schedule = new Schedule(itemsOf(costs), 3);
      const taken = [];
      for (let batch = schedule.take(0, 4); batch.length > 0; batch = schedule.take(turns.next().value, 4))
        taken.push(...batch);
      expect(taken.sort()).toEqual(costs.map((_, at) => `f${at}`).sort());
    });
    fc.assert(property, SEEDED);
  });
});

describe("smoothing", () => {
  const truth = new Map(Array.from({ length: 30 }, (_, at) => [`f${at}`, 1 + ((at * 7) % 13)]));
  const worstError = (weights) =>
    Math.max(...[...truth].map(([file, seconds]) => Math.abs(weights.get(file) / seconds - 1)));
  const afterRuns = (start, runs, factorOf) => {
    let weights = start;
    for (let run = 0; run < runs; run++) {
      const { shards } = planShards([...truth.keys()], weights, 0.1, 3);
      const measure = ({ files }, shard) =>
        new Map(files.map((file) => [file, truth.get(file) * factorOf(shard, run, file)]));
      weights = smooth(weights, shards.map(measure));
    }
    return weights;
  };

  test.each([
    ["the same shard", () => 0],
    ["another shard", (run) => run % 3],
  ])("keeps the true costs when %s is 1.6 times slower on each of five runs", (_, slowShard) => {
    expect(worstError(afterRuns(truth, 5, (shard, run) => (shard === slowShard(run) ? 1.6 : 1)))).toBeLessThan(0.01);
  });

  test("recovers from a first run that was overloaded", () => {
    const weights = afterRuns(new Map(), 6, (shard, run) => (shard === run % 3 ? 1.6 : 1));
    expect(worstError(weights)).toBeLessThan(0.25);
  });

  test("is not misled by the report of one slow shard alone", () => {
    const sample = new Map([...truth].slice(0, 10).map(([file, seconds]) => [file, seconds * 1.6]));
    expect(smooth(truth, [sample])).toEqual(truth);
  });

  test("follows a file that has really become slower, but not in one step", () => {
    const slower = (_, __, file) => (file === "f0" ? 10 : 1);
    expect(afterRuns(truth, 1, slower).get("f0")).toBeLessThan(3);
    expect(afterRuns(truth, 8, slower).get("f0")).toBeGreaterThan(8.5);
  });
});
