import type { BytePath } from "../core/paths.js";
import { type Content, type Folder, isContent } from "../files/entry.js";
import { decodeTree, encodeTree, Mode, type Oid } from "../git/objects.js";
import type { ObjectPool } from "../store/object-pool.js";

/** What is to be at each of some paths. Undefined means nothing. */
export type EntryList = Map<BytePath, Content | Folder | undefined>;

const LIST = "list";

/** Stores the list in a tree, beside every blob that it names, so that they stay reachable. */
export function addEntryList(objects: ObjectPool, list: EntryList): Oid {
  const blobs = new Set([...list.values()].filter(isContent).map(({ oid }) => oid));
  const entries = [...blobs].map((oid) => ({ name: oid, mode: Mode.file, oid }));
  return objects.add(
    "tree",
    encodeTree([...entries, { name: LIST, mode: Mode.file, oid: objects.addJson([...list]) }]),
  );
}

export async function readEntryList(objects: ObjectPool, tree: Oid | undefined): Promise<EntryList> {
  if (tree === undefined) return new Map();
  const list = decodeTree(objects.format, await objects.read(tree)).find(({ name }) => name === LIST);
  const pairs = await objects.readJson<[BytePath, Content | Folder | null][]>(list?.oid as Oid);
  return new Map(pairs.map(([path, entry]) => [path, entry ?? undefined]));
}
