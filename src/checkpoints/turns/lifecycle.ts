import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError } from "../../core/errors.js";
import { type Lock, tryLock } from "../../store/lock.js";
import { capture, type Snapshot } from "../capture.js";
import { addEntryList } from "../entry-list.js";
import { type CheckpointResult, describeSaved } from "../history.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import { draftCheckpoint, readCheckpoint, type TurnFacts } from "../records.js";
import { type OpenTurn, type WorkspaceState, withNotice } from "../state.js";
import { findIncoming } from "./incoming.js";

export interface RunningTurn {
  readonly token: string;
  readonly start: number;
  readonly snapshot: Snapshot;
  /** Call it once the turn has ended, or cannot. Until then others can tell that it is alive. */
  release(): void;
}

export type Ending = Pick<TurnFacts, "outcome" | "exitCode">;
export type EndedTurn = Omit<CheckpointResult, "kind"> & TurnFacts;

/** `enclosing` are the turns that the caller runs inside, in any workspace. */
export async function beginTurn(
  held: LockedWorkspace,
  label: string | undefined,
  enclosing: readonly string[],
): Promise<RunningTurn> {
  const present = await capture(held, { full: false });
  const { id: start, state, refs } = draftCheckpoint(held, present, { reason: "turn-start", label });
  const isEnclosing = ({ token }: OpenTurn) => enclosing.includes(token);
  const token = randomUUID();
  const turn: OpenTurn = {
    token,
    start,
    startedAt: new Date().toISOString(),
    label,
    nested: state.turns.some(isEnclosing),
    overlapped: !state.turns.every(isEnclosing),
  };
  const others = state.turns.map((other) => (isEnclosing(other) ? other : { ...other, overlapped: true }));

  const release = releaser(held, token, (await tryLock(lifelineOf(held, token))) as Lock);
  try {
    await held.ledger.commit({ ...state, turns: [...others, turn] }, refs);
  } catch (error) {
    release();
    throw error;
  }
  return { token, start, snapshot: present.snapshot, release };
}

export async function endTurn(
  held: LockedWorkspace,
  running: Pick<RunningTurn, "token" | "start" | "snapshot">,
  ending: Ending,
): Promise<EndedTurn> {
  const { ledger, objects } = held;
  const { token, start, snapshot } = running;
  const open = ledger.state.turns.find((turn) => turn.token === token);
  if (open === undefined) {
    throw new CoppiceError("damaged", "The store was deleted or replaced during the turn.", {
      hint: "Your files are untouched. Take a new checkpoint.",
    });
  }
  const present = await capture(held, { full: false });
  const unedited = await findIncoming(held, snapshot, present);
  const turn: TurnFacts = {
    start,
    startedAt: open.startedAt,
    ...ending,
    nested: open.nested,
    overlapped: open.overlapped,
  };
  const incoming = unedited.size > 0 ? addEntryList(objects, unedited) : undefined;
  const draft = draftCheckpoint(held, present, { reason: "turn", label: open.label, turn, incoming });
  let state: WorkspaceState = { ...draft.state, turns: draft.state.turns.filter((other) => other !== open) };
  if (ending.outcome === "interrupted") {
    const message = `A turn's process died. It has been closed as turn ${draft.id}, which holds all changes made since it began.`;
    state = withNotice(state, { kind: "interrupted-turn", message });
  }
  await ledger.commit(state, draft.refs);
  const { id, skipped } = describeSaved(draft, present);
  return { id, skipped, ...turn };
}

/** Ends the turns whose processes have died, which their free locks give away. */
export async function closeDeadTurns(held: LockedWorkspace): Promise<void> {
  for (const { token, start } of held.ledger.state.turns.toReversed()) {
    const lock = await tryLock(lifelineOf(held, token));
    if (lock === undefined) continue;
    releaser(held, token, lock)();
    const { snapshot } = await readCheckpoint(held, { workspace: held.name, id: start });
    await endTurn(held, { token, start, snapshot }, { outcome: "interrupted" });
  }
}

function lifelineOf({ ledger }: LockedWorkspace, token: string): string {
  return join(ledger.folder, `turn-${token}`);
}

function releaser(held: LockedWorkspace, token: string, lock: Lock): () => void {
  return () => {
    lock.release();
    rmSync(lifelineOf(held, token), { force: true });
  };
}
