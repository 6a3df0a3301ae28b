import { splitEdits } from "../../checkpoints/edit-folder.js";
import { CoppiceError } from "../../core/errors.js";
import { type BytePath, byPath, childOf, namesAlong, toText } from "../../core/paths.js";
import type { ObjectSource } from "../../files/manifest.js";
import { decodeTree, encodeTree, Mode, type Oid, type TreeEntry } from "../../git/objects.js";
import type { FormObjects } from "./objects.js";

/** A file, a link or a submodule, as git has it. */
export type Leaf = Pick<TreeEntry, "mode" | "oid">;

export interface LeafChange {
  readonly path: BytePath;
  readonly before: Leaf | undefined;
  readonly after: Leaf | undefined;
}

export type TreeEdits = Map<BytePath, Leaf | undefined>;

/** Says whether to look at a path where `to` has a folder and `from` has none. */
type Gate = (path: BytePath, before: Leaf | undefined) => Promise<boolean>;

export function sameLeaf(a: Leaf | undefined, b: Leaf | undefined): boolean {
  return a?.oid === b?.oid && a?.mode === b?.mode;
}

/** The leaves in which two git trees differ. It reads only the folders that differ. */
export async function diffTrees(source: ObjectSource, from: Oid, to: Oid, enters?: Gate): Promise<LeafChange[]> {
  const changes: LeafChange[] = [];
  if (from !== to) await descend("", from, to);
  return changes.sort(byPath);

  async function descend(folder: BytePath, a: Oid | undefined, b: Oid | undefined): Promise<void> {
    const [left, right] = await Promise.all([listTree(source, a, folder), listTree(source, b, folder)]);
    const names = [...new Set([...left.keys(), ...right.keys()])];
    const differing = names.filter((name) => !sameLeaf(left.get(name), right.get(name)));
    await Promise.all(differing.map((name) => compareAt(childOf(folder, name), left.get(name), right.get(name))));
  }

  async function compareAt(path: BytePath, a: TreeEntry | undefined, b: TreeEntry | undefined): Promise<void> {
    const [before, after] = [leafOf(a), leafOf(b)];
    const [was, is] = [folderOf(a), folderOf(b)];
    if (is && !was && enters && !(await enters(path, before))) return;
    if (before || after) changes.push({ path, before, after });
    if (was || is) await descend(path, was, is);
  }
}

/** The entry at `path`, which may be a folder. */
export async function findInTree(source: ObjectSource, tree: Oid, path: BytePath): Promise<Leaf | undefined> {
  let entry: Leaf | undefined = { mode: Mode.tree, oid: tree };
  for (const name of namesAlong(path)) entry = (await listTree(source, folderOf(entry), path)).get(name);
  return entry;
}

/** The tree with these leaves put in or taken out. Folders come and go with what they hold. */
export async function editTree(objects: FormObjects, tree: Oid | undefined, edits: TreeEdits): Promise<Oid> {
  if (edits.size === 0) return tree ?? objects.emptyTree;
  const entries = new Map(await listTree(objects, tree, ""));
  const { here, below } = splitEdits(edits);
  for (const [name, leaf] of here) {
    if (leaf) entries.set(name, { name, mode: leaf.mode, oid: leaf.oid });
    else if (!folderOf(entries.get(name))) entries.delete(name);
  }
  for (const [name, inside] of below) {
    const was = folderOf(entries.get(name));
    const oid = await editTree(objects, was, inside);
    if (oid !== objects.emptyTree) entries.set(name, { name, mode: Mode.tree, oid });
    else if (was) entries.delete(name);
  }
  return objects.add("tree", encodeTree([...entries.values()]));
}

export function leafOf(entry: Leaf | undefined): Leaf | undefined {
  return entry?.mode === Mode.tree ? undefined : entry;
}

export function isFile(leaf: Leaf | undefined): leaf is Leaf {
  return leaf?.mode === Mode.file || leaf?.mode === Mode.executable;
}

export function folderOf(entry: Leaf | undefined): Oid | undefined {
  return entry?.mode === Mode.tree ? entry.oid : undefined;
}

/** Early versions of git wrote modes such as 100664, and git still reads them as the nearest usual one. */
function usualMode(mode: number): number {
  const type = mode & 0o170000;
  if (type === 0o100000) return mode & 0o100 ? Mode.executable : Mode.file;
  return type === Mode.tree || type === Mode.link ? type : Mode.submodule;
}

const listings = new WeakMap<Buffer, ReadonlyMap<BytePath, TreeEntry>>();

/** A name that is empty, repeated or holds a slash would let one path pass for another. */
export async function listTree(source: ObjectSource, tree: Oid | undefined, path: BytePath) {
  if (tree === undefined) return new Map<BytePath, TreeEntry>();
  const content = await source.read(tree);
  const known = listings.get(content);
  if (known) return known;
  const entries = decodeTree(source.format, content);
  const listing = new Map(entries.map((entry) => [entry.name, { ...entry, mode: usualMode(entry.mode) }]));
  if (listing.size < entries.length || entries.some(({ name }) => name === "" || name.includes("/"))) {
    throw new CoppiceError("refused", `Tree ${tree}, at "${toText(path) || "."}", has a malformed or repeated name.`, {
      hint: "Nothing was changed. `git fsck` says more.",
    });
  }
  listings.set(content, listing);
  return listing;
}
