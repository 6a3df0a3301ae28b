import { existsSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { withLedger } from "../checkpoints/ledger-access.js";
import { withStore } from "../checkpoints/session.js";
import { type WorkspaceState, withNotice } from "../checkpoints/state.js";
import { DAY_MS, MIB } from "../core/config.js";
import { CoppiceError } from "../core/errors.js";
import { type OperationOptions, Pace } from "../core/pace.js";
import { toBytePath } from "../core/paths.js";
import { pruneEvidence } from "../evidence/retention.js";
import { deleteTree, measureTree } from "../files/tree.js";
import { type WaitOptions, withLock } from "../store/lock.js";
import type { Store } from "../store/store.js";
import { noteGc, readUsage } from "../store/usage.js";
import { listJournals } from "../test-runs/records/journals.js";
import { removeIdleWorkers } from "../test-runs/workers/pool.js";
import { archiveOf, clearEmptyArchives, listRemovals } from "../workspaces/archive.js";
import type { ProjectContext } from "../workspaces/context.js";
import { mirrorOf } from "../workspaces/mirror.js";
import { siftArchives } from "../workspaces/sift.js";
import { Staging } from "../workspaces/staging.js";
import { discardFolder, emptyTrash } from "../workspaces/trash.js";
import { type Forgetting, forgetArchives, forgetRecords, planForgetting } from "./forget.js";
import { listRefs, nameOfRef, publishAll, readAll } from "./inventory.js";
import { NextObjects } from "./next-objects.js";
import { type DropReason, planThinning } from "./thinning.js";

export interface GcOptions extends OperationOptions {
  readonly dryRun?: boolean;
  /** Removed workspaces, or single checkpoints as `name@id`, to delete for good. */
  readonly forget?: readonly string[];
}

export interface Dropped {
  readonly workspace: string;
  readonly reason: DropReason;
  readonly ids: readonly number[];
}

export interface GcResult {
  /** "over-budget" means that what is left may not be dropped, and "partial" that a test run kept it from packing or dropping. */
  readonly kind: "collected" | "over-budget" | "partial" | "dry-run";
  readonly dropped: readonly Dropped[];
  /** What checkpoints take beyond the project's own objects, in bytes. */
  readonly before: number;
  readonly after: number;
  readonly budget: number;
  /** The files of removed workspaces that no checkpoint covers. Only `forget` deletes them. */
  readonly archives: { readonly count: number; readonly bytes: number };
  /** Test runs whose evidence had expired. */
  readonly expiredRuns: readonly string[];
}

/** Packs the store, clears leftovers, and thins old checkpoints. Other commands go on meanwhile. */
export async function collectGarbage(context: ProjectContext, given: GcOptions): Promise<GcResult> {
  const { config } = context;
  const options = context.waiting(given);
  const found = context.findStore();
  if (found === undefined) {
    planForgetting(context, options.forget ?? [], [], new Map());
    const nothing = { dropped: [], before: 0, after: 0, archives: { count: 0, bytes: 0 }, expiredRuns: [] };
    return { kind: options.dryRun ? "dry-run" : "collected", ...nothing, budget: config.store.budgetMib * MIB };
  }
  return withLock(join(found.path, "gc.lock"), "The store", { ...options, lockTimeoutMs: Infinity }, async () => {
    const pace = new Pace(options);
    const store = await context.requireStore(options);
    if (!options.dryRun) await clearLeftovers(context, store, options);
    const states = await withStore(context, options, () => publishAll(store, options));
    const before = readUsage(store, config).bytes;
    const isHeldUp = !options.dryRun && (await isTesting(context, store));
    if (isHeldUp && options.forget?.length)
      throw new CoppiceError("busy", "Nothing can be forgotten while a test run reads the store.", {
        hint: "Let it end, then try again.",
      });
    const dropped = isHeldUp ? [] : await dropAndPack(context, store, states, options);
    const expired = await pruneEvidence(store, config.evidence.keepDays, options);
    if (!options.dryRun) await emptyTrash(context, pace);
    if (!options.dryRun && !isHeldUp) noteGc(store, dropped.length > 0 ? 0 : before);
    const { bytes: after, budget } = readUsage(store, config);
    return {
      kind: options.dryRun ? "dry-run" : isHeldUp ? "partial" : after > budget ? "over-budget" : "collected",
      dropped,
      before,
      after,
      budget,
      archives: await measureArchives(context, pace),
      expiredRuns: expired.map(({ run }) => run),
    };
  });
}

/** A test run's workers read the store's objects, which therefore cannot be replaced until it ends. */
export async function isTesting(context: ProjectContext, store: Store): Promise<boolean> {
  for (const id of listJournals(store)) await (await import("../test-runs/settle.js")).settleRun(context, store, id);
  return listJournals(store).length > 0;
}

async function clearLeftovers(context: ProjectContext, store: Store, options: WaitOptions): Promise<void> {
  const idleMs = context.config.store.keepDays * DAY_MS;
  await context.settle(options);
  await Staging.sweep(context, store);
  await store.exclusively(options, async () => clearEmptyArchives(context.layout));
  await siftArchives(context, options);
  await removeIdleWorkers(context, { olderThanMs: Math.min(idleMs, context.config.evidence.keepDays * DAY_MS) });
  const mirrorUsedAt = statSync(join(mirrorOf(store), "config"), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
  if (mirrorUsedAt < Date.now() - idleMs) await discardFolder(context, mirrorOf(store));
}

async function dropAndPack(
  context: ProjectContext,
  store: Store,
  states: ReadonlyMap<string, WorkspaceState>,
  options: GcOptions & WaitOptions,
): Promise<Dropped[]> {
  const pace = new Pace(options);
  if (!options.dryRun) await packRefs(store, options);
  const refs = await listRefs(store);
  const forgetting = planForgetting(context, options.forget ?? [], refs, states);
  const next = new NextObjects(store, pace);
  try {
    await next.adopt(context.layout.opened && context.repository);
    const drops = new Map<string, DropReason>(forgetting.refs.map((ref) => [ref, "forgotten"]));
    const checkpoints = await readAll(
      store,
      refs.filter((ref) => !drops.has(ref)),
    );
    const thinned = await planThinning({
      store,
      config: context.config,
      checkpoints,
      states,
      shared: next.folder,
      pace,
    });
    for (const [{ ref }, reason] of thinned) drops.set(ref, reason);
    if (options.dryRun) return group(drops);

    await forgetArchives(context, forgetting, options);
    const commits = new Map(checkpoints.map(({ ref, commit }) => [ref, commit]));
    await next.keep(refs.filter((ref) => !drops.has(ref)).map((ref) => commits.get(ref) ?? ref));
    await store.replacingObjects(options, () =>
      finish(context, store, next, { drops, forgetting, known: new Set(refs) }),
    );
    return group(drops);
  } finally {
    pace.ignoreCancellation();
    await next.dispose();
  }
}

/** It comes first, since all else reads the refs, and nobody need wait for it. A lock that a crash left stops it once. */
function packRefs(store: Store, options: WaitOptions): Promise<unknown> {
  return withLock(join(store.path, "compact.lock"), "The store", options, ({ fd: lock }) =>
    store.git.with({ lock }).run(["pack-refs", "--all"], { accept: "any" }),
  );
}

/** While nothing else runs: takes in what has come since the plan, and lets the rest go. */
async function finish(
  context: ProjectContext,
  store: Store,
  next: NextObjects,
  plan: { drops: Map<string, DropReason>; forgetting: Forgetting; known: ReadonlySet<string> },
): Promise<void> {
  const { drops, forgetting, known } = plan;
  const states = await publishAll(store, {});
  const forgotten = forgetting.workspaces.filter((name) => !existsSync(context.findWorkspace(name)?.path ?? ""));
  for (const name of forgotten) states.delete(name);
  const newRefs = (await listRefs(store)).filter((ref) => !known.has(ref));
  await next.keep([...newRefs, ...[...states].flatMap(([name, state]) => next.namedBy(name, state))]);

  // The notices come before the loss, so that a crash can hide none.
  for (const { workspace, ids } of group(drops).filter(({ reason }) => reason === "budget")) {
    const message = `To keep the store within its budget, ${ids.length} checkpoints from ${ids[0]} to ${ids.at(-1)} were dropped.`;
    await withLedger(store, workspace, {}, ({ ledger }) =>
      ledger.commit(withNotice(ledger.state, { kind: "dropped", message })),
    );
  }
  // No git is at work here, so a lock can only be left over.
  for (const path of ["packed-refs.lock", "packed-refs.new", ...[...drops.keys()].map((ref) => `${ref}.lock`)])
    rmSync(join(store.path, path), { force: true });
  for (const name of forgotten) forgetRecords(context, store, name);
  await store.git.run(["update-ref", "--no-deref", "--stdin"], {
    input: [...drops.keys()].map((ref) => `delete ${ref}\n`).join(""),
  });
  await next.swapIn();
  await deleteTree(toBytePath(store.scratchFolder), new Pace());
}

function group(drops: ReadonlyMap<string, DropReason>): Dropped[] {
  const groups = new Map<string, Dropped & { ids: number[] }>();
  for (const [ref, reason] of drops) {
    const { workspace, id } = nameOfRef(ref);
    const key = `${workspace} ${reason}`;
    if (!groups.get(key)?.ids.push(id)) groups.set(key, { workspace, reason, ids: [id] });
  }
  const ofUsers = [...groups.values()].filter(({ workspace }) => !workspace.startsWith("."));
  return ofUsers.map((dropped) => ({ ...dropped, ids: dropped.ids.sort((a, b) => a - b) }));
}

async function measureArchives({ layout }: ProjectContext, pace: Pace): Promise<GcResult["archives"]> {
  const archives = listRemovals(layout).map((removal) => archiveOf(layout, removal));
  let bytes = 0;
  for (const folder of archives.flatMap(({ files, git }) => [files, git]))
    bytes += await measureTree(toBytePath(folder), pace);
  return { count: archives.length, bytes };
}
