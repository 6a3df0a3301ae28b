import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError, ifExists } from "../../core/errors.js";
import { RECEIPT } from "../../evidence/manifest.js";
import { findRun, listRunIds, runsFolder } from "../../evidence/runs.js";
import type { Store } from "../../store/store.js";
import type { TestRunResult, TestRunSummary } from "../public.js";
import { describeRun, RESULTS } from "./describe.js";

/** The runs that have ended, newest first. */
export function listRuns(store: Store | undefined): TestRunSummary[] {
  return store ? listRunIds(store).flatMap((id) => readSummary(join(runsFolder(store), id)) ?? []) : [];
}

export function showRun(store: Store | undefined, name: string): TestRunResult {
  const { id, folder } = findRun(store, name === "latest" ? (listRuns(store)[0]?.id ?? name) : name);
  const [summary, record] = [readSummary(folder), readJson(join(folder, RESULTS))];
  if (summary && record) return describeRun(folder, record, summary);
  throw new CoppiceError("not-found", `Run ${id} has no results.`, { hint: "It may still be going on." });
}

function readSummary(folder: string): TestRunSummary | undefined {
  const { result, id, time, seconds, workspace, checkpoint, command, shard, counts } =
    readJson(join(folder, RECEIPT)) ?? {};
  return counts && { kind: result, id, time, seconds, workspace, checkpoint, command, shard, counts };
}

/** Each is replaced whole, so one that is not JSON is not Coppice's. */
function readJson(file: string) {
  try {
    return ifExists(() => JSON.parse(readFileSync(file, "utf8")));
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}
