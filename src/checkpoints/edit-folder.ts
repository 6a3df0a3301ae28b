import type { BytePath } from "../core/paths.js";
import { DEFAULT_FOLDER, type Entry } from "../files/entry.js";
import { NO_FILES, newFile, unpack } from "../files/file-table.js";
import { IGNORE_FILE } from "../files/ignore-rules.js";
import { listFolder, type StoredFolder, storeFolder } from "../files/manifest.js";
import { type FolderNode, newFolder } from "../files/nodes.js";
import type { Repository } from "../files/repository.js";
import { NO_STAMP } from "../files/stamp.js";
import type { Oid } from "../git/objects.js";
import type { ObjectPool } from "../store/object-pool.js";
import type { EntryList } from "./entry-list.js";

/** A stored folder as it would be after these edits. */
export async function editFolder(
  objects: ObjectPool,
  stored: StoredFolder | undefined,
  edits: EntryList,
): Promise<StoredFolder> {
  const listing = stored && (await listFolder(objects, stored));
  const entries = new Map<BytePath, Entry | undefined>(listing?.entries);
  const folders = new Map(listing?.folders);
  const { here, below } = splitEdits(edits);
  for (const [name, entry] of here) entries.set(name, entry);
  for (const [name, inside] of below) {
    if (!here.has(name) || [...inside.values()].some(Boolean)) {
      if (entries.get(name)?.kind !== "folder") entries.set(name, DEFAULT_FOLDER);
      folders.set(name, await editFolder(objects, folders.get(name), inside));
    }
  }

  const folder = newFolder();
  const files = unpack(NO_FILES);
  for (const [name, entry] of entries) {
    if (entry === undefined) continue;
    if (entry.kind !== "folder") {
      files.set(name, {
        ...newFile(entry, { ...NO_STAMP, mode: entry.kind === "skipped" ? 0 : entry.mode }, false),
        private: entry.kind !== "skipped" && entry.private === true,
      });
      continue;
    }
    const { tree, manifest } = folders.get(name) ?? (await editFolder(objects, undefined, new Map()));
    const child: FolderNode = {
      ...newFolder(),
      mode: entry.mode,
      repository: entry.repository ? repositoryWith(undefined) : undefined,
    };
    folder.folders.set(name, { ...child, summary: { ...child.summary, tree, manifest } });
  }
  const ignoreFile =
    listing?.ignoreFile && newFile({ kind: "file", oid: listing.ignoreFile, mode: 0 }, NO_STAMP, false);
  folder.ignoreFile = here.has(IGNORE_FILE) ? files.get(IGNORE_FILE) : ignoreFile || undefined;
  folder.repository = listing?.excludes ? repositoryWith(listing.excludes) : undefined;
  folder.files = files.pack(objects.format);
  const { tree, manifest } = storeFolder(folder, objects);
  return { tree: tree as Oid, manifest };
}

/** A manifest takes nothing from a repository but its outside rules. */
function repositoryWith(excludes: Oid | undefined): Repository {
  return { facts: { excludes } } as Repository;
}

/** Sorts edits into those of a folder's own names, and those of each folder in it. */
export function splitEdits<T>(edits: ReadonlyMap<BytePath, T>) {
  const here = new Map<BytePath, T>();
  const below = new Map<BytePath, Map<BytePath, T>>();
  for (const [path, edit] of edits) {
    const slash = path.indexOf("/");
    const name = path.slice(0, slash);
    if (slash < 0) here.set(path, edit);
    else below.set(name, (below.get(name) ?? new Map()).set(path.slice(slash + 1), edit));
  }
  return { here, below };
}
