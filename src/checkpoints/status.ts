import { Selection } from "../core/selection.js";
import { readHead } from "../git/head.js";
import { type GitLocation, gitAt } from "../git/location.js";
import { type PausedOperation, readPaused } from "../git/paused.js";
import { capture, sameSnapshot } from "./capture.js";
import { type ChangedFile, describeChanges } from "./diff.js";
import {
  type CheckpointInfo,
  describeCheckpoint,
  describeHead,
  describeSkipped,
  type HeadInfo,
  type SkippedPath,
} from "./history.js";
import type { LockedWorkspace } from "./locked-workspace.js";
import { readCheckpoint } from "./records.js";
import type { Operation } from "./state.js";
import { visibleChanges } from "./visible-changes.js";

export interface Status {
  /** Absent in a plain folder. */
  readonly head?: HeadInfo;
  readonly paused?: PausedOperation;
  readonly anchor?: string;
  /** The newest checkpoint. */
  readonly checkpoint?: CheckpointInfo;
  /** Whether anything differs from it, the index and HEAD included. */
  readonly changed: boolean;
  readonly files: readonly ChangedFile[];
  readonly skipped: readonly SkippedPath[];
  readonly runningTurns: readonly { readonly start: number; readonly startedAt: string; readonly label?: string }[];
  /** What `undo` would reverse. */
  readonly undo?: { readonly operation: Operation; readonly previous: number };
}

export async function readStatus(held: LockedWorkspace): Promise<Status> {
  const { lastId, anchor, turns, undo } = held.ledger.state;
  if (lastId === 0) return { ...(await statusBeforeCheckpoints(held.checkout)), anchor };
  const present = await capture(held, { full: false });
  const { snapshot } = present;
  const last = await readCheckpoint(held, { workspace: held.name, id: lastId });
  return {
    head: snapshot.git && describeHead(snapshot.git.head),
    paused: snapshot.git?.paused?.operation,
    anchor,
    checkpoint: describeCheckpoint(last),
    changed: !sameSnapshot(last.snapshot, snapshot),
    files: describeChanges(await visibleChanges(held.objects, last.snapshot, snapshot, Selection.everything)),
    skipped: describeSkipped(present),
    runningTurns: turns.map(({ start, startedAt, label }) => ({ start, startedAt, label })),
    undo: undo && { operation: undo.operation, previous: undo.previous },
  };
}

/** With nothing to compare against, no file need be read. */
export async function statusBeforeCheckpoints(location: GitLocation | undefined): Promise<Status> {
  const head = location && describeHead(await readHead(location, gitAt(location)));
  const paused = location && (await readPaused(location, gitAt(location)))?.operation;
  return { head, paused, changed: true, files: [], skipped: [], runningTurns: [] };
}
