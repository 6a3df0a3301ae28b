import type { Snapshot } from "../capture.js";
import type { AgentProcess } from "./agent-process.js";

/** Whose turn it is. Both are absent for a turn around a command or a function. */
export interface Speaker {
  /** The agent's name, such as "claude". */
  readonly agent?: string;
  /** The agent's own id for the conversation. */
  readonly conversation?: string;
}

export interface TurnFacts extends Speaker {
  /** The checkpoint that the turn began at. */
  readonly start: number;
  readonly startedAt: string;
  /** "interrupted" means that it was cut short, and that something later closed it. */
  readonly outcome: "completed" | "failed" | "interrupted";
  readonly exitCode?: number;
  /** It ran inside another turn. */
  readonly nested: boolean;
  /** An unrelated turn ran in the workspace at the same time, so its diff may hold that turn's edits. */
  readonly overlapped: boolean;
}

/** A turn that has begun and not ended. */
export interface OpenTurn extends Omit<TurnFacts, "outcome" | "exitCode"> {
  readonly token: string;
  readonly label?: string;
  /** What its start holds, so that ending it need read no checkpoint. */
  readonly snapshot: Snapshot;
  /** How long HEAD's reflog was at its start. */
  readonly reflogSize?: number;
  /** The agent, where it could be found. */
  readonly owner?: AgentProcess;
}
