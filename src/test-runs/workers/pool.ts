import { statSync } from "node:fs";
import { explain } from "../../core/errors.js";
import type { ProjectContext } from "../../workspaces/context.js";
import { releasePorts } from "../../workspaces/ports.js";
import { discardFolder } from "../../workspaces/trash.js";
import type { TestProblem } from "../public.js";
import { Slot } from "./slots.js";
import { endStrays } from "./strays.js";
import { forgetRecords, Worker } from "./worker.js";

/** The first slot that no run has, and that holds no evidence which is not safe. */
export async function takeFreeSlot(context: ProjectContext): Promise<Slot> {
  for (let number = 1; ; number++) {
    const slot = await Slot.take(context, number);
    if (slot === undefined) continue;
    if (slot.hasJob) await rescue(context, slot).catch(() => {});
    if (!slot.hasJob) return slot;
    slot.release();
  }
}

/** Dismisses the workers that a run which died has left. */
export async function dismissWorkersOf(context: ProjectContext, run: string): Promise<TestProblem[]> {
  const problems = [];
  for (const number of Slot.numbers(context)) {
    const slot = await Slot.take(context, number);
    try {
      const job = slot?.readJob();
      if (slot && job?.run === run) problems.push(...(await dismiss(new Worker(context, slot, job))));
    } finally {
      slot?.release();
    }
  }
  return problems;
}

/**
 * Ends a worker's processes, keeps its evidence, and only then clears it. It never throws, since
 * the other workers must have their turn.
 */
export async function dismiss(worker: Worker): Promise<TestProblem[]> {
  const { worker: name, token, temporaryFolder } = worker.job;
  const problems: TestProblem[] = [];
  const add = (kind: TestProblem["kind"], message: string, paths?: readonly string[]) =>
    problems.push({ kind, worker: name, message, paths });
  const stay = (why: string, paths?: readonly string[]) =>
    add(
      "evidence",
      `Evidence could not be kept: ${why} ${name} stays in ${worker.slot.checkout}, with its TMPDIR in ${temporaryFolder}.`,
      paths,
    );
  try {
    const hadStrays = await endStrays(token);
    const { failures = [], changedSource = [] } =
      ((hadStrays || worker.mayHaveChanged) && (await worker.inspect())) || {};
    if (changedSource.length > 0) add("source-changed", `Tracked files were changed in ${name}.`, changedSource);
    if (failures[0])
      stay(
        failures[0].message,
        failures.map(({ path }) => path),
      );
    else
      await worker.clear().catch((error) => add("clean-up", `${name} could not be cleared: ${explain(error).message}`));
  } catch (error) {
    stay(explain(error).message);
  }
  await worker.close();
  return problems;
}

/** Deletes the workers that no run has used for a while, and gives their folders. */
export async function removeIdleWorkers(
  context: ProjectContext,
  { olderThanMs, dryRun }: { readonly olderThanMs: number; readonly dryRun?: boolean },
): Promise<string[]> {
  const removed = [];
  for (const number of Slot.numbers(context)) {
    const slot = await Slot.take(context, number);
    try {
      if (slot === undefined || slot.hasJob || statSync(slot.folder).mtimeMs > Date.now() - olderThanMs) continue;
      removed.push(slot.folder);
      if (dryRun) continue;
      await discardFolder(context, slot.folder);
      forgetRecords(context, slot);
      releasePorts(await context.requireStore({}), slot.name);
    } finally {
      slot?.release();
    }
  }
  return removed;
}

/** A worker that had to stay gets another try, since there may be room by now. */
async function rescue(context: ProjectContext, slot: Slot): Promise<void> {
  const job = slot.readJob();
  if (job) await dismiss(new Worker(context, slot, job));
}
