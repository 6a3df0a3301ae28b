import { RECEIPT } from "../evidence/manifest.js";
import type { Store } from "../store/store.js";
import type { ProjectContext } from "../workspaces/context.js";
import type { TestRunResult } from "./public.js";
import { conclude } from "./records/conclude.js";
import { manifestIfReadable } from "./records/describe.js";
import { Journal } from "./records/journal.js";
import { dismissWorkersOf } from "./workers/pool.js";

/** If the run's process has died: ends its tests, keeps their evidence, and writes a red report. */
export async function settleRun(context: ProjectContext, store: Store, id: string): Promise<TestRunResult | undefined> {
  const journal = await Journal.takeOver(store, id);
  if (journal === undefined) return undefined;
  const { folder, record } = journal;
  try {
    // The manifest names the receipt only once all of the run's files are on disk.
    if (manifestIfReadable(folder).files.some(({ path }) => path === RECEIPT)) return undefined;
    const seconds = Math.max(0, journal.lastWritten - Date.parse(record.header.time)) / 1000;
    record.problems.push(...(await dismissWorkersOf(context, folder)));
    return await conclude(folder, record, seconds, "interrupted");
  } finally {
    journal.close();
  }
}
