import { CoppiceError } from "../../core/errors.js";
import { Selection } from "../../core/selection.js";
import { sameHead } from "../../git/head.js";
import { readEntryList } from "../entry-list.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import { type CheckpointName, readCheckpoint } from "../records.js";
import type { Operation } from "../state.js";
import { type Applied, apply, withPresent } from "./apply.js";
import { planSteps } from "./steps.js";
import { type Wishes, wishesToRestore } from "./wishes.js";

export interface UndoSettings {
  /** Allows moving HEAD in `root`, and moving a branch back past pushed commits. */
  readonly head?: boolean;
  /** Reports what would change, and changes nothing. */
  readonly dryRun?: boolean;
}

export interface RestoreSettings extends UndoSettings {
  /** Restores the working files only, and leaves HEAD and the index. */
  readonly files?: boolean;
}

export type RestoreResult = Applied<"restored"> & { readonly id: number };
export type UndoResult = Applied<"undone"> & { readonly operation: Operation };

export async function restore(
  held: LockedWorkspace,
  name: CheckpointName,
  selection: Selection,
  settings: RestoreSettings,
): Promise<RestoreResult> {
  const { head, dryRun } = settings;
  const scope = selection !== Selection.everything ? "paths" : settings.files ? "files" : "all";
  if (head && scope !== "all") {
    throw new CoppiceError("usage", "--head cannot be combined with --files or with paths.", {
      hint: "Those restore working files only; leave one out.",
    });
  }
  const target = await readCheckpoint(held, name);
  return withPresent(held, dryRun, async (present) => {
    const wishes = await wishesToRestore(held, present, target, selection, scope);
    const request = {
      ...wishes,
      ...(await planSteps(held, wishes.wanted)),
      scope,
      target: target.snapshot,
      mayMoveHead: head,
      isBorrowed: name.workspace !== held.name,
      dryRun,
    } as const;
    return { ...(await apply(held, present, { ...request, operation: "restore" }, "restored")), id: name.id };
  });
}

/** Goes back to the state before the last operation, as far as that operation reached. */
export async function undo(held: LockedWorkspace, { head, dryRun }: UndoSettings): Promise<UndoResult> {
  const last = held.ledger.state.undo;
  if (last === undefined) throw nothingToUndo(held.name);
  const { scope } = last;
  const target = await readCheckpoint(held, { workspace: held.name, id: last.previous });
  return withPresent(held, dryRun, async (present) => {
    const { wanted, left }: Wishes =
      scope === "paths"
        ? { wanted: new Map(), left: [] }
        : await wishesToRestore(held, present, target, Selection.everything, scope);
    // The operation's own writes go back even where they are ignored or private.
    for (const [path, entry] of await readEntryList(held.objects, last.replaced)) wanted.set(path, entry);
    const mayMoveHead = head || sameHead(present.snapshot.git?.head, last.head);
    const request = { ...(await planSteps(held, wanted)), left, scope, target: target.snapshot, mayMoveHead, dryRun };
    const conclude = () => ({ line: last.line });
    const undone = await apply(held, present, { ...request, conclude, operation: "undo" }, "undone");
    return { ...undone, operation: last.operation };
  });
}

export function nothingToUndo(workspace: string): CoppiceError {
  return new CoppiceError("not-found", `Workspace "${workspace}" has nothing to undo.`, {
    hint: "`undo` reverses a restore, revert, receive, rebase or land. To take back a turn, use `coppice revert ID`.",
  });
}
