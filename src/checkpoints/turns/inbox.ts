import { named } from "../../core/paths.js";
import { isContent } from "../../files/entry.js";
import type { Blocked, Step } from "../restore/steps.js";
import type { Notice, Operation, WorkspaceState } from "../state.js";

/**
 * The notices that agents have yet to hear. They are kept apart from the workspace's own, which any
 * command hands out, so that a person who runs `coppice log` does not take them from the model.
 */
export interface Inbox {
  /** How many have ever been posted. */
  readonly posted: number;
  /** The newest of those. */
  readonly notices: readonly Notice[];
  /** For each recent conversation, oldest first, how many it has heard. */
  readonly readers: readonly (readonly [reader: string, heard: number])[];
}

const GOES_BACK: readonly Operation[] = ["restore", "revert", "undo"];
const MOST_NOTICES = 20;
const MOST_PATHS = 20;
const MOST_READERS = 12;

/** A workspace has an inbox only once an agent has worked in it. */
export function post(state: WorkspaceState, notice: Notice): WorkspaceState {
  const { inbox } = state;
  if (inbox === undefined) return state;
  const notices = [...inbox.notices, notice].slice(-MOST_NOTICES);
  return { ...state, inbox: { ...inbox, posted: inbox.posted + 1, notices } };
}

/** Tells agents that files have changed under them. Whoever asked for the change knows already. */
export function postRestored(
  state: WorkspaceState,
  operation: Operation,
  steps: readonly Step[],
  blocked: readonly Blocked[],
): WorkspaceState {
  const unchanged = new Set(blocked.map(({ path }) => path));
  const files = steps.filter(({ path, before, after }) => [before, after].some(isContent) && !unchanged.has(path));
  if (files.length === 0) return state;
  const verb = GOES_BACK.includes(operation) ? "restored" : "changed";
  // During a turn, the agent may have asked for it.
  const opening = state.turns.length === 0 ? `The user ${verb} these files` : `These files were ${verb}`;
  const rest = files.length > MOST_PATHS ? `, and ${files.length - MOST_PATHS} more,` : "";
  return post(state, {
    kind: "restored",
    message: `${opening}${rest} with \`coppice ${operation === "realign" ? "receive" : operation}\`, so what was read or written there earlier is out of date.`,
    paths: files.slice(0, MOST_PATHS).map(({ path }) => named(path)),
  });
}

export function hasReader({ inbox }: WorkspaceState, reader: string): boolean {
  return inbox?.readers.some(([name]) => name === reader) ?? false;
}

export function unheardBy(state: WorkspaceState, reader: string): readonly Notice[] {
  const inbox = inboxOf(state);
  return after(inbox, heardBy(inbox, reader));
}

/** From now on, notices are kept for `reader`. */
export function withReader(state: WorkspaceState, reader: string): WorkspaceState {
  const inbox = inboxOf(state);
  return { ...state, inbox: advance(inbox, reader, heardBy(inbox, reader)) };
}

export function withAllHeard(state: WorkspaceState, reader: string): WorkspaceState {
  const inbox = inboxOf(state);
  return { ...state, notices: [], inbox: advance(inbox, reader, inbox.posted) };
}

function inboxOf({ inbox, notices }: WorkspaceState): Inbox {
  return inbox ?? { posted: notices.length, notices, readers: [] };
}

/** A new conversation hears only what no other has. */
function heardBy({ readers }: Inbox, reader: string): number {
  return new Map(readers).get(reader) ?? Math.max(0, ...readers.map(([, heard]) => heard));
}

function advance(inbox: Inbox, reader: string, heard: number): Inbox {
  const readers = [...inbox.readers.filter(([name]) => name !== reader), [reader, heard] as const].slice(-MOST_READERS);
  return { posted: inbox.posted, notices: after(inbox, Math.min(...readers.map(([, count]) => count))), readers };
}

function after({ posted, notices }: Inbox, heard: number): readonly Notice[] {
  return notices.slice(Math.max(0, notices.length - (posted - heard)));
}
