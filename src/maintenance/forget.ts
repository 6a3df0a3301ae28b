import { existsSync, rmSync } from "node:fs";
import { recordsFolder } from "../checkpoints/ledger-access.js";
import { noSuchCheckpoint, parseCheckpointId, refPrefix } from "../checkpoints/records.js";
import type { WorkspaceState } from "../checkpoints/state.js";
import { CoppiceError } from "../core/errors.js";
import type { WaitOptions } from "../store/lock.js";
import type { Store } from "../store/store.js";
import { archiveOf, findRemovals, type Removal, withArchive } from "../workspaces/archive.js";
import type { ProjectContext } from "../workspaces/context.js";
import { releasePorts } from "../workspaces/ports.js";
import { markAllocated } from "../workspaces/registry.js";
import { discardFolder } from "../workspaces/trash.js";

/** What the user has asked to lose for good. */
export interface Forgetting {
  readonly refs: readonly string[];
  readonly removals: readonly Removal[];
  /** Names of which nothing is to remain. */
  readonly workspaces: readonly string[];
}

/** Each of `names` is a removed workspace, or one checkpoint as `name@id`. */
export function planForgetting(
  context: ProjectContext,
  names: readonly string[],
  refs: readonly string[],
  states: ReadonlyMap<string, WorkspaceState>,
): Forgetting {
  const plans = names.map((given): Forgetting => {
    const removals = findRemovals(context.layout, given);
    if (given.includes("@")) {
      const name = parseCheckpointId(given, given);
      const ref = refPrefix(name.workspace) + name.id;
      const { lastId, turns = [] } = states.get(name.workspace) ?? {};
      if (!refs.includes(ref)) throw noSuchCheckpoint(name);
      if (name.id !== lastId && !turns.some(({ start }) => start === name.id))
        return { refs: [ref], removals, workspaces: [] };
      throw new CoppiceError("refused", `${given} is that workspace's newest checkpoint, or starts a running turn.`, {
        hint: "Take another checkpoint first, or forget the whole workspace once it is removed.",
      });
    }
    const present = context.findWorkspace(given);
    if (present && (present.type !== "clone" || existsSync(present.path)))
      throw new CoppiceError("refused", `Workspace "${given}" exists.`, {
        hint: "Remove it first, or name one checkpoint as NAME@ID.",
      });
    if (!states.has(given) && removals.length === 0)
      throw new CoppiceError("not-found", `There is no removed workspace "${given}".`, {
        hint: "`coppice list --removed` names them.",
      });
    return { refs: refs.filter((ref) => ref.startsWith(refPrefix(given))), removals, workspaces: [given] };
  });
  return {
    refs: plans.flatMap((plan) => plan.refs),
    removals: plans.flatMap((plan) => plan.removals),
    workspaces: plans.flatMap((plan) => plan.workspaces),
  };
}

/** The folder with the record goes first, so that a crash leaves no archive that claims to be whole. */
export async function forgetArchives(
  context: ProjectContext,
  { removals }: Forgetting,
  options: WaitOptions,
): Promise<void> {
  for (const archive of removals.map((removal) => archiveOf(context.layout, removal))) {
    await withArchive(archive, options, async () => {
      for (const folder of [archive.folder, archive.files]) await discardFolder(context, folder);
    });
  }
}

export function forgetRecords({ layout }: ProjectContext, store: Store, workspace: string): void {
  for (const move of markAllocated(layout, workspace, undefined))
    if (move.kind === "write") rmSync(move.path, { force: true });
  releasePorts(store, workspace);
  rmSync(recordsFolder(store, workspace), { recursive: true, force: true });
}
