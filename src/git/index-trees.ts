import type { Pace } from "../core/pace.js";
import type { BytePath } from "../core/paths.js";
import { type IndexChild, type IndexFile, IndexFlag } from "./index-file.js";
import { encodeTree, hashObject, Mode, type Oid, type TreeEntry } from "./objects.js";

/**
 * One folder of an index, as git trees. Entries are sorted into layers by their stage and flags,
 * with one tree for each, so the plain layer of a clean index is the very tree that HEAD has.
 */
export interface IndexFolder {
  /** The folder's tree in each layer that has one, by the layer's flags. */
  readonly layers: ReadonlyMap<number, Oid>;
  /** The names in it, with slashes between them. */
  readonly names: string;
  /** Each `offset` counts bytes from this folder's first entry, so a reused folder stays right. */
  readonly folders: ReadonlyMap<BytePath, { readonly offset: number; readonly folder: IndexFolder }>;
  readonly byteLength: number;
}

export interface IndexTrees {
  readonly index: IndexFile;
  readonly top: IndexFolder;
  /** One tree that holds each layer under its name. */
  readonly oid: Oid;
}

export type TreeListener = (oid: Oid, content: Buffer, entries: readonly TreeEntry[]) => void;

interface Earlier {
  readonly folder: IndexFolder;
  readonly offset: number;
}

/** Folders whose bytes are the same as in `previous` are reused. `onTree` hears of all others. */
export async function buildIndexTrees(
  index: IndexFile,
  previous: IndexTrees | undefined,
  onTree: TreeListener,
  pace: Pace,
): Promise<IndexTrees> {
  const top = await build(
    "",
    { first: 0, end: index.size },
    previous && { folder: previous.top, offset: previous.index.offsetOf(0) },
  );
  const layers = [...top.layers].map(([flags, oid]) => ({ name: layerName(flags), mode: Mode.tree, oid }));
  return { index, top, oid: addTree(layers) };

  async function build(
    prefix: BytePath,
    range: { first: number; end: number },
    earlier?: Earlier,
  ): Promise<IndexFolder> {
    const [start, end] = [index.offsetOf(range.first), index.offsetOf(range.end)];
    if (
      earlier &&
      previous?.index.bytes.compare(
        index.bytes,
        start,
        end,
        earlier.offset,
        earlier.offset + earlier.folder.byteLength,
      ) === 0
    ) {
      return earlier.folder;
    }
    const children = index.children(prefix, range.first);
    const folders = new Map<BytePath, Earlier>();
    const entriesByLayer = new Map<number, TreeEntry[]>();
    const place = (flags: number, entry: TreeEntry) =>
      entriesByLayer.get(flags)?.push(entry) ?? entriesByLayer.set(flags, [entry]);
    for (const child of children) {
      const { name, first } = child;
      if (!child.isFolder) {
        place(index.flagsOf(first), { name, mode: index.modeAt(first), oid: index.oidAt(first) });
        continue;
      }
      const was = earlier?.folder.folders.get(name);
      const folder = await build(
        `${prefix}${name}/`,
        child,
        earlier && was && { ...was, offset: earlier.offset + was.offset },
      );
      folders.set(name, { folder, offset: index.offsetOf(first) - start });
      for (const [flags, oid] of folder.layers) place(flags, { name, mode: Mode.tree, oid });
    }
    await pace.step("scanning", 0);
    const layers = new Map([...entriesByLayer].map(([flags, entries]) => [flags, addTree(entries)]));
    return { layers, names: joinNames(children), folders, byteLength: end - start };
  }

  function addTree(entries: TreeEntry[]): Oid {
    const content = encodeTree(entries);
    const oid = hashObject(index.format, "tree", content);
    onTree(oid, content, entries);
    return oid;
  }
}

/** A folder's name is followed by an empty one. */
export function joinNames(children: readonly IndexChild[]): BytePath {
  return children.map(({ name, isFolder }) => (isFolder ? `${name}/` : name)).join("/");
}

const FLAG_NAMES = [
  ["assume-unchanged", IndexFlag.assumeUnchanged],
  ["intent-to-add", IndexFlag.intentToAdd],
  ["skip-worktree", IndexFlag.skipWorktree],
] as const;

export function layerName(flags: number): string {
  const marks = FLAG_NAMES.filter(([, flag]) => flags & flag).map(([name]) => name);
  return [`stage-${(flags & IndexFlag.stage) >> 12}`, ...marks].join("+");
}

export function layerFlags(name: string): number {
  const stage = Number(name["stage-".length]) << 12;
  return FLAG_NAMES.reduce((flags, [mark, flag]) => (name.includes(mark) ? flags | flag : flags), stage);
}
