import { mkdirSync, renameSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { explain, ifExists } from "../../core/errors.js";
import { RECEIPT } from "../../evidence/manifest.js";
import { sealRun } from "../../evidence/runs.js";
import type { TestRunResult, TestRunSummary } from "../public.js";
import { formatJUnit } from "../reports/junit-writer.js";
import { hasFailed } from "../reports/results.js";
import { describeRun, REPORT, RESULTS, resultsOf, summarize } from "./describe.js";
import { plannedFiles, type RunRecord } from "./record.js";

/** Why a run ended early. */
export type Stop = "bail" | "cancelled" | "timed-out" | "interrupted";

const DRAFT = "draft.tmp";

const WHY_NOT_RUN: Record<Stop, string> = {
  bail: "The run stopped at its first failure",
  cancelled: "The run was cancelled",
  "timed-out": "The run's time was up",
  interrupted: "Coppice itself was ended",
};

/** Gives the verdict, and writes the report, the results and the receipt. Each is tried whatever became of the others. */
export async function conclude(
  folder: string,
  record: RunRecord,
  seconds: number,
  stop?: Stop,
): Promise<TestRunResult> {
  noteUnfinished(record, stop);
  const summary = () => summarize(record, verdictOn(record, stop), seconds);
  const files = {
    [REPORT]: () => formatJUnit(resultsOf(record), record.problems),
    [RESULTS]: () => JSON.stringify(record),
    [RECEIPT]: () => formatReceipt(record, summary()),
  };
  const writeAll = async () => {
    const failures: string[] = [];
    const note = (name: string, error: unknown) =>
      failures.push(`${name} could not be written: ${explain(error).message}`);
    for (const [name, format] of Object.entries(files)) {
      try {
        mkdirSync(folder, { recursive: true });
        // What an earlier attempt wrote says green.
        rmSync(join(folder, name), { force: true });
        writeFileSync(join(folder, DRAFT), format());
        renameSync(join(folder, DRAFT), join(folder, name));
      } catch (error) {
        ifExists(() => unlinkSync(join(folder, DRAFT)));
        note(name, error);
      }
    }
    await sealRun(folder).catch((error) => note("The manifest", error));
    return failures;
  };
  const failures = await writeAll();
  record.problems.push(...failures.map((message) => ({ kind: "report", message }) as const));
  if (failures.length > 0) await writeAll();
  return describeRun(folder, record, summary());
}

/** Every planned file has a result, or is named by a problem. */
function noteUnfinished(record: RunRecord, stop: Stop | undefined): void {
  const named = record.problems.flatMap(({ kind, paths = [] }) => (/^(missing-|not-run)/.test(kind) ? paths : []));
  const accounted = new Set([...resultsOf(record).flatMap(({ file, isSupport }) => (isSupport ? [] : file)), ...named]);
  const started = record.workers.flatMap((worker) => worker.started);
  const paths = [...new Set([...started, ...plannedFiles(record)])].filter((file) => !accounted.has(file));
  if (paths.length === 0 && (stop === undefined || stop === "bail")) return;
  const why = stop ? WHY_NOT_RUN[stop] : "The run ended";
  record.problems.push({
    kind: "not-run",
    message: paths.length > 0 ? `${why} before these files had finished.` : `${why}.`,
    paths,
  });
}

function verdictOn(record: RunRecord, stop: Stop | undefined): TestRunSummary["kind"] {
  if (stop !== undefined && stop !== "bail") return stop;
  return record.problems.length > 0 || resultsOf(record).some(hasFailed) ? "failed" : "passed";
}

function formatReceipt({ header }: RunRecord, { kind, ...summary }: TestRunSummary): string {
  return `${JSON.stringify({ ...header.source, result: kind, ...summary }, null, 2)}\n`;
}
