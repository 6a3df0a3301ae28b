import { Mode, type Oid } from "../git/objects.js";

export type SkipReason = "special" | "unreadable" | "too-large" | "changing";

/** What is at a path. `mode` holds permission bits only. */
export type Entry = Content | Folder | Skipped;

export interface Content {
  /** A submodule is met only in commits and in the index, never among working files. */
  readonly kind: "file" | "link" | "submodule";
  readonly oid: Oid;
  readonly mode: number;
  readonly private?: boolean;
}

export interface Folder {
  readonly kind: "folder";
  readonly mode: number;
  /** It is the top of a submodule or nested repository. */
  readonly repository?: boolean;
}

export interface Skipped {
  readonly kind: "skipped";
  readonly reason: SkipReason;
}

export const PERMISSIONS = 0o7777;
export const OWNER_ACCESS = 0o700;
export const LINK_MODE = 0o777;
export const DEFAULT_FOLDER: Folder = { kind: "folder", mode: 0o755 };

export function isContent(entry: Entry | undefined): entry is Content {
  return entry !== undefined && "oid" in entry;
}

/** Sockets and FIFOs come and go with their programs, but the loss of any other skipped path is news. */
export function isSkippedFile(entry: Entry | undefined): entry is Skipped {
  return entry?.kind === "skipped" && entry.reason !== "special";
}

/** Whether the two would look the same on disk. What was skipped is never known to. */
export function sameEntry(a: Entry | undefined, b: Entry | undefined): boolean {
  if (a === undefined || b === undefined) return a === b;
  if (a.kind === "skipped" || a.kind !== b.kind || a.mode !== b.mode) return false;
  return !isContent(a) || a.oid === (b as Content).oid;
}

export function gitModeOf(entry: Content | Folder): number {
  if (entry.kind === "folder") return Mode.tree;
  if (entry.kind === "file") return entry.mode & 0o100 ? Mode.executable : Mode.file;
  return Mode[entry.kind];
}

/** What a git tree implies when no note says more. */
export function entryFromGit(gitMode: number, oid: Oid): Content | Folder {
  if (gitMode === Mode.tree) return DEFAULT_FOLDER;
  if (gitMode === Mode.link) return { kind: "link", oid, mode: LINK_MODE };
  if (gitMode === Mode.submodule) return { kind: "submodule", oid, mode: 0 };
  return { kind: "file", oid, mode: gitMode & 0o100 ? 0o755 : 0o644 };
}
