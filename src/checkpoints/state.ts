import type { BytePath, NamedPath } from "../core/paths.js";
import type { Head } from "../git/head.js";
import type { Oid } from "../git/objects.js";
import type { Snapshot } from "./capture.js";
import type { Journal } from "./restore/journal.js";
import type { HandoverState, Line } from "./restore/line.js";
import type { OpenTurn } from "./turns/facts.js";
import { type Inbox, post } from "./turns/inbox.js";

/** All that changes about a workspace's records. Each frame of its log holds a whole copy. */
export interface WorkspaceState {
  /** The highest number that a checkpoint has had. */
  readonly lastId: number;
  /** What that checkpoint holds, unless it holds more than a capture would. */
  readonly lastSnapshot?: Snapshot;
  /** Its files that are private by `.worktreeinclude`. If their ignore rule goes, they stay so until they are staged. */
  readonly listedFiles?: readonly BytePath[];
  /** Files and folders that were ignored until Coppice took their rule away. None is sent until it is staged. */
  readonly exposed?: readonly BytePath[];
  readonly anchor?: Oid;
  /** A random id for this line of work. `new` draws it, and `receive` inherits it. */
  readonly allocation?: string;
  /** `new` made its branch, so `remove` may delete that while it has no commits. */
  readonly ownsBranch?: boolean;
  readonly turns: readonly OpenTurn[];
  readonly notices: readonly Notice[];
  readonly inbox?: Inbox;
  readonly undo?: UndoRecord;
  readonly handover?: HandoverState;
  /** The request that the newest checkpoint answered, and that checkpoint's number. */
  readonly savedFor?: string;
  /** Checkpoints up to this one are those of earlier folders under this name. */
  readonly inheritedId?: number;
  /** The last checkpoints of earlier folders under this name, which `gc` keeps. */
  readonly pinned?: readonly number[];
  /** A change to the workspace that has begun and not ended. */
  readonly journal?: Journal;
}

/** What a folder takes over when it comes to be under a name. */
export type Lineage = Pick<
  WorkspaceState,
  "anchor" | "allocation" | "handover" | "ownsBranch" | "listedFiles" | "exposed"
>;

export type Operation = "restore" | "revert" | "undo" | "receive" | "realign" | "rebase" | "land";

/** How much a restore puts back: everything, all working files, or just certain paths. */
export type Scope = "all" | "files" | "paths";

export interface UndoRecord {
  readonly operation: Operation;
  readonly previous: number;
  readonly scope: Scope;
  /** An entry list of what was at each path that the operation changed. */
  readonly replaced: Oid;
  /** Where the operation left HEAD. */
  readonly head?: Head;
  /** The line before, if the operation changed it. */
  readonly line?: Line;
}

/** Something that whoever works in the workspace must learn. It is stored until it is taken. */
export interface Notice {
  readonly kind:
    | "recovered"
    | "stranded"
    | "interrupted-turn"
    | "damaged-log"
    | "missed-change"
    | "restored"
    | "realigned"
    | "ancestry-unknown"
    | "remote-predates-allocation"
    | "transferred"
    | "rebased"
    | "landed"
    | "not-sent"
    | "dropped";
  readonly message: string;
  readonly paths?: readonly NamedPath[];
}

/** The newest checkpoint of the folder that has the name now. */
export function newestId({ lastId, inheritedId = 0 }: WorkspaceState): number | undefined {
  return lastId > inheritedId ? lastId : undefined;
}

/** Each frame repeats the notices, so a workspace that nobody reads them for keeps only the newest. */
const MOST_NOTICES = 50;
const MOST_PATHS = 20;

export function withNotice(state: WorkspaceState, notice: Notice): WorkspaceState {
  const short = { ...notice, paths: notice.paths?.slice(0, MOST_PATHS) };
  return post({ ...state, notices: [...state.notices, short].slice(-MOST_NOTICES) }, short);
}
