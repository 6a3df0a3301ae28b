import { rmSync } from "node:fs";
import { join } from "node:path";
import { explain } from "../core/errors.js";
import type { BytePath } from "../core/paths.js";
import { readLine } from "../git/location.js";
import type { Move } from "../store/moves.js";
import type { Store } from "../store/store.js";
import { capture, sameSnapshot } from "./capture.js";
import { becomeCheckpoint } from "./fork.js";
import { recordsFolder } from "./ledger-access.js";
import type { LockedWorkspace } from "./locked-workspace.js";
import { type CheckpointName, draftCheckpoint, findCheckpoint } from "./records.js";
import { withNotice } from "./state.js";

/** What a folder that has been made again as a bare checkout has yet to become. */
interface Goal {
  readonly id: number;
  readonly branch?: BytePath;
  /** Any other process that finds it has something to tell. */
  readonly pid: number;
}

/** It goes with the move that puts the folder in place, so that no crash can leave the one without the other. */
export function markComeback(store: Store, { workspace, id }: CheckpointName, branch: BytePath | undefined): Move {
  const goal: Goal = { id, branch, pid: process.pid };
  return { kind: "write", path: markerOf(store, workspace), content: JSON.stringify(goal) };
}

export async function finishComeback(held: LockedWorkspace): Promise<void> {
  const file = markerOf(held.store, held.name);
  const marker = readLine(file);
  if (marker === undefined) return;
  await reach(held, JSON.parse(marker)).catch((error) => {
    // What a second try cannot mend must not stop every later command.
    if (["refused", "damaged"].includes(explain(error).code)) rmSync(file);
    throw error;
  });
  rmSync(file);
}

async function reach(held: LockedWorkspace, { id, branch, pid }: Goal): Promise<void> {
  const { ledger, name } = held;
  const isOwn = id > (ledger.state.inheritedId ?? 0);
  const { snapshot } = (isOwn && (await findCheckpoint(held, { workspace: name, id }))) || {};
  if (snapshot && !sameSnapshot(snapshot, (await capture(held, { full: true })).snapshot)) {
    const { previous } = await becomeCheckpoint(held, snapshot, branch);
    const message = `"${name}" has now been put back at checkpoint ${id}. Checkpoint ${previous} holds the state before.`;
    if (pid !== process.pid) await ledger.commit(withNotice(ledger.state, { kind: "recovered", message }));
  }
  // Otherwise the newest checkpoint would be the bare checkout, and `undo` would go back to that.
  if (snapshot && ledger.state.lastId > id) {
    const draft = draftCheckpoint(held, await capture(held, { full: false }), { reason: "recover" });
    await ledger.commit({ ...draft.state, undo: undefined }, draft.refs);
  }
}

function markerOf(store: Store, workspace: string): string {
  return join(recordsFolder(store, workspace), "comeback.json");
}
