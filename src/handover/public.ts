import type { ChangeReport } from "../checkpoints/restore/apply.js";
import type { OperationOptions } from "../core/pace.js";
import type { NamedPath } from "../core/paths.js";
import type { SkipReason } from "../files/entry.js";
import type { UnknownReason } from "../git/ancestry.js";

export type { UnknownReason };

export interface HandoverOptions extends OperationOptions {
  /** A remote's name, or a URL. The default is the setting `handover.remote`. */
  readonly remote?: string;
  /** Reports what would happen. No file, index or ref changes, here or on the remote. */
  readonly dryRun?: boolean;
}

export interface SendOptions extends HandoverOptions {
  /** Adds earlier checkpoints. */
  readonly history?: boolean;
  /** Overwrites a hand-over from another line of work, after keeping it on a stranded ref. */
  readonly replace?: boolean;
  /** Takes the hand-over off the remote. */
  readonly delete?: boolean;
}

export type LeftBehindReason = "ignored" | "private" | "repository" | "forbidden-name" | SkipReason;

export interface LeftBehind extends NamedPath {
  readonly reason: LeftBehindReason;
}

export interface SendResult {
  /** "partial" means that a file could not be read or is too large, and is listed in `left`. */
  readonly kind: "sent" | "partial" | "unchanged" | "deleted" | "no-remote-work" | "dry-run";
  readonly remote: string;
  readonly ref: string;
  /** What the ref holds now. */
  readonly commit?: string;
  /** The checkpoint that holds what was sent. */
  readonly checkpoint?: number;
  /** The untracked files that went. */
  readonly untracked: readonly NamedPath[];
  /** What stayed on this machine. */
  readonly left: readonly LeftBehind[];
  /** The earlier checkpoints that went, and those that could not without a secret or a paused rebase. */
  readonly history?: { readonly sent: readonly number[]; readonly withheld: readonly number[] };
  /** Holds what `replace` overwrote. */
  readonly strandedRef?: string;
}

export interface HandoverStatus {
  /**
   * "overtaken": the remote has a hand-over that this machine has not taken. "vanished": the last
   * one is no longer there. "unknown": the remote could not be asked.
   */
  readonly kind: "never-sent" | "sent" | "unsent" | "overtaken" | "vanished" | "unknown";
  readonly remote: string;
  /** Whether this machine may hold work that the remote lacks. */
  readonly unsent: boolean;
}

export interface ReceiveOptions extends HandoverOptions {
  /** The anchor for a workspace that is made from a plain branch. The default is the project's HEAD. */
  readonly base?: string;
}

export type ReceiveOutcome =
  | "ancestry-unknown"
  | "realigned"
  | "unreachable"
  | "no-remote-work"
  | "remote-predates-allocation"
  | "current"
  | "local-work-preserved"
  | "transferred";

export interface ReceiveResult extends Partial<ChangeReport> {
  /** "partial" is a transfer or realignment in which some paths were `blocked`. */
  readonly kind: ReceiveOutcome | "partial" | "dry-run";
  /** For "partial" and "dry-run", the outcome that they stand for. */
  readonly outcome?: ReceiveOutcome;
  readonly message: string;
  readonly name: string;
  /** Null where there is no such workspace, and none was made. */
  readonly path: string | null;
  readonly remote: string;
  readonly source?: "hand-over" | "branch";
  readonly created?: boolean;
  readonly anchor?: string;
  readonly reason?: UnknownReason;
  /** After a realignment, how many of the stranded commits no remote has. The edits are not counted. */
  readonly unpushed?: number;
  /** The checkpoints that the sender's history became. */
  readonly imported?: readonly number[];
}

export interface RebaseOptions extends HandoverOptions {
  /** The new base. The default is HEAD of the project's own checkout. */
  readonly onto?: string;
  /** Moves only the anchor, to a base that HEAD contains already. */
  readonly adopt?: boolean;
}

export interface RebaseResult extends Partial<ChangeReport> {
  readonly kind: "rebased" | "adopted" | "unchanged" | "conflict" | "partial" | "dry-run";
  /** The new anchor, or the one that it would have been. */
  readonly anchor: string;
  readonly previousAnchor: string | null;
  readonly replayed: number;
  /** Commits whose changes the new base has already. */
  readonly dropped: number;
  readonly conflicts: readonly NamedPath[];
  /** The commit that conflicts. Without it, the uncommitted edits do. */
  readonly conflictingCommit?: string;
}

export interface SubmitOptions extends HandoverOptions {
  /** Commits the remaining edits with this message. */
  readonly message?: string;
  /** Overwrites a remote branch from another line of history, after keeping it on a stranded ref. */
  readonly replace?: boolean;
  /** Opens a pull request through `gh`, unless one is open. */
  readonly pr?: boolean;
}

export interface Receipt {
  readonly base: string;
  readonly head: string;
  readonly tree: string;
  readonly parents: readonly string[];
  /** SHA-256 of the patch from `base` to `head`. */
  readonly patchSha256: string;
}

export interface SubmitResult {
  readonly kind: "submitted" | "unchanged" | "dry-run";
  readonly remote: string;
  readonly branch: string;
  /** In a dry run it describes HEAD, without the edits. */
  readonly receipt: Receipt;
  /** The files whose edits were committed. */
  readonly committed: readonly NamedPath[];
  /** What was not committed, ignored files aside. */
  readonly left: readonly LeftBehind[];
  /** Holds the tip that was replaced, if the branch no longer has all of its patches. */
  readonly strandedRef?: string;
  readonly pullRequest?: { readonly kind: "opened" | "existing"; readonly url: string };
}
