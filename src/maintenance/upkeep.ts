import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError, explain } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import type { Store } from "../store/store.js";
import { isGcDue, noteGc, readUsage } from "../store/usage.js";
import type { ProjectContext } from "../workspaces/context.js";
import { listAllocated } from "../workspaces/registry.js";
import { siftArchives } from "../workspaces/sift.js";
import { describeSpares, fillSpares } from "../workspaces/spares.js";
import { Staging } from "../workspaces/staging.js";
import { emptyTrash } from "../workspaces/trash.js";
import { collectGarbage, isTesting } from "./gc.js";

/** All the work that nobody waits for, most urgent first. A failure stops no other job, and `doctor` reports it. */
export async function doUpkeep(context: ProjectContext, store: Store): Promise<void> {
  const jobs = {
    "keeping spares": () => describeSpares(context).wanted > 0 && fillSpares(context, store, {}),
    "reading new workspaces": () => warmAll(context),
    "clearing leftovers": () => Staging.sweep(context, store),
    "sifting archives": () => siftArchives(context, {}),
    "emptying the trash": () => emptyTrash(context, new Pace()),
    gc: () => collectWhileDue(context, store),
  };
  const failures = [];
  for (const [title, job] of Object.entries(jobs)) {
    try {
      await job();
    } catch (error) {
      failures.push(`${title}: ${explain(error).message}\n`);
    }
  }
  if (failures.length > 0) writeFileSync(failuresOf(store), failures.join(""));
  else rmSync(failuresOf(store), { force: true });
}

export function failuresOf(store: Store): string {
  return join(store.path, "upkeep-failures");
}

/** With a stat cache, a workspace's first checkpoint and every `list` cost only what has changed. */
async function warmAll(context: ProjectContext): Promise<void> {
  for (const { name } of listAllocated(context.layout).filter(({ path }) => existsSync(path))) {
    try {
      const session = context.session(name);
      if (!session.isWarm) await session.warm({ lockTimeoutMs: 0 });
    } catch (error) {
      // Whoever has it busy is reading it already.
      if (!(error instanceof CoppiceError && ["busy", "not-found"].includes(error.code))) throw error;
    }
    context.dropSession(name);
  }
}

/** Turns go on during a `gc`, and may fill the store again. One that fails is not tried after every checkpoint. */
async function collectWhileDue(context: ProjectContext, store: Store): Promise<void> {
  try {
    while (isGcDue(store, context.config, true) && !(await isTesting(context, store)))
      await collectGarbage(context, {});
  } catch (error) {
    noteGc(store, readUsage(store, context.config).bytes);
    throw error;
  }
}
