import type { Timings } from "./timings-file.js";

/** How far one run pulls a weight toward what it measured. */
const PULL = 1 / 3;
/** A smaller change is noise, and would only churn the file. */
const NOISE = 1.1;
/** Added to both sides of every ratio, since a few milliseconds either way mean nothing. */
const FLOOR_SECONDS = 0.1;

/**
 * Takes in one run, in which each of `samples` was measured on one machine or worker. A sample that
 * is slower than the others as a whole was overloaded, and is scaled back before it counts.
 */
export function smooth(known: Timings, samples: readonly Timings[]): Timings {
  const slowdowns = samples.map((sample) => slowdownOf(known, sample));
  const measured = new Set(samples.flatMap((sample) => [...sample.keys()]));
  // With nothing else to compare it to, a part of the suite is compared to the weights that it would outgrow.
  const isPartial = [...known.keys()].filter((file) => !measured.has(file)).length > known.size / 4;
  const comparable = slowdowns.filter((slowdown) => slowdown !== undefined);
  const usual = isPartial ? 1 : Math.max(1, Math.min(...comparable));

  const fastest = new Map<string, number>();
  for (const [at, sample] of samples.entries()) {
    const overload = Math.max(1, (slowdowns[at] ?? 1) / usual);
    for (const [file, seconds] of sample)
      fastest.set(file, Math.min(seconds / overload, fastest.get(file) ?? Infinity));
  }
  return new Map([...known, ...[...fastest].map(([file, seconds]) => [file, pull(known.get(file), seconds)] as const)]);
}

/** The median of measured over known. One file alone cannot tell a slow machine from a slow test. */
function slowdownOf(known: Timings, sample: Timings): number | undefined {
  const ratios = [...sample].flatMap(([file, seconds]) => {
    const weight = known.get(file) ?? 0;
    return weight >= FLOOR_SECONDS ? seconds / weight : [];
  });
  return ratios.length < 2 ? undefined : ratios.sort((a, b) => a - b)[(ratios.length - 1) >> 1];
}

function pull(weight: number | undefined, seconds: number): number {
  if (weight === undefined) return seconds;
  const ratio = (seconds + FLOOR_SECONDS) / (weight + FLOOR_SECONDS);
  return Math.max(ratio, 1 / ratio) < NOISE ? weight : (weight + FLOOR_SECONDS) * ratio ** PULL - FLOOR_SECONDS;
}
