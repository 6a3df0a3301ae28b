import { CoppiceError } from "../../core/errors.js";
import type { Selection } from "../../core/selection.js";
import { sameEntry } from "../../files/entry.js";
import type { Snapshot } from "../capture.js";
import { type Change, compare } from "../compare.js";
import { type EntryList, readEntryList } from "../entry-list.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import { type CheckpointName, readCheckpoint } from "../records.js";
import { endAtCheckpoint, endAtPresent, visibleChanges } from "../visible-changes.js";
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
  const record = await readCheckpoint(held, name);
  const { turn: facts, snapshot: end, incoming: incomingList } = record;
  if (facts === undefined) {
    throw new CoppiceError("not-found", `Checkpoint ${name.id} is not the end of a turn.`, {
      hint: "`coppice log` shows which checkpoints are turns.",
    });
  }
  const { snapshot: start } = await readCheckpoint(held, { ...name, id: facts.start });
  const unedited = await readEntryList(held.objects, incomingList);
  const own: Change[] = [];
  const incoming: Change[] = [];
  const changes = await visibleChanges(held.objects, start, await endAtCheckpoint(held.objects, record), selection);
  for (const { path, before, after } of changes) {
    const between = unedited.has(path) ? unedited.get(path) : before;
    if (!sameEntry(before, between)) incoming.push({ path, before, after: between });
    if (!unedited.has(path) || !sameEntry(between, after)) own.push({ path, before: between, after });
  }
  return { facts, start, end, own, incoming };
}

/** The paths that a turn has only had git ignore. Ask at its end, while the disk can still tell. */
export async function findHidden(
  { objects, root }: LockedWorkspace,
  start: Snapshot,
  end: Snapshot,
): Promise<EntryList> {
  // The manifest holds all the rules.
  const changes = start.files.manifest === end.files.manifest ? [] : await compare(objects, start.files, end.files);
  const { hides } = endAtPresent(root, end);
  return new Map(changes.filter((change) => !change.after && hides(change)).map(({ path }) => [path, undefined]));
}
