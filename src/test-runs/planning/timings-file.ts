import { posix } from "node:path";
import { CoppiceError } from "../../core/errors.js";
import { byBytes } from "../../core/paths.js";

/** Seconds by test file. */
export type Timings = ReadonlyMap<string, number>;

export const DEFAULT_TIMINGS_FILE = "coppice-timings.json";

export const LONGEST_SECONDS = 1e6;

export function parseTimings(file: string, bytes: Uint8Array): Timings {
  const refuse = (problem: string, cause?: unknown) =>
    new CoppiceError("bad-config", `${file} is not a timings file: ${problem}.`, {
      hint: 'It must be a JSON object of test path to seconds, such as {"test/a.test.ts": 1.5}.',
      cause,
    });
  let parsed: unknown;
  try {
    parsed = JSON.parse(new TextDecoder().decode(bytes));
  } catch (cause) {
    throw refuse((cause as Error).message, cause);
  }
  if (typeof parsed !== "object" || parsed === null || Array.isArray(parsed)) throw refuse("it holds no object");
  const timings = new Map<string, number>();
  for (const [name, seconds] of Object.entries(parsed)) {
    if (!(typeof seconds === "number" && seconds >= 0 && seconds <= LONGEST_SECONDS))
      throw refuse(`"${name}" has ${JSON.stringify(seconds)}, not a number from 0 to ${LONGEST_SECONDS}`);
    // Tools for pytest time each test, as `file::test`.
    const [file = "", test] = name.split("::");
    const path = tidyPath(file);
    timings.set(path, Math.min(seconds + (test === undefined ? 0 : (timings.get(path) ?? 0)), LONGEST_SECONDS));
  }
  return timings;
}

/** One line for each file, in order, so that a change shows as a small diff. */
export function formatTimings(timings: Timings): string {
  const lines = [...timings]
    .sort(([a], [b]) => byBytes(a, b))
    .map(([path, seconds]) => `\n  ${JSON.stringify(path)}: ${roundSeconds(seconds)}`);
  return `{${lines.join(",")}\n}\n`;
}

export function roundSeconds(seconds: number): number {
  return Math.round(seconds * 1000) / 1000;
}

/** The same path, however the system that wrote it spells one. */
export function tidyPath(path: string): string {
  return posix.normalize(path.replaceAll("\\", "/"));
}
