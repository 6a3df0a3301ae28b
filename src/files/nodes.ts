import { type BytePath, childOf, namesAlong } from "../core/paths.js";
import type { Oid } from "../git/objects.js";
import { type Content, type Entry, LINK_MODE, PERMISSIONS, type Skipped, type SkipReason } from "./entry.js";
import type { Repository } from "./repository.js";
import { NO_STAMP, type Stamp } from "./stamp.js";

/** The stat cache: a workspace's files as the last scan found them. */
export type Node = FileNode | FolderNode;

export interface FileNode extends Stamp {
  readonly kind: "file" | "link" | "skipped";
  /** The blob's id, or for a skipped path the reason. */
  readonly content: string;
  /** It has other names, through which it can change unseen by the watcher. */
  readonly hardLinked: boolean;
  ignored: boolean;
  private: boolean;
}

export interface FolderNode {
  readonly kind: "folder";
  /** As of the last time that it was listed. */
  stamp: Stamp;
  mode: number;
  /** An ignored folder is searched for private files only. */
  ignored: boolean;
  /** It is not searched at all: a tagged cache, an ignored repository, or another workspace. */
  sealed: boolean;
  /** The watcher cannot vouch for it: it is on another file system, or its `.git` is half made. */
  unwatched: boolean;
  /** Covered files and skipped paths, and all folders but caches. */
  readonly children: Map<BytePath, Node>;
  /** Whether git ignores each untracked name. A folder's name ends in a slash here. */
  verdicts: Map<BytePath, boolean> | undefined;
  /** A digest of the names that the index had here when the children were last sorted out. */
  trackedNames: string;
  /** Kept apart from the children, since it may ignore itself. */
  ignoreFile: FileNode | undefined;
  repository: Repository | undefined;
  summary: Summary;
}

/** What follows from a folder's children. */
export interface Summary {
  /** Undefined for a folder that a checkpoint leaves out. */
  readonly tree: Oid | undefined;
  readonly manifest: Oid | undefined;
  readonly files: number;
  readonly skipped: number;
  /** Something here or below must be checked on every scan, watcher or not. */
  readonly volatile: boolean;
}

export function newFolder(): FolderNode {
  return {
    kind: "folder",
    stamp: NO_STAMP,
    mode: 0,
    ignored: false,
    sealed: false,
    unwatched: false,
    children: new Map(),
    verdicts: undefined,
    trackedNames: "",
    ignoreFile: undefined,
    repository: undefined,
    summary: { tree: undefined, manifest: undefined, files: 0, skipped: 0, volatile: false },
  };
}

export function newFile(entry: Content | Skipped, stamp: Stamp, hardLinked: boolean): FileNode {
  const { mode, size, ino, mtimeMs, ctimeMs, young } = stamp;
  const kind = entry.kind as FileNode["kind"];
  const content = entry.kind === "skipped" ? entry.reason : entry.oid;
  return { kind, content, mode, size, ino, mtimeMs, ctimeMs, young, hardLinked, ignored: false, private: false };
}

/** What a checkpoint holds for this node. */
export function entryOf(node: Node | undefined): Entry | undefined {
  if (node === undefined) return undefined;
  if (node.kind === "folder") {
    return node.summary.tree === undefined
      ? undefined
      : { kind: "folder", mode: node.mode & PERMISSIONS, repository: node.repository !== undefined };
  }
  if (node.kind === "skipped") return { kind: "skipped", reason: node.content as SkipReason };
  return {
    kind: node.kind,
    oid: node.content,
    mode: node.kind === "link" ? LINK_MODE : node.mode & PERMISSIONS,
    private: node.private,
  };
}

export function nodeAt(top: FolderNode, path: BytePath): Node | undefined {
  let node: Node | undefined = top;
  for (const name of namesAlong(path)) node = node?.kind === "folder" ? node.children.get(name) : undefined;
  return node;
}

/** Each folder that `enter` accepts, with its path, parents first. */
export function* foldersOf(
  folder: FolderNode,
  enter: (folder: FolderNode) => boolean = () => true,
  path: BytePath = "",
): Generator<[BytePath, FolderNode]> {
  if (!enter(folder)) return;
  yield [path, folder];
  for (const [name, child] of folder.children)
    if (child.kind === "folder") yield* foldersOf(child, enter, childOf(path, name));
}

export function skippedPaths(top: FolderNode): { path: BytePath; reason: SkipReason }[] {
  return [...foldersOf(top, ({ summary }) => summary.skipped > 0)].flatMap(([path, { children }]) =>
    [...children]
      .filter(([, node]) => node.kind === "skipped")
      .map(([name, node]) => ({ path: childOf(path, name), reason: (node as FileNode).content as SkipReason })),
  );
}

/** The topmost paths that git ignores. */
export function ignoredPaths(top: FolderNode): { path: BytePath; isFolder: boolean }[] {
  return [...foldersOf(top, ({ ignored }) => !ignored)].flatMap(([path, { verdicts = [] }]) =>
    [...verdicts]
      .filter(([, ignored]) => ignored)
      .map(([name]) => ({ path: childOf(path, name.replace(/\/$/, "")), isFolder: name.endsWith("/") })),
  );
}
