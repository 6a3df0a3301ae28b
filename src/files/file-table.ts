import type { BytePath } from "../core/paths.js";
import { type Content, LINK_MODE, PERMISSIONS, type Skipped, type SkipReason } from "./entry.js";
import type { Stamp } from "./stamp.js";

/** A file, link or skipped path, as a scan found it. */
export interface FileNode extends Stamp {
  readonly kind: (typeof KINDS)[number];
  /** The blob's id, or for a skipped path the reason. */
  readonly content: string;
  /** It has other names, through which it can change unseen by the watcher. */
  readonly hardLinked: boolean;
  ignored: boolean;
  private: boolean;
}

/**
 * One folder's files, in columns. Checking, saving and loading these makes no object for each
 * file, which is most of what a large stat cache would cost. Only a folder that changes is unpacked.
 */
export interface FileTable {
  /** Each name is followed by a slash, and so is each content. */
  readonly names: BytePath;
  readonly contents: string;
  readonly numbers: Float64Array;
}

export const Column = { mode: 0, size: 1, ino: 2, mtimeMs: 3, ctimeMs: 4, flags: 5 } as const;
export const COLUMNS = 6;
export const Flag = { young: 4, hardLinked: 8, ignored: 16, private: 32 } as const;
const KINDS = ["file", "link", "skipped"] as const;
const KIND_BITS = 3;

export const NO_FILES: FileTable = { names: "", contents: "", numbers: new Float64Array(0) };

export function newFile(entry: Content | Skipped, stamp: Stamp, hardLinked: boolean): FileNode {
  const { mode, size, ino, mtimeMs, ctimeMs, young } = stamp;
  const kind = entry.kind as FileNode["kind"];
  const content = entry.kind === "skipped" ? entry.reason : entry.oid;
  return { kind, content, mode, size, ino, mtimeMs, ctimeMs, young, hardLinked, ignored: false, private: false };
}

export function entryOfFile({ kind, content, mode, private: isPrivate }: FileNode): Content | Skipped {
  if (kind === "skipped") return { kind, reason: content as SkipReason };
  return { kind, oid: content, mode: kind === "link" ? LINK_MODE : mode & PERMISSIONS, private: isPrivate };
}

export function pack(files: ReadonlyMap<BytePath, FileNode>): FileTable {
  if (files.size === 0) return NO_FILES;
  const numbers = new Float64Array(files.size * COLUMNS);
  const contents = [];
  for (const file of files.values()) {
    const at = contents.length * COLUMNS;
    numbers[at + Column.mode] = file.mode;
    numbers[at + Column.size] = file.size;
    numbers[at + Column.ino] = file.ino;
    numbers[at + Column.mtimeMs] = file.mtimeMs;
    numbers[at + Column.ctimeMs] = file.ctimeMs;
    numbers[at + Column.flags] =
      KINDS.indexOf(file.kind) |
      (file.young ? Flag.young : 0) |
      (file.hardLinked ? Flag.hardLinked : 0) |
      (file.ignored ? Flag.ignored : 0) |
      (file.private ? Flag.private : 0);
    contents.push(file.content);
  }
  return { names: [...files.keys(), ""].join("/"), contents: [...contents, ""].join("/"), numbers };
}

export function unpack({ names, contents, numbers }: FileTable): Map<BytePath, FileNode> {
  const files = new Map<BytePath, FileNode>();
  const [nameList, contentList] = [names.split("/"), contents.split("/")];
  for (let row = 0, at = 0; at < numbers.length; row++, at += COLUMNS) {
    const flags = numbers[at + Column.flags] as number;
    files.set(nameList[row] as BytePath, {
      kind: KINDS[flags & KIND_BITS] as FileNode["kind"],
      content: contentList[row] as string,
      mode: numbers[at + Column.mode] as number,
      size: numbers[at + Column.size] as number,
      ino: numbers[at + Column.ino] as number,
      mtimeMs: numbers[at + Column.mtimeMs] as number,
      ctimeMs: numbers[at + Column.ctimeMs] as number,
      young: (flags & Flag.young) !== 0,
      hardLinked: (flags & Flag.hardLinked) !== 0,
      ignored: (flags & Flag.ignored) !== 0,
      private: (flags & Flag.private) !== 0,
    });
  }
  return files;
}
