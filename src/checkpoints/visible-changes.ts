import type { BytePath } from "../core/paths.js";
import type { Selection } from "../core/selection.js";
import { type Content, isContent, isSkippedFile } from "../files/entry.js";
import { lookExactly } from "../files/spelling.js";
import { IndexFlag } from "../git/index-file.js";
import { layerFlags } from "../git/index-trees.js";
import type { ObjectPool } from "../store/object-pool.js";
import type { Snapshot } from "./capture.js";
import { type Change, compare, TreeReader } from "./compare.js";
import { readEntryList } from "./entry-list.js";
import type { CheckpointRecord } from "./records.js";
import { hasRealAncestors } from "./restore/disk.js";

/** The later end of a comparison. */
export interface End {
  readonly snapshot: Snapshot;
  /** Whether something that the snapshot lacks was there all the same, since it had come to be ignored. */
  hides(gone: Change): boolean;
}

export function endAtPresent(root: BytePath, snapshot: Snapshot): End {
  const hides = ({ path, before }: Change) => {
    const stats = lookExactly(root, path);
    const isAlike = typeof stats === "object" && stats.isDirectory() === (before?.kind === "folder");
    return isAlike && hasRealAncestors(root, path);
  };
  return { snapshot, hides };
}

export async function endAtCheckpoint(objects: ObjectPool, { snapshot, hidden }: CheckpointRecord): Promise<End> {
  const paths = await readEntryList(objects, hidden);
  return { snapshot, hides: ({ path }) => paths.has(path) };
}

/** What really changed between two states. A path did not if it only left or entered the view. */
export async function visibleChanges(
  objects: ObjectPool,
  from: Snapshot,
  to: End,
  selection: Selection,
): Promise<Change[]> {
  const [sparseBefore, sparseAfter] = [sparseEntries(objects, from), sparseEntries(objects, to.snapshot)];
  const judge = async (change: Change): Promise<Change | undefined> => {
    const { path, before, after } = change;
    if (before?.kind === "skipped" || after?.kind === "skipped") {
      const isChange = isContent(before) || isContent(after) || (!after && isSkippedFile(before) && !to.hides(change));
      return isChange ? change : undefined;
    }
    if (before === undefined) {
      const indexed = await sparseBefore(path);
      if (!isContent(indexed) || after?.kind !== "file") return indexed ? undefined : change;
      // It came into a sparse checkout, where it may have been edited.
      return after.oid === indexed.oid ? undefined : { path, before: holding(objects, indexed, after), after };
    }
    if (after !== undefined) return change;
    if (to.hides(change)) return undefined;
    const indexed = await sparseAfter(path);
    // Git takes no edited file out of a checkout, so someone else did.
    const wasEdited = isContent(before) && isContent(indexed) && before.oid !== indexed.oid;
    return !indexed || (wasEdited && (await sparseBefore(path))) ? change : undefined;
  };
  const visible = [];
  for (const change of await compare(objects, from.files, to.snapshot.files, selection))
    visible.push(await judge(change));
  return visible.filter((change) => change !== undefined);
}

/** What the index has at a path that git is not to keep among the working files. */
export function sparseEntries(objects: ObjectPool, { git }: Snapshot) {
  const index = git && new TreeReader(objects, { tree: git.index });
  return async (path: BytePath) => {
    for (const layer of (await index?.listing(""))?.folders.keys() ?? []) {
      const entry = layerFlags(layer) & IndexFlag.skipWorktree && (await index?.entry(`${layer}/${path}`));
      if (entry) return entry;
    }
    return undefined;
  };
}

/** `file` with the index's content, which a partial clone may not have had. */
function holding(objects: ObjectPool, indexed: Content, file: Content): Content | undefined {
  return objects.has(indexed.oid) ? { ...file, oid: indexed.oid } : undefined;
}
