import { Selection } from "../core/selection.js";
import { readHead } from "../git/head.js";
import { type GitLocation, gitAt } from "../git/location.js";
import { type PausedOperation, readPaused } from "../git/paused.js";
import { type Capture, sameSnapshot } from "./capture.js";
import { type ChangedFile, describeChanges } from "./diff.js";
import {
  type Activity,
  type CheckpointInfo,
  describeActivity,
  describeCheckpoint,
  describeHead,
  describeSkipped,
  type HeadInfo,
  type SkippedPath,
} from "./history.js";
import type { LockedWorkspace } from "./locked-workspace.js";
import { readCheckpoint } from "./records.js";
import { newestId } from "./state.js";
import { endAtPresent, visibleChanges } from "./visible-changes.js";

export interface Status extends Activity {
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
}

export async function readStatus(held: LockedWorkspace, present: Capture): Promise<Status> {
  const { anchor } = held.ledger.state;
  const id = newestId(held.ledger.state);
  if (id === undefined) return { ...(await statusBeforeCheckpoints(held.checkout)), anchor };
  const { snapshot } = present;
  const last = await readCheckpoint(held, { workspace: held.name, id });
  const end = endAtPresent(held.root, snapshot);
  return {
    head: snapshot.git && describeHead(snapshot.git.head),
    paused: snapshot.git?.paused?.operation,
    anchor,
    checkpoint: describeCheckpoint(last),
    changed: !sameSnapshot(last.snapshot, snapshot),
    files: describeChanges(await visibleChanges(held.objects, last.snapshot, end, Selection.everything)),
    skipped: describeSkipped(present),
    ...describeActivity(held.ledger.state),
  };
}

/** With nothing to compare against, no file need be read. */
export async function statusBeforeCheckpoints(location: GitLocation | undefined): Promise<Status> {
  const head = location && describeHead(await readHead(location, gitAt(location)));
  const paused = location && (await readPaused(location, gitAt(location)))?.operation;
  return { head, paused, changed: true, files: [], skipped: [], runningTurns: [] };
}
