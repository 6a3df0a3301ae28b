import type { OperationOptions } from "../core/pace.js";
import type { LeftFile } from "../evidence/manifest.js";

export { mergeTestRuns, previewMerge, type TestRuns } from "./test-runs.js";

export type RunnerName = "vitest" | "jest" | "node" | "playwright";

/** Says which tests are meant. What is left out comes from `[test]` in coppice.toml, or is detected. */
export interface SuiteOptions extends OperationOptions {
  /** The default is the workspace through which the project was opened. */
  readonly workspace?: string;
  /** Where in the workspace the suite is, such as one package of a monorepo. Test files are named from here. */
  readonly folder?: string;
  readonly runner?: RunnerName;
  /** Passed on to the runner. */
  readonly runnerArguments?: readonly string[];
  /** In place of a runner: words, or a line for the shell. It may hold `{files}` and `{report}`. */
  readonly command?: string | readonly string[];
  /** Globs. They narrow a runner's own list, and are the list for a command. */
  readonly files?: readonly string[];
  /** The timings file, absolute or relative to the suite's folder. */
  readonly timings?: string;
}

export interface Shard {
  /** From 1. */
  readonly index: number;
  readonly count: number;
}

export interface TestRunOptions extends SuiteOptions {
  /** A checkpoint's number, or `"auth@7"`. The default is the present state. */
  readonly at?: number | string;
  /** With `queue`, the number of jobs that the suite is split into. */
  readonly workers?: number;
  readonly shard?: Shard;
  /** A Redis URL. The tests then run wherever `worker` serves that queue. */
  readonly queue?: string;
  /** The git remote through which a queue's workers get the checkpoint. */
  readonly remote?: string;
  /** Stops at the first file that fails. */
  readonly bail?: boolean;
  readonly timeoutSeconds?: number;
  /** Git finds no repository when it is started below a worker's top folder. */
  readonly isolateGit?: boolean;
  readonly onEvent?: (event: TestEvent) => void;
}

export type TestEvent =
  | { readonly kind: "started"; readonly run: string; readonly files: number; readonly workers: number }
  | { readonly kind: "file"; readonly worker: string; readonly file: TestFileSummary }
  | { readonly kind: "note"; readonly message: string };

export interface TestFileSummary {
  readonly path: string;
  readonly seconds: number;
  /** "missing" means that the worker was given it, and has no result. */
  readonly status: "passed" | "failed" | "missing";
}

export interface TestWorkerSummary {
  /** Also the name of its evidence folder, such as "worker-1". */
  readonly name: string;
  readonly seconds: number;
  readonly files: readonly TestFileSummary[];
}

export interface TestFailure {
  readonly file: string;
  readonly name: string;
  readonly message: string;
  readonly details: string;
  readonly worker: string;
  /** Paths in the run's folder. */
  readonly attachments: readonly string[];
}

/** Anything but a failed test that makes a run red. */
export interface TestProblem {
  readonly kind:
    | "setup-failed"
    | "runner-failed"
    | "missing-report"
    | "ran-twice"
    | "source-changed"
    | "not-run"
    | "missing-shard"
    | "shard-mismatch"
    | "evidence"
    | "report"
    | "clean-up";
  readonly message: string;
  readonly worker?: string;
  /** The test files concerned, or for "source-changed" the files that were changed. */
  readonly paths?: readonly string[];
  /** The end of what the command printed. */
  readonly output?: string;
}

export interface TestCounts {
  readonly files: number;
  readonly tests: number;
  readonly passed: number;
  readonly failed: number;
  readonly skipped: number;
}

export interface TestRunSummary {
  /** Only "passed" is green. "interrupted" means that Coppice itself died, and a later command settled the run. */
  readonly kind: "passed" | "failed" | "cancelled" | "timed-out" | "interrupted";
  readonly id: string;
  /** When it started, in ISO 8601 form. */
  readonly time: string;
  readonly seconds: number;
  readonly workspace: string;
  /** Absent for shards that were merged. */
  readonly checkpoint?: number;
  readonly command: string;
  readonly shard?: Shard;
  readonly counts: TestCounts;
}

export interface TestRunResult extends TestRunSummary {
  /** The run's folder. */
  readonly run: string;
  /** The merged JUnit report. */
  readonly report: string;
  readonly receipt: string;
  /** The folder that holds each worker's evidence, under the worker's name. */
  readonly evidence: string;
  readonly failures: readonly TestFailure[];
  /** In the order in which they arose. */
  readonly problems: readonly TestProblem[];
  readonly workers: readonly TestWorkerSummary[];
  /** How many files of evidence were kept, and what was left, and why. */
  readonly kept: number;
  readonly left: readonly LeftFile[];
}

export interface PlanOptions extends SuiteOptions {
  /** The default is the number of workers that a run would have. */
  readonly shards?: number;
  /** Leaves out what this machine has learned, as a run with `shard` does. */
  readonly sharedOnly?: boolean;
}

export interface PlannedShard {
  /** Longest first. */
  readonly files: readonly string[];
  /** The estimate, with each file's start-up. */
  readonly seconds: number;
}

export interface TestPlan {
  readonly kind: "plan";
  readonly command: string;
  readonly shards: readonly PlannedShard[];
  /** No plan can have a slowest shard that is faster than this. */
  readonly lowerBound: number;
  /** Where the weights came from. A run with `shard` goes by the file alone, since other machines have only that. */
  readonly timings: "file" | "learned" | "none";
  /** The files that were given the default weight. */
  readonly untimed: readonly string[];
}

export interface MergeOptions extends OperationOptions {
  /** An absolute path, where nothing is yet, to export the merged run to. */
  readonly out?: string;
}

/** What a merge would give. */
export interface MergePreview extends Pick<TestRunResult, "counts" | "problems"> {
  readonly kind: "dry-run";
  readonly verdict: TestRunSummary["kind"];
}

export interface TimingsOptions extends Pick<SuiteOptions, "workspace" | "folder" | "timings" | "signal"> {
  readonly dryRun?: boolean;
}

export interface TimingsResult {
  readonly kind: "written" | "unchanged" | "dry-run";
  readonly path: string;
  /** How many files it times now. */
  readonly files: number;
  /** `unmatched` counts the tests for which the report names no file. */
  readonly reports: readonly { path: string; files: number; tests: number; unmatched: number }[];
  /** How far the old file was from what the reports show. */
  readonly stale: {
    readonly added: readonly string[];
    readonly removed: readonly string[];
    readonly changed: readonly string[];
    /** The old weights' total error, as a share of the time measured. */
    readonly error: number;
  };
}

export interface QueueWorkerOptions extends OperationOptions {
  /** A Redis URL. */
  readonly queue: string;
  /** The git remote from which checkpoints are fetched. */
  readonly remote?: string;
  /** How many jobs run at once. The default is 1. */
  readonly workers?: number;
  readonly onEvent?: (event: QueueWorkerEvent) => void;
}

export type QueueWorkerEvent =
  | { readonly kind: "listening"; readonly queue: string }
  | { readonly kind: "job"; readonly run: TestRunSummary }
  | { readonly kind: "note"; readonly message: string };

export interface QueueWorkerResult {
  readonly kind: "stopped";
  readonly jobs: number;
}
