import type { Oid } from "../../git/objects.js";
import type { WorkspaceState } from "../state.js";

/** A hand-over that this machine has sent or taken. */
export interface Exchange {
  readonly commit: Oid;
  /** Hand-overs that followed one another by compare-and-swap share a thread, and count up. */
  readonly thread: string;
  readonly serial: number;
  /** Names the work that the workspace held at that moment. */
  readonly work: string;
}

export interface RemoteRecord {
  readonly last?: Exchange;
  /** A push that has begun, and may or may not have arrived. */
  readonly pushing?: Exchange;
}

export interface HandoverState {
  readonly remotes?: Readonly<Record<string, RemoteRecord>>;
  /** The newest tips of the remote branch that this line of work has pushed or taken in, and so may replace. */
  readonly branchTips?: readonly Oid[];
  /** What the next `submit` refuses with. */
  readonly warning?: { readonly kind: "realigned" | "ancestry-unknown"; readonly message: string };
}

/** What ties a workspace to its copies on other machines. It changes with the files, and `undo` puts it back. */
export interface Line {
  readonly allocation: string | undefined;
  readonly handover: HandoverState | undefined;
}

export function lineOf({ allocation, handover }: WorkspaceState): Line {
  return { allocation, handover };
}
