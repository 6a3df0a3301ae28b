import { existsSync, rmSync } from "node:fs";
import { startAfresh } from "../checkpoints/ledger-access.js";
import { readPublished, refPrefix } from "../checkpoints/records.js";
import { CoppiceError } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { toBytePath } from "../core/paths.js";
import { shortBranch } from "../git/head.js";
import { type GitLocation, gitAt, locateCheckout } from "../git/location.js";
import type { WaitOptions } from "../store/lock.js";
import { carryOutMoves, type Move } from "../store/moves.js";
import type { Store } from "../store/store.js";
import { archiveOf, findRemovals, type Removal, withArchive } from "./archive.js";
import { copyDependencies, type DependencyState } from "./carry.js";
import { bringIntoProject } from "./checkout.js";
import type { ProjectContext } from "./context.js";
import { fillIn } from "./fill-in.js";
import { isOccupied, requireNotNested } from "./plan.js";
import { leasePorts } from "./ports.js";
import { type Comeback, planBranch, rebuildMissing } from "./rebuild.js";
import { isMissing, linksOf, markAllocated, type WorkspaceEntry } from "./registry.js";
import { markSetupPending, runPendingSetup, type ScriptOptions, type ScriptResult } from "./scripts.js";
import { sift } from "./sift.js";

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
    const { removal } = findRecoverable(context, given);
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
  const { entry, checkpoint, head } = removal;
  const archive = archiveOf(context.layout, removal);
  const name = { workspace: entry.name, id: checkpoint };
  const comeback = await withArchive(archive, options, async () => {
    const { snapshot } = await readPublished(await context.publish(name, options), name);
    if (!existsSync(archive.sifted)) await sift(context, removal, "caches", options);
    rmSync(archive.sifted, { force: true });
    await context.withObjects(options, ({ objects, pace }) =>
      fillIn(toBytePath(archive.files), snapshot.files, objects, pace),
    );
    const request = {
      source: context.source,
      destination: archive.files,
      finalPath: entry.path,
      pace: new Pace(options),
    };
    const dependencies: DependencyState = (await copyDependencies(context, request)).state;

    const rest: Move[] = [markSetupPending(store, entry.name, context.config.setup ? dependencies : undefined)];
    let isAttached = true;
    if (entry.registration) {
      const commits = await store.git.lines(["rev-parse", `${refPrefix(entry.name)}${checkpoint}^@`]);
      await bringIntoProject(
        context,
        { commits, others: snapshot.git ? [snapshot.git.index] : [] },
        undefined,
        options,
      );
      const branch = await planBranch(context.repository, head);
      isAttached = branch.isAttached;
      rest.push({ kind: "rename", from: archive.git, to: entry.registration }, ...branch.moves);
    }
    rest.push(...linksOf(context.layout, entry, entry.registration));
    rest.push(...markAllocated(context.layout, entry.name, removal.isOwnPlace ? entry.type : undefined), {
      kind: "write",
      path: archive.record,
    });
    await context.withLedger(entry.name, options, (held) => startAfresh(held, removal.lineage, checkpoint));
    await carryOutMoves(
      store,
      { operation: "recover", workspace: entry.name, folder: { from: archive.files, to: entry.path }, rest },
      options,
    );
    if (!isAttached && head.branch && head.commit)
      await gitAt(locateCheckout(entry.path) as GitLocation).run(["update-ref", "--no-deref", "HEAD", head.commit]);
    const branch = head.branch === undefined ? null : shortBranch(head.branch);
    return {
      checkpoint,
      dependencies,
      ...(isAttached ? { branch } : { branch: null, leftBranch: branch ?? undefined }),
    };
  });
  rmSync(archive.folder, { recursive: true, force: true });
  return comeback;
}
