import { gitModeOf, isContent } from "../../files/entry.js";
import type { IndexEntry, IndexFile } from "../../git/index-file.js";
import { emptyIndex } from "../../git/index-reader.js";
import { layerFlags } from "../../git/index-trees.js";
import type { Oid } from "../../git/objects.js";
import type { ObjectPool } from "../../store/object-pool.js";
import { compare } from "../compare.js";

export interface NewIndex {
  readonly bytes: Buffer;
  /** The blobs that it names and the present index may not. */
  readonly blobs: readonly Oid[];
}

/** The index file for the stored index `to`. `present` is the index that is stored as `from`. */
export async function buildIndex(objects: ObjectPool, present: IndexFile, from: Oid, to: Oid): Promise<NewIndex> {
  // A sparse index holds folders where the stored one has their files; git will fold them again.
  const startsOver = present.hasSparseFolders();
  const removed: IndexEntry[] = [];
  const added: IndexEntry[] = [];
  const blobs = [];
  for (const change of await compare(objects, startsOver ? undefined : { tree: from }, { tree: to })) {
    const slash = change.path.indexOf("/");
    const place = { path: change.path.slice(slash + 1), flags: layerFlags(change.path.slice(0, slash)) };
    const { before, after } = change;
    if (isContent(before)) removed.push({ ...place, mode: gitModeOf(before), oid: before.oid });
    if (isContent(after)) added.push({ ...place, mode: gitModeOf(after), oid: after.oid });
    if (isContent(after) && after.kind !== "submodule") blobs.push(after.oid);
  }
  return { bytes: (startsOver ? emptyIndex(present.format) : present).rewrite(removed, added), blobs };
}
