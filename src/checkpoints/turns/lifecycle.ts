import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError } from "../../core/errors.js";
import { type Lock, tryLock } from "../../store/lock.js";
import { capture } from "../capture.js";
import { addEntryList, type EntryList } from "../entry-list.js";
import { type CheckpointResult, describeSaved } from "../history.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import { type Draft, draftCheckpoint } from "../records.js";
import { withNotice } from "../state.js";
import { hasEnded } from "./agent-process.js";
import { findHidden } from "./changes.js";
import type { OpenTurn, Speaker, TurnFacts } from "./facts.js";
import { measureReflog } from "./head-moves.js";
import { findIncoming } from "./incoming.js";

export interface RunningTurn {
  readonly token: string;
  readonly start: number;
  /** Call it once the turn has ended, or cannot. Until then others can tell that it is alive. */
  release(): void;
}

export type Opening = Pick<OpenTurn, "token" | "label" | "owner" | keyof Speaker>;
export type Ending = Pick<TurnFacts, "outcome" | "exitCode">;
export type EndedTurn = Omit<CheckpointResult, "kind"> & TurnFacts;

/** An agent that is interrupted may never say so. */
const LONGEST_AGENT_TURN_MS = 6 * 3_600_000;

/** The turns that this process was started inside, in any workspace. */
export function inheritedTurns(env: NodeJS.ProcessEnv): string[] {
  return env.COPPICE_TURNS?.split(",") ?? [];
}

/** What to commit for a turn to have begun. `enclosing` are the turns that the caller runs inside. */
export async function draftOpening(
  held: LockedWorkspace,
  opening: Opening,
  enclosing: readonly string[],
): Promise<Draft> {
  const present = await capture(held, { full: false });
  const draft = draftCheckpoint(held, present, { reason: "turn-start", label: opening.label });
  const { turns } = draft.state;
  const isEnclosing = ({ token }: OpenTurn) => enclosing.includes(token);
  const turn: OpenTurn = {
    ...opening,
    start: draft.id,
    snapshot: present.snapshot,
    reflogSize: held.checkout && measureReflog(held.checkout),
    startedAt: new Date().toISOString(),
    nested: turns.some(isEnclosing),
    overlapped: !turns.every(isEnclosing),
  };
  const others = turns.map((other) => (isEnclosing(other) ? other : { ...other, overlapped: true }));
  return { ...draft, state: { ...draft.state, turns: [...others, turn] } };
}

/** Begins a turn that lasts no longer than this process. */
export async function beginTurn(
  held: LockedWorkspace,
  label: string | undefined,
  enclosing: readonly string[],
): Promise<RunningTurn> {
  const token = randomUUID();
  const { id: start, state, refs } = await draftOpening(held, { token, label }, enclosing);
  const release = releaser(held, token, (await tryLock(lifelineOf(held, token))) as Lock);
  try {
    await held.ledger.commit(state, refs);
  } catch (error) {
    release();
    throw error;
  }
  return { token, start, release };
}

export function endTurn(held: LockedWorkspace, { token }: RunningTurn, ending: Ending): Promise<EndedTurn> {
  const open = held.ledger.state.turns.find((turn) => turn.token === token);
  if (open !== undefined) return closeTurn(held, open, ending);
  throw new CoppiceError("damaged", "The store was deleted or replaced during the turn.", {
    hint: "Your files are untouched. Take a new checkpoint.",
  });
}

/** Takes the checkpoint that ends `open`. `why` is for a notice, where nobody has asked for that. */
export async function closeTurn(
  held: LockedWorkspace,
  open: OpenTurn,
  ending: Ending,
  why?: string,
): Promise<EndedTurn> {
  const { ledger, objects } = held;
  const { token, label, snapshot, reflogSize, owner, ...facts } = open;
  const present = await capture(held, { full: false });
  const store = (list: EntryList) => (list.size > 0 ? addEntryList(objects, list) : undefined);
  const incoming = store(await findIncoming(held, open, present));
  const hidden = store(await findHidden(held, snapshot, present.snapshot));
  const turn: TurnFacts = { ...facts, ...ending };
  const draft = draftCheckpoint(held, present, { reason: "turn", label, turn, incoming, hidden });
  const state = { ...draft.state, turns: draft.state.turns.filter((other) => other.token !== token) };
  const message = `${why} It has been closed as turn ${draft.id}, which holds all changes made since it began.`;
  await ledger.commit(why ? withNotice(state, { kind: "interrupted-turn", message }) : state, draft.refs);
  const { id, skipped } = describeSaved(draft, present);
  return { id, skipped, ...turn };
}

/** Ends the turns that nobody else will. */
export async function closeDeadTurns(held: LockedWorkspace): Promise<void> {
  for (const turn of held.ledger.state.turns.toReversed()) {
    const why = await whyDead(held, turn);
    if (why) await closeTurn(held, turn, { outcome: "interrupted" }, why);
  }
}

async function whyDead(
  held: LockedWorkspace,
  { token, agent, owner, startedAt }: OpenTurn,
): Promise<string | undefined> {
  if (owner && hasEnded(owner)) return `${agent} exited in the middle of a turn.`;
  if (agent !== undefined)
    return Date.now() - Date.parse(startedAt) > LONGEST_AGENT_TURN_MS ? `A turn of ${agent} never ended.` : undefined;
  const lock = await tryLock(lifelineOf(held, token));
  if (lock === undefined) return undefined;
  releaser(held, token, lock)();
  return "A turn's process died.";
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
