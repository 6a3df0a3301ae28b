import type { Source } from "../../evidence/receipt.js";
import type { Shard, TestProblem, TestRunSummary } from "../public.js";
import type { FileResult } from "../reports/results.js";

/** What is known of a run before it has a result. */
export interface RunHeader extends Pick<TestRunSummary, "id" | "time" | "workspace" | "checkpoint"> {
  readonly source: Source;
  readonly folder: string;
  readonly shard?: Shard;
}

export interface WorkerRecord {
  readonly name: string;
  seconds: number;
  /** The files that it was given. */
  readonly started: string[];
  readonly results: FileResult[];
}

/** A run's whole story, as `results.json` holds it. */
export interface RunRecord {
  readonly header: RunHeader;
  command: string;
  /** The files of every shard. A run that is no shard has one. */
  shards: readonly (readonly string[])[];
  readonly workers: WorkerRecord[];
  readonly problems: TestProblem[];
}

/** One step of that story. */
export type Entry =
  | { readonly kind: "plan"; readonly command: string; readonly shards: RunRecord["shards"] }
  | { readonly kind: "batch"; readonly worker: string; readonly files: readonly string[] }
  | { readonly kind: "result"; readonly worker: string; readonly result: FileResult }
  | { readonly kind: "time"; readonly worker: string; readonly seconds: number }
  | { readonly kind: "problem"; readonly problem: TestProblem };

export function newRecord(header: RunHeader): RunRecord {
  return { header, command: "", shards: [], workers: [], problems: [] };
}

export function applyEntry(record: RunRecord, entry: Entry): void {
  if (entry.kind === "plan") Object.assign(record, { command: entry.command, shards: entry.shards });
  else if (entry.kind === "problem") record.problems.push(entry.problem);
  else if (entry.kind === "batch") workerIn(record, entry.worker).started.push(...entry.files);
  else if (entry.kind === "result") workerIn(record, entry.worker).results.push(entry.result);
  else workerIn(record, entry.worker).seconds += entry.seconds;
}

export function plannedFiles({ header, shards }: RunRecord): readonly string[] {
  return header.shard ? (shards[header.shard.index - 1] ?? []) : shards.flat();
}

export function workerName(number: number): string {
  return `worker-${number}`;
}

function workerIn({ workers }: RunRecord, name: string): WorkerRecord {
  const worker = workers.find((known) => known.name === name) ?? { name, seconds: 0, started: [], results: [] };
  if (!workers.includes(worker)) workers.push(worker);
  return worker;
}
