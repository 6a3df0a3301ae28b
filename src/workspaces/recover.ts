import { existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { startAfresh } from "../checkpoints/ledger-access.js";
import { refPrefix } from "../checkpoints/records.js";
import { CoppiceError } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { toBytePath } from "../core/paths.js";
import { type GitLocation, gitAt, locateCheckout } from "../git/location.js";
import { usesReftable } from "../git/register-worktree.js";
import type { WaitOptions } from "../store/lock.js";
import { carryOutMoves, type Move } from "../store/moves.js";
import type { Store } from "../store/store.js";
import { archiveOf, findRemovals, type Removal, withArchive } from "./archive.js";
import { writeBranchSettings } from "./branch-settings.js";
import { copyDependencies } from "./carry.js";
import { bringIntoProject } from "./checkout.js";
import type { ProjectContext } from "./context.js";
import { fillIn } from "./fill-in.js";
import { isOccupied, requireNotNested } from "./plan.js";
import { leasePorts } from "./ports.js";
import { findUnreadable, isDamage } from "./read-back.js";
import { type BranchPlan, type Comeback, describeComeback, planBranch, rebuildMissing } from "./rebuild.js";
import { isMissing, linksOf, markAllocated, type WorkspaceEntry } from "./registry.js";
import { markSetupPending, runPendingSetup, type ScriptOptions, type ScriptResult } from "./scripts.js";
import { readLastSnapshot, sift } from "./sift.js";
import { repointSubmodules } from "./submodules.js";

export interface RecoverOptions extends ScriptOptions {
  readonly dryRun?: boolean;
  /** False leaves out the setup command of `coppice.toml`. */
  readonly setup?: boolean;
}

export interface RecoverResult extends Partial<Comeback> {
  readonly kind: "recovered" | "dry-run";
  readonly name: string;
  readonly path: string;
  readonly port?: number;
  readonly setup?: ScriptResult;
}

/** Brings back a removed workspace, or the last checkpoint of one whose folder was deleted. */
export async function recoverWorkspace(
  context: ProjectContext,
  given: string,
  waiting: RecoverOptions,
): Promise<RecoverResult> {
  const options = context.waiting(waiting);
  await context.settle(options);
  const { entry, removal } = findRecoverable(context, given);
  const { name, path } = entry;
  if (options.dryRun) return { kind: "dry-run", name, path, checkpoint: removal?.checkpoint };

  const store = await context.requireStore(options);
  const comeback = await context.withName(name, options, () => {
    const { entry, removal } = findRecoverable(context, given);
    if (removal === undefined) return rebuildMissing(context, store, entry, options, { withDependencies: true });
    return unpack(context, store, removal, options);
  });
  const port = await leasePorts(store, name);
  const setup = options.setup === false ? undefined : await runPendingSetup(context, store, entry, options);
  return { kind: "recovered", name, path, ...comeback, port, setup };
}

function findRecoverable(context: ProjectContext, given: string): { entry: WorkspaceEntry; removal?: Removal } {
  const [removal] = findRemovals(context.layout, given);
  const name = removal?.entry.name ?? given;
  const present = context.findWorkspace(name) ?? context.vanished().find((entry) => entry.name === name);
  if (present && name === given && isMissing(present)) return { entry: present };
  if (present && !context.findWorkspace(name)) throw context.noSuchWorkspace(name);
  if (present) {
    throw new CoppiceError("refused", `Workspace "${name}" exists${removal ? " again" : ""}, in ${present.path}.`, {
      hint: removal
        ? `Remove it first and then recover ${name}@${removal.checkpoint}, or fork: coppice new OTHER --from ${name}@${removal.checkpoint}`
        : "To go back to one of its checkpoints, use `coppice restore`.",
    });
  }
  if (removal === undefined)
    throw new CoppiceError("not-found", `There is no removed workspace "${given}".`, {
      hint: "`coppice list --removed` names them.",
    });
  const { files } = archiveOf(context.layout, removal);
  if (!existsSync(files))
    throw new CoppiceError("not-found", `The archive of "${name}" has lost its folder, ${files}.`, {
      hint: `Put that back, or fork its checkpoint: coppice new OTHER --from ${name}@${removal.checkpoint}`,
    });
  requireNotNested(context, name);
  const taken = [removal.entry.path, removal.entry.registration].find((path) => path && isOccupied(path));
  if (taken)
    throw new CoppiceError("refused", `${taken} is in the way of "${name}".`, {
      hint: "Move it away, then try again.",
    });
  return { entry: removal.entry, removal };
}

/** The folder is made whole where it lies, and then renamed back. */
async function unpack(
  context: ProjectContext,
  store: Store,
  removal: Removal,
  options: WaitOptions,
): Promise<Comeback> {
  const { layout } = context;
  const { entry, head } = removal;
  const archive = archiveOf(layout, removal);
  const comeback = await withArchive(archive, options, async () => {
    const checkpoint = (await refill(context, store, removal, options)) ? removal.checkpoint : undefined;
    const places = { source: context.source, destination: archive.files, finalPath: entry.path };
    const dependencies = (await copyDependencies(context, { ...places, pace: new Pace(options) })).state;
    const { isAttached, moves } = await planRegistration(context, removal);
    const rest: Move[] = [
      markSetupPending(store, entry.name, context.config.setup ? dependencies : undefined),
      ...moves,
      ...linksOf(layout, entry, entry.registration),
      ...markAllocated(layout, entry.name, removal.isOwnPlace ? entry.type : undefined),
      ...[archive.record, archive.sifting].map((path): Move => ({ kind: "write", path })),
    ];
    await context.withLedger(entry.name, options, (held) => startAfresh(held, removal.lineage, checkpoint));
    const folder = { from: archive.files, to: entry.path };
    await carryOutMoves(store, { operation: "recover", workspace: entry.name, folder, rest }, options);
    const location = locateCheckout(entry.path) as GitLocation;
    if (!isAttached && usesReftable(location))
      await gitAt(location).run(["update-ref", "--no-deref", "HEAD", `${head.commit}`]);
    // The project may have been moved since.
    if (entry.registration) await repointSubmodules(location);
    const where = describeComeback(head, isAttached);
    if (where.branch && removal.branchSettings?.length && moves.some(({ kind }) => kind === "branch"))
      await writeBranchSettings(context.repository, where.branch, removal.branchSettings);
    return { checkpoint, dependencies, ...where };
  });
  rmSync(archive.folder, { recursive: true, force: true });
  return comeback;
}

/** Answers whether the checkpoint could be read. An archive that has not been sifted is whole without it. */
async function refill(context: ProjectContext, store: Store, removal: Removal, options: WaitOptions): Promise<boolean> {
  const { entry, checkpoint } = removal;
  const archive = archiveOf(context.layout, removal);
  const wasSifted = existsSync(archive.sifted);
  if (wasSifted) renameSync(archive.sifted, archive.sifting);
  const isWhole = !existsSync(archive.sifting);
  const ref = refPrefix(entry.name) + checkpoint;
  const snapshot = await readLastSnapshot(context, removal, options);
  if (snapshot === undefined) {
    if (isWhole) return false;
    throw new CoppiceError("damaged", `The store has lost ${entry.name}@${checkpoint}.`, {
      hint: `The files that no checkpoint covered are still in ${archive.files}.`,
    });
  }
  try {
    if (!wasSifted) await sift(context, archive, snapshot, "caches", options);
    const root = toBytePath(archive.files);
    await context.withObjects(options, ({ objects, pace }) => fillIn(root, snapshot.files, objects, pace));
    if (entry.registration === undefined) return true;
    const commits = await store.git.lines(["rev-parse", `${ref}^@`]);
    await bringIntoProject(context, { commits, others: snapshot.git ? [snapshot.git.index] : [] }, undefined, options);
    return true;
  } catch (error) {
    if (isWhole && isDamage(error) && (await findUnreadable(store, [ref])).length > 0) return false;
    throw error;
  }
}

/** What gives a worktree its own git folder back, and its branch if that can be had. A clone has kept both. */
async function planRegistration(context: ProjectContext, removal: Removal): Promise<BranchPlan> {
  const { registration } = removal.entry;
  if (registration === undefined) return { isAttached: true, moves: [] };
  const { isAttached, moves } = await planBranch(context.repository, removal.head);
  const rename: Move = { kind: "rename", from: archiveOf(context.layout, removal).git, to: registration };
  const detach: Move = { kind: "write", path: join(registration, "HEAD"), content: `${removal.head.commit}\n` };
  return { isAttached, moves: [rename, ...(isAttached || usesReftable(context.repository) ? moves : [detach])] };
}
