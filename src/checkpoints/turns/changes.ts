import { CoppiceError } from "../../core/errors.js";
import type { Selection } from "../../core/selection.js";
import { sameEntry } from "../../files/entry.js";
import type { Snapshot } from "../capture.js";
import type { Change } from "../compare.js";
import { readEntryList } from "../entry-list.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import { type CheckpointName, readCheckpoint } from "../records.js";
import { visibleChanges } from "../visible-changes.js";
import type { TurnFacts } from "./facts.js";

export interface TurnChanges {
  readonly facts: TurnFacts;
  readonly start: Snapshot;
  readonly end: Snapshot;
  /** What was edited during the turn. */
  readonly own: readonly Change[];
  /** What pulls and branch switches brought. */
  readonly incoming: readonly Change[];
}

export async function readTurn(
  held: LockedWorkspace,
  name: CheckpointName,
  selection: Selection,
): Promise<TurnChanges> {
  const { turn: facts, snapshot: end, incoming: incomingList } = await readCheckpoint(held, name);
  if (facts === undefined) {
    throw new CoppiceError("not-found", `Checkpoint ${name.id} is not the end of a turn.`, {
      hint: "`coppice log` shows which checkpoints are turns.",
    });
  }
  const { snapshot: start } = await readCheckpoint(held, { ...name, id: facts.start });
  const unedited = await readEntryList(held.objects, incomingList);
  const own: Change[] = [];
  const incoming: Change[] = [];
  for (const { path, before, after } of await visibleChanges(held.objects, start, end, selection)) {
    const between = unedited.has(path) ? unedited.get(path) : before;
    if (!sameEntry(before, between)) incoming.push({ path, before, after: between });
    if (!unedited.has(path) || !sameEntry(between, after)) own.push({ path, before: between, after });
  }
  return { facts, start, end, own, incoming };
}
