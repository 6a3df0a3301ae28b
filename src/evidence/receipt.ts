import { hash } from "node:crypto";
import type { Snapshot } from "../checkpoints/capture.js";
import { compare, TreeReader } from "../checkpoints/compare.js";
import type { LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { type BytePath, childOf, toBuffer, toText } from "../core/paths.js";
import { type Entry, gitModeOf, isContent } from "../files/entry.js";
import { listFolder, type StoredFolder } from "../files/manifest.js";
import { decodeCommit, encodeTree, hashObject, Mode, type Oid, type TreeEntry } from "../git/objects.js";

/** Exactly what was run. Private files and empty folders have no part in it, so it is equal on every machine. */
export interface Source {
  /** HEAD. Null where there is no commit. */
  readonly commit: string | null;
  readonly parents: readonly string[];
  /** The id that git gives the working files, byte for byte. For a clean checkout it is the commit's tree. */
  readonly tree: string;
  /** SHA-256 of how those files differ from the commit. */
  readonly patchHash: string;
  /** Those of them that the commit does not have. */
  readonly added: readonly string[];
}

/** `counts` says which of the files that the commit lacks belong to the source. */
export async function describeSource(
  { objects }: LockedWorkspace,
  { files, git }: Snapshot,
  counts: (added: string) => boolean = () => true,
): Promise<Source> {
  const commit = git?.head.commit;
  const head = commit === undefined ? undefined : decodeCommit(await objects.read(commit));
  const inGit = (entry: Entry | undefined) =>
    isContent(entry) && !entry.private ? `${gitModeOf(entry).toString(8)} ${entry.oid}` : "";
  // Without the manifest, only folders whose content differs are read. It is then asked about those paths alone.
  const reader = new TreeReader(objects, files);
  const differences = (await compare(objects, head, { tree: files.tree })).map(async ({ path, before }) => ({
    path,
    before: inGit(before),
    after: inGit(await reader.entry(path)),
  }));
  const all = (await Promise.all(differences)).filter(({ before, after }) => before !== after);
  const foreign = new Set(all.flatMap(({ path, before }) => (before === "" && !counts(toText(path)) ? [path] : [])));
  const changes = all.filter(({ path }) => !foreign.has(path));
  return {
    commit: commit ?? null,
    parents: head?.parents ?? [],
    tree: (await publicTree("", files, head)) ?? treeId([]),
    patchHash: hash("sha256", toBuffer(changes.map(({ path, after }) => `${after}\t${path}\0`).join(""))),
    added: changes.filter(({ before }) => before === "").map(({ path }) => toText(path)),
  };

  /** Undefined for a folder with no source in it. It reads only the folders that differ from the commit's. */
  async function publicTree(at: BytePath, folder: StoredFolder, committed?: StoredFolder): Promise<Oid | undefined> {
    if (folder.tree === committed?.tree) return folder.tree;
    const { entries, folders } = await listFolder(objects, folder);
    const inCommit = committed && (await listFolder(objects, committed)).folders;
    const describe = async ([name, entry]: [BytePath, Entry]): Promise<TreeEntry[]> => {
      const path = childOf(at, name);
      if (isContent(entry))
        return entry.private || foreign.has(path) ? [] : [{ name, mode: gitModeOf(entry), oid: entry.oid }];
      const below = folders.get(name);
      const oid = below && (await publicTree(path, below, inCommit?.get(name)));
      return oid ? [{ name, mode: Mode.tree, oid }] : [];
    };
    const kept = (await Promise.all([...entries].map(describe))).flat();
    return kept.length === 0 ? undefined : treeId(kept);
  }

  function treeId(entries: readonly TreeEntry[]): Oid {
    return hashObject(objects.format, "tree", encodeTree(entries));
  }
}
