import { type BytePath, byBytes } from "../core/paths.js";
import {
  decodeTree,
  encodeTree,
  Mode,
  type ObjectFormat,
  type ObjectSink,
  type Oid,
  type TreeEntry,
  TreeWriter,
} from "../git/objects.js";
import { type Entry, entryFromGit, gitModeOf, isContent, type SkipReason } from "./entry.js";
import { Flag, unpack } from "./file-table.js";
import { entryOfFolder, type FolderNode, isListed, type Summary } from "./nodes.js";

/**
 * A folder is stored as two trees. The first holds its files, as git would. The second, the
 * manifest, holds what a tree cannot say, and exists only where there is something to say.
 */
export interface StoredFolder {
  readonly tree: Oid;
  readonly manifest?: Oid;
}

export interface Listing {
  readonly entries: ReadonlyMap<BytePath, Entry>;
  readonly folders: ReadonlyMap<BytePath, StoredFolder>;
  /** The folder's `.gitignore`, even if that was itself ignored. */
  readonly ignoreFile?: Oid;
  /** At the top of a repository, the rules from outside its working files. */
  readonly excludes?: Oid;
}

interface Note {
  mode?: number;
  private?: true;
  repository?: true;
  skipped?: SkipReason;
}

const NOTES = "notes";
const IGNORE_FILE = "gitignore";
const EXCLUDES = "excludes";
const FOLDER_SUFFIX = ".d";

/** Stores a folder whose subfolders are stored already. */
export function storeFolder(folder: FolderNode, sink: ObjectSink): Summary {
  const files = unpack(folder.files);
  const { names } = files;
  // In git's order, as if each name ended in a slash.
  const folderKeys = [...folder.folders.keys()].map((name) => `${name}/`).sort();
  const tree = new TreeWriter(names.length + folderKeys.length, folder.files.names.length + folderKeys.join("").length);
  const manifest: TreeEntry[] = [];
  const notes: [BytePath, Note][] = [];
  const volatile = folder.unwatched || folder.repository !== undefined;
  const totals = { files: names.length, skipped: 0, listed: 0, volatile };
  const add = (name: BytePath, entry: Entry, oid: Oid) => {
    const note = noteOn(entry);
    if (note) notes.push([name, note]);
    if (isListed(name, entry)) totals.listed++;
    if (entry.kind === "skipped") totals.skipped++;
    else tree.add(name, gitModeOf(entry), oid);
  };
  let row = 0;
  const addFilesBefore = (key: BytePath | undefined) => {
    for (; row < names.length && (key === undefined || (names[row] as BytePath) < key); row++) {
      const entry = files.entryAt(row);
      add(names[row] as BytePath, entry, isContent(entry) ? entry.oid : "");
      totals.volatile ||= (files.flagsAt(row) & Flag.hardLinked) !== 0;
    }
  };
  for (const key of folderKeys) {
    addFilesBefore(key);
    const name = key.slice(0, -1);
    const child = folder.folders.get(name) as FolderNode;
    const { summary } = child;
    const entry = entryOfFolder(child);
    if (entry) add(name, entry, summary.tree as Oid);
    if (summary.manifest) manifest.push({ name: name + FOLDER_SUFFIX, mode: Mode.tree, oid: summary.manifest });
    totals.files += summary.files;
    totals.skipped += summary.skipped;
    totals.listed += summary.listed;
    totals.volatile ||= summary.volatile;
  }
  addFilesBefore(undefined);
  if (folder.sealed || (folder.ignored && tree.content.length + notes.length === 0))
    return { tree: undefined, manifest: undefined, ...totals };

  const addBlob = (name: string, oid: Oid | undefined) => oid && manifest.push({ name, mode: Mode.file, oid });
  if (notes.length > 0)
    addBlob(NOTES, sink.add("blob", Buffer.from(JSON.stringify(notes.sort(([a], [b]) => byBytes(a, b))))));
  if (folder.ignoreFile?.kind === "file") addBlob(IGNORE_FILE, folder.ignoreFile.content);
  addBlob(EXCLUDES, folder.repository?.facts.excludes);
  totals.volatile ||= folder.ignoreFile?.hardLinked ?? false;
  return {
    tree: sink.add("tree", tree.content),
    manifest: manifest.length === 0 ? undefined : sink.add("tree", encodeTree(manifest)),
    ...totals,
  };
}

function noteOn(entry: Entry): Note | undefined {
  if (entry.kind === "skipped") return { skipped: entry.reason };
  const note: Note = {};
  if (entry.mode !== entryFromGit(gitModeOf(entry), "").mode) note.mode = entry.mode;
  if (entry.kind === "folder" && entry.repository) note.repository = true;
  if (entry.kind !== "folder" && entry.private) note.private = true;
  return note.mode !== undefined || note.repository || note.private ? note : undefined;
}

export interface ObjectSource {
  readonly format: ObjectFormat;
  read(oid: Oid): Promise<Buffer>;
}

export async function listFolder(source: ObjectSource, folder: StoredFolder): Promise<Listing> {
  const readTree = async (oid: Oid | undefined) =>
    oid === undefined ? [] : decodeTree(source.format, await source.read(oid));
  const [files, manifestEntries] = await Promise.all([readTree(folder.tree), readTree(folder.manifest)]);
  const manifest = new Map(manifestEntries.map(({ name, oid }) => [name, oid]));

  const entries = new Map<BytePath, Entry>();
  const folders = new Map<BytePath, StoredFolder>();
  for (const { name, mode, oid } of files) {
    entries.set(name, entryFromGit(mode, oid));
    if (mode === Mode.tree) folders.set(name, { tree: oid, manifest: manifest.get(name + FOLDER_SUFFIX) });
  }
  const notesOid = manifest.get(NOTES);
  const notes: [BytePath, Note][] = notesOid === undefined ? [] : JSON.parse((await source.read(notesOid)).toString());
  for (const [name, { skipped, ...note }] of notes) {
    entries.set(name, skipped ? { kind: "skipped", reason: skipped } : { ...(entries.get(name) as Entry), ...note });
  }
  return { entries, folders, ignoreFile: manifest.get(IGNORE_FILE), excludes: manifest.get(EXCLUDES) };
}
