import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { byBytes } from "../../core/paths.js";
import { type Manifest, RECEIPT, readManifest } from "../../evidence/manifest.js";
import { roundSeconds } from "../planning/timings-file.js";
import type { TestFailure, TestFileSummary, TestRunResult, TestRunSummary, TestWorkerSummary } from "../public.js";
import { countCases, type FileResult, hasFailed } from "../reports/results.js";
import { plannedFiles, type RunRecord, type WorkerRecord } from "./record.js";

export const REPORT = "report.xml";
export const RESULTS = "results.json";

type WorkerResult = FileResult & { readonly worker: string };

/** In order of path. Of what the runner repeats with every batch, one result counts: a failed one, if there is any. */
export function resultsOf({ workers }: RunRecord): WorkerResult[] {
  const all = workers.flatMap(({ name, results }) => results.map((result) => ({ ...result, worker: name })));
  const support = new Map<string, WorkerResult>();
  for (const result of all.filter(({ isSupport }) => isSupport)) {
    const key = JSON.stringify([result.file, result.cases.map(({ name }) => name)]);
    if (!support.has(key) || hasFailed(result)) support.set(key, result);
  }
  return [...support.values(), ...all.filter(({ isSupport }) => !isSupport)].sort((a, b) => byBytes(a.file, b.file));
}

export function summarize(record: RunRecord, kind: TestRunSummary["kind"], seconds: number): TestRunSummary {
  const { id, time, workspace, checkpoint, shard } = record.header;
  const counts = { files: plannedFiles(record).length, ...countCases(resultsOf(record)) };
  return {
    kind,
    id,
    time,
    seconds: roundSeconds(seconds),
    workspace,
    checkpoint,
    command: record.command,
    shard,
    counts,
  };
}

export function describeRun(folder: string, record: RunRecord, summary: TestRunSummary): TestRunResult {
  const { files, left } = manifestIfReadable(folder);
  const kept = new Set(files.flatMap(({ path, worker }) => (worker ? path : [])));
  return {
    ...summary,
    ...pathsOfRun(folder),
    failures: resultsOf(record).flatMap((result) => failuresIn(result, kept)),
    problems: record.problems,
    workers: record.workers.map(describeWorker).sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })),
    kept: kept.size,
    left,
  };
}

export function pathsOfRun(folder: string): Pick<TestRunResult, "run" | "report" | "receipt" | "evidence"> {
  return { run: folder, report: join(folder, REPORT), receipt: join(folder, RECEIPT), evidence: folder };
}

/** A file has several results where several of a runner's projects have it. */
export function describeFile(path: string, results: readonly FileResult[]): TestFileSummary {
  const status = results.length === 0 ? "missing" : results.some(hasFailed) ? "failed" : "passed";
  return { path, seconds: roundSeconds(results.reduce((sum, { seconds }) => sum + seconds, 0)), status };
}

export function describeWorker({ name, seconds, started, results }: WorkerRecord): TestWorkerSummary {
  const byFile = new Map(started.map((file) => [file, [] as FileResult[]]));
  for (const result of results) if (!result.isSupport) byFile.get(result.file)?.push(result);
  return { name, seconds: roundSeconds(seconds), files: [...byFile].map(([file, found]) => describeFile(file, found)) };
}

function failuresIn({ file, worker, cases }: WorkerResult, kept: ReadonlySet<string>): TestFailure[] {
  return cases
    .filter(({ status }) => status === "failed")
    .map(({ name, message, details = "", attachments = [] }) => ({
      file,
      name,
      message: stripVTControlCharacters(message || details)
        .trim()
        .replace(/\r?\n.*/s, ""),
      details: stripVTControlCharacters(details),
      worker,
      attachments: attachments.filter((path) => kept.has(path)),
    }));
}

/** A damaged manifest has been reported as a problem, and must not hide the tests' results. */
export function manifestIfReadable(folder: string): Manifest {
  try {
    return readManifest(folder);
  } catch {
    return { files: [], left: [] };
  }
}
