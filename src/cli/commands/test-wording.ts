import { join } from "node:path";
import type {
  MergePreview,
  QueueWorkerEvent,
  TestCounts,
  TestFailure,
  TestPlan,
  TestProblem,
  TestRunResult,
  TimingsResult,
} from "../../index.js";
import { type Paint, plain } from "../terminal.js";
import { count, listed } from "../wording.js";
import { wordLeft } from "./evidence.js";

const MOST_FAILURES = 20;
const MOST_DETAIL_LINES = 15;
/** Stack frames inside runners and Node, which say nothing about the test. */
const FOREIGN_FRAME = /^\s*at .*(\bnode_modules\/|\bnode:|<anonymous>\)?$)/;

/** Links and sockets there are routine, and `evidence list` shows them. */
const IN_TMPDIR = /^worker-\d+\/coppice-tmp\//;

const VERDICTS: Record<TestRunResult["kind"], string> = {
  passed: "Passed",
  failed: "Failed",
  cancelled: "Cancelled",
  "timed-out": "Timed out",
  interrupted: "Interrupted",
};

export function wordSeconds(seconds: number): string {
  const whole = Math.round(seconds);
  return whole < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

/** Failures come first, then all else that went wrong, then the totals. */
export function wordRun(result: TestRunResult, paint: Paint): string[] {
  const { kind, counts, failures, workers, shard } = result;
  const verdict = paint(
    kind === "passed" ? "green" : "red",
    VERDICTS[kind] + (shard ? ` (shard ${shard.index}/${shard.count})` : ""),
  );
  const unlisted = failures.length - MOST_FAILURES;
  return [
    ...failures.slice(0, MOST_FAILURES).flatMap((failure) => wordFailure(failure, result.run, paint)),
    ...(unlisted > 0 ? [`… and ${count(unlisted, "more failure")} (the report has all)`, ""] : []),
    ...result.problems.flatMap((problem) => wordProblem(problem, paint)),
    ...wordLeft(result.left.filter(({ path, reason }) => reason === "too-large" || !IN_TMPDIR.test(path))),
    `${verdict}: ${wordCounts(counts)}, ${wordSeconds(result.seconds)}.`,
    ...workers.map(({ name, files, seconds }) =>
      paint("dim", `  ${name}  ${count(files.length, "file")}, ${wordSeconds(seconds)}`),
    ),
    `Report:   ${plain(result.report)}`,
    `Evidence: ${plain(result.evidence)} (${count(result.kept, "file")})`,
  ];
}

export function wordMergePreview({ verdict, counts, problems }: MergePreview, paint: Paint): string[] {
  return [
    ...problems.flatMap((problem) => wordProblem(problem, paint)),
    `The merged run would have ${verdict}: ${wordCounts(counts)}.`,
  ];
}

export function wordPlan(
  { shards, lowerBound, untimed, timings, command }: TestPlan,
  noun: string,
  first = 1,
): string[] {
  const slowest = Math.max(...shards.map(({ seconds }) => seconds));
  return [
    ...shards.flatMap(({ files, seconds }, at) => [
      `${noun} ${first + at}: ${count(files.length, "file")}, about ${wordSeconds(seconds)}`,
      ...listed(files, plain),
    ]),
    `\`${plain(command)}\` takes about ${wordSeconds(slowest)}; no split can beat ${wordSeconds(lowerBound)}.`,
    ...(untimed.length > 0 ? [`No timing yet for ${count(untimed.length, "file")}.`] : []),
    ...(timings === "learned" && noun === "Shard"
      ? ["These timings are this machine's own. For --shard to use them, commit what `coppice test timings` writes."]
      : []),
  ];
}

export function wordTimings({ kind, path, files, reports, stale }: TimingsResult): string[] {
  const opening = { written: "Wrote", unchanged: "Left unchanged:", "dry-run": "Would write" }[kind];
  const { added, removed, changed, error } = stale;
  const wasEmpty = added.length === files && removed.length === 0;
  return [
    ...reports.map(
      ({ path, files, tests, unmatched }) =>
        `${plain(path)}: ${count(tests, "test")} in ${count(files, "file")}${unmatched > 0 ? `; ${unmatched} in no known file` : ""}`,
    ),
    `${opening} ${plain(path)} (${count(files, "file")}).`,
    wasEmpty
      ? "There were no timings before."
      : `The old timings were ${Math.round(error * 100)}% off: ${added.length} new, ${changed.length} changed, ${removed.length} gone.`,
  ];
}

export function wordQueueEvent(event: QueueWorkerEvent): string {
  if (event.kind === "listening") return `Waiting for jobs on queue "${plain(event.queue)}".`;
  if (event.kind === "note") return `note: ${plain(event.message)}`;
  const { kind, counts, seconds } = event.run;
  return `${VERDICTS[kind]}: ${count(counts.files, "file")}, ${wordSeconds(seconds)}.`;
}

function wordCounts(counts: TestCounts): string {
  const tallies = (["failed", "passed", "skipped"] as const).flatMap((status) =>
    counts[status] > 0 ? `${counts[status]} ${status}` : [],
  );
  return `${tallies.join(", ") || "no tests"} in ${count(counts.files, "file")}`;
}

function wordFailure({ file, name, message, details, attachments }: TestFailure, run: string, paint: Paint): string[] {
  const lines = linesOf(details.includes(message) ? details : `${message}\n${details}`);
  return [
    `${paint("red", "FAIL")} ${plain(file)} > ${plain(name)}`,
    ...lines.filter((line) => !FOREIGN_FRAME.test(line)).slice(0, MOST_DETAIL_LINES),
    ...attachments.map((path) => `  ${paint("cyan", plain(join(run, path)))}`),
    "",
  ];
}

function wordProblem({ kind, message, paths = [], output = "" }: TestProblem, paint: Paint): string[] {
  return [
    `${paint("red", `${plain(kind)}:`)} ${plain(message)}`,
    ...listed(paths, plain),
    ...linesOf(output)
      .filter((line) => !FOREIGN_FRAME.test(line))
      .slice(-MOST_DETAIL_LINES)
      .map((line) => paint("dim", line)),
    "",
  ];
}

function linesOf(text: string): string[] {
  return text
    .split(/\r?\n/)
    .filter((line) => line.trim() !== "")
    .map((line) => `  ${plain(line.replaceAll("\t", "  "))}`);
}
