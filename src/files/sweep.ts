import type { Pace } from "../core/pace.js";
import { type BytePath, childOf, onDisk } from "../core/paths.js";
import { IGNORE_FILE } from "./ignore-rules.js";
import type { Marks } from "./marks.js";
import type { FileNode, FolderNode } from "./nodes.js";
import { look } from "./read.js";
import { provesUnchanged } from "./stamp.js";

export interface SweepOptions {
  readonly root: BytePath;
  /** "unwatched" checks only what can change without the watcher hearing of it. */
  readonly reach: "everything" | "unwatched";
  /** Whether a folder's times move when its names do, on the file system of the top folder. */
  readonly trustsFolderStamps: boolean;
  readonly pace: Pace;
}

/** Marks whatever the stat cache no longer vouches for. It reads no content and changes no node. */
export async function sweep(top: FolderNode, marks: Marks, options: SweepOptions): Promise<void> {
  const { root, pace } = options;
  const pending: [BytePath, FolderNode, boolean][] = [["", top, options.reach === "everything"]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [path, folder, inherited] = next;
    const checksAll = inherited || folder.unwatched;
    if (checksAll) {
      const stats = look(onDisk(root, path));
      const isFolder = typeof stats === "object" && stats.isDirectory();
      const isTrusted = options.trustsFolderStamps && !folder.unwatched;
      if (!isFolder || !isTrusted || !provesUnchanged(folder.stamp, stats)) marks.at(path).relist = true;
      if (!isFolder) continue;
    }
    const check = (name: BytePath, file: FileNode) => {
      if (!checksAll && !file.hardLinked) return;
      const stats = look(onDisk(root, childOf(path, name)));
      if (typeof stats !== "object" || !provesUnchanged(file, stats)) marks.at(path).names.add(name);
    };
    for (const [name, child] of folder.children) {
      if (child.kind !== "folder") check(name, child);
      else if (checksAll || child.summary.volatile) pending.push([childOf(path, name), child, checksAll]);
    }
    if (folder.ignoreFile) check(IGNORE_FILE, folder.ignoreFile);
    await pace.step("scanning", checksAll ? folder.children.size : 0);
  }
}
