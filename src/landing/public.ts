import type { ChangeReport } from "../checkpoints/restore/apply.js";
import type { OperationOptions } from "../core/pace.js";
import type { NamedPath } from "../core/paths.js";
import type { Receipt } from "../handover/public.js";

export interface LandOptions extends OperationOptions {
  /** The branch to land on. The default is the one that the project's own checkout is on. */
  readonly into?: string;
  /** A shell command, or a program and its arguments. The default is the setting `land.check`. */
  readonly check?: string | readonly string[];
  /** Commits each candidate's remaining edits with this message. Without it, such a candidate is refused. */
  readonly message?: string;
  /** Builds each candidate, but runs no check and moves nothing. */
  readonly dryRun?: boolean;
  /** Hears of each candidate as soon as it is decided. */
  readonly onCandidate?: (candidate: Candidate) => void;
}

export interface Candidate {
  /**
   * "conflict": with the target, or with uncommitted work in its checkout. "refused": the workspace is
   * not fit to land. "overtaken": the target moved during every check. "ready" is for a dry run.
   */
  readonly kind: "landed" | "already-landed" | "ready" | "failed" | "timed-out" | "conflict" | "refused" | "overtaken";
  readonly name: string;
  readonly message: string;
  readonly conflicts?: readonly NamedPath[];
  /** It has landed, but these files of the target's checkout could not be brought up to date. */
  readonly blocked?: ChangeReport["blocked"];
  /** `base` is the target's tip that it was built on, and `head` the commit that was checked. */
  readonly receipt?: Receipt & Partial<CheckFacts>;
}

export interface CheckFacts {
  readonly command: string | readonly string[];
  /** Null where the setup failed, and the check never ran. */
  readonly exitCode: number | null;
  /** The end of what the check printed. */
  readonly output: string;
  /** The run that holds its log and evidence, and that run's folder. */
  readonly run: string;
  readonly evidence: string;
}

export interface LandResult {
  /** "landed" means that the target holds every candidate; "partial", some; "not-landed", none. */
  readonly kind: "landed" | "partial" | "not-landed" | "dry-run";
  readonly target: string;
  /** The target's tip afterwards. */
  readonly commit: string;
  readonly candidates: readonly Candidate[];
  /** That of the last candidate that landed. */
  readonly receipt?: Candidate["receipt"];
}
