import { type BytePath, childOf, nameOf, namesAlong, parentOf } from "../core/paths.js";
import type { Oid } from "../git/objects.js";
import { isEnvFile } from "./coverage.js";
import { type Entry, type Folder, isContent, PERMISSIONS, type SkipReason } from "./entry.js";
import { type FileNode, type Files, type FileTable, NO_FILES, unpack } from "./file-table.js";
import type { Repository } from "./repository.js";
import { NO_STAMP, type Stamp } from "./stamp.js";

/** The stat cache: a folder as the last scan found it. */
export interface FolderNode {
  /** As of the last time that it was listed. */
  stamp: Stamp;
  mode: number;
  /** An ignored folder is searched for private files only. */
  ignored: boolean;
  /** It is not searched at all: a tagged cache, an ignored repository, or another workspace. */
  sealed: boolean;
  /** The watcher cannot vouch for it: it is on another file system, or its `.git` is half made. */
  unwatched: boolean;
  /** Covered files and skipped paths. */
  files: FileTable;
  /** All subfolders but caches. */
  readonly folders: Map<BytePath, FolderNode>;
  /** Whether git ignores each untracked name. A folder's name ends in a slash here. */
  verdicts: Map<BytePath, boolean> | undefined;
  /** The names that the index has here, with slashes between them. */
  trackedNames: string;
  /** Kept apart from the files, since it may ignore itself. */
  ignoreFile: FileNode | undefined;
  repository: Repository | undefined;
  summary: Summary;
}

/** What follows from all that is in a folder. */
export interface Summary {
  /** Undefined for a folder that a checkpoint leaves out. */
  readonly tree: Oid | undefined;
  readonly manifest: Oid | undefined;
  readonly files: number;
  readonly skipped: number;
  /** The private files other than `.env` ones. */
  readonly listed: number;
  /** Something here or below must be checked on every scan, watcher or not. */
  readonly volatile: boolean;
}

export function newFolder(): FolderNode {
  return {
    stamp: NO_STAMP,
    mode: 0,
    ignored: false,
    sealed: false,
    unwatched: false,
    files: NO_FILES,
    folders: new Map(),
    verdicts: undefined,
    trackedNames: "",
    ignoreFile: undefined,
    repository: undefined,
    summary: { tree: undefined, manifest: undefined, files: 0, skipped: 0, listed: 0, volatile: false },
  };
}

export function entryOfFolder({ summary, mode, repository }: FolderNode): Folder | undefined {
  if (summary.tree === undefined) return undefined;
  return { kind: "folder", mode: mode & PERMISSIONS, repository: repository !== undefined };
}

export function isListed(name: BytePath, entry: Entry): boolean {
  return isContent(entry) && entry.private === true && !isEnvFile(name);
}

/** Looks up paths in a stat cache, unpacking each folder once. */
export class NodeReader {
  private readonly unpacked = new Map<FileTable, Files>();

  constructor(readonly top: FolderNode) {}

  folder(path: BytePath): FolderNode | undefined {
    return namesAlong(path).reduce<FolderNode | undefined>((folder, name) => folder?.folders.get(name), this.top);
  }

  file(path: BytePath): FileNode | undefined {
    return this.filesBeside(path).get(nameOf(path));
  }

  /** What a checkpoint holds at `path`. */
  entry(path: BytePath): Entry | undefined {
    const folder = this.folder(path);
    if (folder) return entryOfFolder(folder);
    const files = this.filesBeside(path);
    const row = files.rowOf(nameOf(path));
    return row === undefined ? undefined : files.entryAt(row);
  }

  skipped(): { path: BytePath; reason: SkipReason }[] {
    return this.filesNear("skipped").flatMap(([path, entry]) =>
      entry.kind === "skipped" ? [{ path, reason: entry.reason }] : [],
    );
  }

  listed(): BytePath[] {
    return this.filesNear("listed").flatMap(([path, entry]) => (isListed(nameOf(path), entry) ? [path] : []));
  }

  /** The topmost paths that git ignores. */
  ignored(): { path: BytePath; isFolder: boolean }[] {
    return foldersOf(this.top, ({ ignored }) => !ignored).flatMap(([path, { verdicts = [] }]) =>
      [...verdicts]
        .filter(([, ignored]) => ignored)
        .map(([name]) => ({ path: childOf(path, name.replace(/\/$/, "")), isFolder: name.endsWith("/") })),
    );
  }

  /** The files of the folders that have some of this kind, in them or below. */
  private filesNear(kind: "skipped" | "listed"): [BytePath, Entry][] {
    return foldersOf(this.top, ({ summary }) => summary[kind] > 0).flatMap(([path, folder]) => {
      const files = unpack(folder.files);
      return files.names.map((name, row): [BytePath, Entry] => [childOf(path, name), files.entryAt(row)]);
    });
  }

  private filesBeside(path: BytePath): Files {
    const table = this.folder(parentOf(path))?.files ?? NO_FILES;
    const files = this.unpacked.get(table) ?? unpack(table);
    this.unpacked.set(table, files);
    return files;
  }
}

/** Each folder that `enter` accepts, with its path, parents first. */
export function foldersOf(
  top: FolderNode,
  enter: (folder: FolderNode) => boolean = () => true,
): [BytePath, FolderNode][] {
  const found: [BytePath, FolderNode][] = enter(top) ? [["", top]] : [];
  for (const [path, { folders }] of found) {
    folders.forEach((folder, name) => void (enter(folder) && found.push([childOf(path, name), folder])));
  }
  return found;
}
