import { type BytePath, byPath } from "../../core/paths.js";
import { type IndexEntry, IndexFlag, inIndexOrder } from "../../git/index-file.js";
import { layerFlags, layerName } from "../../git/index-trees.js";
import { decodeTree, encodeTree, Mode, type Oid } from "../../git/objects.js";
import { type Form, isStaged } from "./form.js";
import type { FormObjects } from "./objects.js";
import { diffTrees, editTree, findInTree, type TreeEdits } from "./trees.js";

/** What an index holds that belongs to this machine alone. */
export interface LocalEntries {
  /** Paths outside a sparse checkout. They travel as plain entries. */
  readonly absent: ReadonlySet<BytePath>;
  /** Private files that someone has staged. They do not travel. */
  readonly withheld: readonly IndexEntry[];
}

export type SplitIndex = Pick<Form, "staged" | "marks"> & LocalEntries;

export interface PathTests {
  /** Tells a sparse checkout from a flag set by hand. */
  isOnDisk(path: BytePath): Promise<boolean>;
  isPrivate(path: BytePath): Promise<boolean>;
}

/** Takes a checkpoint's index apart. */
export async function splitIndex(
  objects: FormObjects,
  { index, headTree }: { index: Oid; headTree: Oid },
  { isOnDisk, isPrivate }: PathTests,
): Promise<SplitIndex> {
  let plain = objects.emptyTree;
  const flagged: IndexEntry[] = [];
  for (const { name, oid } of decodeTree(objects.format, await objects.read(index))) {
    const flags = layerFlags(name);
    if (flags === 0) plain = oid;
    else
      for (const { path, after } of await diffTrees(objects, objects.emptyTree, oid))
        if (after) flagged.push({ path, mode: after.mode, oid: after.oid, flags });
  }
  const edits: TreeEdits = new Map();
  const [marks, withheld, absent] = [[] as IndexEntry[], [] as IndexEntry[], new Set<BytePath>()];
  for (const entry of flagged) {
    if (await isPrivate(entry.path)) {
      withheld.push(entry);
      continue;
    }
    if (entry.flags === IndexFlag.skipWorktree && !(await isOnDisk(entry.path))) absent.add(entry.path);
    else marks.push(entry);
    if (isStaged(entry)) edits.set(entry.path, entry);
  }
  const whole = await editTree(objects, plain, edits);
  for (const { path, after } of await diffTrees(objects, headTree, whole))
    if (after && (await isPrivate(path))) withheld.push({ path, mode: after.mode, oid: after.oid, flags: 0 });
  const staged = await editTree(objects, whole, new Map(withheld.map(({ path }) => [path, undefined])));
  return { staged, marks: marks.sort(inIndexOrder), absent, withheld: withheld.sort(byPath) };
}

/** The index of a form as a checkpoint stores it, with what belongs to this machine put back. */
export async function joinIndex(objects: FormObjects, form: Form, { absent, withheld }: LocalEntries): Promise<Oid> {
  const entries = [...form.marks];
  for (const path of absent) {
    const leaf = await findInTree(objects, form.staged, path);
    if (leaf) entries.push({ path, mode: leaf.mode, oid: leaf.oid, flags: IndexFlag.skipWorktree });
  }
  const marked = new Set(form.marks.map(({ path }) => path));
  for (const entry of withheld)
    if (!marked.has(entry.path) && !(await findInTree(objects, form.staged, entry.path))) entries.push(entry);

  const plain: TreeEdits = new Map(entries.map(({ path }) => [path, undefined]));
  const layers = new Map([[0, plain]]);
  for (const entry of entries) layers.set(entry.flags, (layers.get(entry.flags) ?? new Map()).set(entry.path, entry));
  const trees = [];
  for (const [flags, edits] of layers) {
    const oid = await editTree(objects, flags === 0 ? form.staged : undefined, edits);
    if (oid !== objects.emptyTree) trees.push({ name: layerName(flags), mode: Mode.tree, oid });
  }
  return objects.add("tree", encodeTree(trees));
}
