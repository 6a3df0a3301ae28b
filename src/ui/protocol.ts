// What the server and the page say to each other. It is kept short, since it is sent after every turn.
import type { Failure } from "../cli/failure.js";
import type { CheckpointInfo, History, TurnFacts } from "../index.js";

export type { Failure };

/** A checkpoint in a timeline. */
export interface Entry {
  readonly id: number;
  /** In seconds since 1970. */
  readonly at: number;
  /** Absent for a turn. */
  readonly reason?: Exclude<CheckpointInfo["reason"], "turn">;
  /** Cut short where it is long. */
  readonly label?: string;
  /** A turn's start, or else the checkpoint before. */
  readonly from?: number;
  readonly seconds?: number;
  readonly agent?: string;
  /** Absent where it completed. */
  readonly outcome?: Exclude<TurnFacts["outcome"], "completed">;
  /** Absent where counting would have held the timeline up. */
  readonly stat?: readonly [files: number, additions: number, deletions: number];
}

export interface Entries {
  /** Newest first. */
  readonly entries: readonly Entry[];
  /** There are older ones. */
  readonly more: boolean;
}

export interface Activity {
  readonly running: readonly Pick<Entry, "at" | "label" | "agent">[];
  /** The newest turns that got no checkpoint. */
  readonly missed: readonly (Pick<Entry, "at" | "label" | "agent"> & { readonly why: string })[];
  readonly undo?: NonNullable<History["undo"]>["operation"];
}

/** A workspace's newest checkpoint, and how many turns are running there. */
export type Pulse = readonly [last: number, running: number];

/** One message of the live stream. It holds only what has changed. */
export interface Update {
  /** Null for a workspace that has gone. */
  readonly pulses?: readonly (readonly [workspace: string, pulse: Pulse | null])[];
  /** Takes the place of the timeline. */
  readonly snapshot?: Entries;
  /** Goes on top of the timeline. */
  readonly entries?: readonly Entry[];
  readonly activity?: Activity;
  /** Why the timeline cannot be read. Null once it can again. */
  readonly failure?: Failure | null;
}

/** A turn's own edits, or all between two states. Without `to`, it ends at the present. */
export interface Range {
  readonly workspace: string;
  readonly turn?: number;
  readonly from?: number;
  readonly to?: number;
}

export interface Hunk {
  readonly before: number;
  readonly after: number;
  /** The function that git takes it to be in. */
  readonly heading: string;
  /** Each begins with its sign: " ", "+", "-", or "\" for a missing last line break. */
  readonly lines: string[];
}

export interface Action {
  readonly kind: "restore" | "revert" | "undo" | "fork" | "recover";
  readonly workspace: string;
  readonly id?: number;
  /** The name of a fork. */
  readonly name?: string;
  readonly files?: boolean;
  readonly head?: boolean;
  readonly dryRun: boolean;
}
