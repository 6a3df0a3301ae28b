import { existsSync } from "node:fs";
import { join } from "node:path";
import { RECEIPT } from "../evidence/manifest.js";
import { sealRun } from "../evidence/runs.js";
import type { Store } from "../store/store.js";
import type { ProjectContext } from "../workspaces/context.js";
import type { TestRunResult } from "./public.js";
import { conclude } from "./records/conclude.js";
import { REPORT, RESULTS } from "./records/describe.js";
import { Journal } from "./records/journal.js";
import { dismissWorkersOf } from "./workers/pool.js";

/** If the run's process has died: ends its tests, keeps their evidence, and writes a red report. */
export async function settleRun(context: ProjectContext, store: Store, id: string): Promise<TestRunResult | undefined> {
  const journal = await Journal.takeOver(store, id);
  if (journal === undefined) return undefined;
  const { folder, record } = journal;
  try {
    if ([REPORT, RESULTS, RECEIPT].every((name) => existsSync(join(folder, name))))
      return await sealRun(folder).then(() => undefined);
    const seconds = Math.max(0, journal.lastWritten - Date.parse(record.header.time)) / 1000;
    record.problems.push(...(await dismissWorkersOf(context, folder)));
    return await conclude(folder, record, seconds, "interrupted");
  } finally {
    journal.close();
  }
}
