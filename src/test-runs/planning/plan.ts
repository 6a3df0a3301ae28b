import { CoppiceError } from "../../core/errors.js";
import type { TestPlan } from "../public.js";
import { FileFinder } from "../reports/file-finder.js";
import { balance, type Item, lowerBound, totalCost } from "./balance.js";
import type { Timings } from "./timings-file.js";

export const MOST_SHARDS = 1024;

/** The weight of every file while none has been timed. */
const FIRST_GUESS_SECONDS = 1;

/** Each file's cost in milliseconds. An untimed file counts as the median of the timed ones. */
export function weigh(files: readonly string[], given: Timings, startupSeconds: number): Item[] {
  const timings = underNamesOf(files, given);
  const known = files.flatMap((file) => timings.get(file) ?? []).sort((a, b) => a - b);
  const typical = known[(known.length - 1) >> 1] ?? FIRST_GUESS_SECONDS;
  return files.map((name) => ({
    name,
    cost: Math.max(1, Math.round(((timings.get(name) ?? typical) + startupSeconds) * 1000)),
  }));
}

export function planShards(
  files: readonly string[],
  given: Timings,
  startupSeconds: number,
  count: number,
): Omit<TestPlan, "kind" | "command" | "timings"> {
  const timings = underNamesOf(files, given);
  const items = weigh(files, timings, startupSeconds);
  return {
    shards: balance(items, count).map((shard) => ({
      files: shard.map(({ name }) => name),
      seconds: totalCost(shard) / 1000,
    })),
    lowerBound: lowerBound(items, count) / 1000,
    untimed: files.filter((file) => !timings.has(file)),
  };
}

/** A timings file may spell paths as another machine has them. A file's own spelling has the last word. */
export function underNamesOf(files: readonly string[], timings: Timings): Timings {
  const timed = files.filter((file) => timings.has(file)).length;
  if (timed === files.length || timed === timings.size) return timings;
  const finder = new FileFinder(files);
  const rename = ([name, seconds]: [string, number]) => {
    const file = finder.findPath(name) ?? name;
    return [file, timings.get(file) ?? seconds] as const;
  };
  return new Map([...timings].map(rename));
}

export function requireCount(count: number, most: number, what: string): number {
  if (Number.isInteger(count) && count >= 1 && count <= most) return count;
  throw new CoppiceError("usage", `${what} must be a whole number from 1 to ${most}, not ${count}.`, {
    hint: "Give a number in that range.",
  });
}
