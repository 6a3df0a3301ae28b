import type { TestCounts } from "../public.js";

export interface CaseResult {
  readonly name: string;
  readonly seconds: number;
  readonly status: "passed" | "failed" | "skipped";
  readonly message?: string;
  readonly details?: string;
  /** What it printed, where a JUnit report says so. */
  readonly output?: string;
  /** As the runner names them, and paths in the run's folder once a worker has handed them in. */
  readonly attachments?: readonly string[];
}

/** What became of one test file. */
export interface FileResult {
  readonly file: string;
  readonly seconds: number;
  readonly cases: readonly CaseResult[];
  /** It is no part of the plan: the runner runs it ahead of every batch, as Playwright does a setup project. */
  readonly isSupport?: boolean;
}

/** What a report says about some tests, before it is known which file they are in. */
export interface ReportedGroup {
  /** What the report offers as the file's name, best first. */
  readonly names: readonly string[];
  /** The machine or worker that ran them, if the report says. */
  readonly host: string;
  readonly seconds: number;
  readonly cases: readonly CaseResult[];
}

export function hasFailed({ cases }: Pick<FileResult, "cases">): boolean {
  return cases.some(({ status }) => status === "failed");
}

export function countCases(results: readonly Pick<FileResult, "cases">[]): Omit<TestCounts, "files"> {
  const counts = { tests: 0, passed: 0, failed: 0, skipped: 0 };
  for (const { status } of results.flatMap(({ cases }) => cases)) {
    counts.tests++;
    counts[status]++;
  }
  return counts;
}

export function totalSeconds(items: readonly { readonly seconds: number }[]): number {
  return items.reduce((sum, { seconds }) => sum + seconds, 0);
}
