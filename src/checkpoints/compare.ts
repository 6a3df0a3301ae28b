import { type BytePath, byPath, childOf, nameOf, parentOf } from "../core/paths.js";
import { Selection } from "../core/selection.js";
import { type Entry, sameEntry } from "../files/entry.js";
import { type Listing, listFolder, type ObjectSource, type StoredFolder } from "../files/manifest.js";

export interface Change<E = Entry> {
  readonly path: BytePath;
  readonly before: E | undefined;
  readonly after: E | undefined;
}

const EMPTY: Listing = { entries: new Map(), folders: new Map() };

/**
 * What differs between two stored folders, parents first. It reads only the folders that differ.
 * Folders on the way to a selected path are included, and nothing below a skipped path is.
 */
export async function compare(
  source: ObjectSource,
  from: StoredFolder | undefined,
  to: StoredFolder | undefined,
  selection = Selection.everything,
): Promise<Change[]> {
  const changes: Change[] = [];
  if (!sameFolder(from, to)) await descend("", from, to);
  return changes.sort(byPath);

  async function descend(folder: BytePath, a: StoredFolder | undefined, b: StoredFolder | undefined): Promise<void> {
    const [left, right] = await Promise.all([a ? listFolder(source, a) : EMPTY, b ? listFolder(source, b) : EMPTY]);
    const below: Promise<void>[] = [];
    const compareName = (name: BytePath, before: Entry | undefined, after: Entry | undefined) => {
      const differs = !sameEntry(before, after) || isRepository(before) !== isRepository(after);
      const [was, is] = [left.folders.get(name), right.folders.get(name)];
      const differsBelow = !sameFolder(was, is) && before?.kind !== "skipped" && after?.kind !== "skipped";
      if (!(differs || differsBelow) || !selection.reaches(childOf(folder, name))) return;
      if (differs) changes.push({ path: childOf(folder, name), before, after });
      if (differsBelow) below.push(descend(childOf(folder, name), was, is));
    };
    for (const [name, before] of left.entries) compareName(name, before, right.entries.get(name));
    for (const [name, after] of right.entries) if (!left.entries.has(name)) compareName(name, undefined, after);
    await Promise.all(below);
  }
}

function sameFolder(a: StoredFolder | undefined, b: StoredFolder | undefined): boolean {
  return a?.tree === b?.tree && a?.manifest === b?.manifest;
}

export function isRepository(entry: Entry | undefined): boolean {
  return entry?.kind === "folder" && entry.repository === true;
}

/** Looks up paths in one stored folder, reading each folder on the way once. */
export class TreeReader {
  private readonly listings = new Map<BytePath, Promise<Listing | undefined>>();

  constructor(
    private readonly source: ObjectSource,
    private readonly top: StoredFolder,
  ) {}

  listing(path: BytePath): Promise<Listing | undefined> {
    const listing = this.listings.get(path) ?? this.list(path);
    this.listings.set(path, listing);
    return listing;
  }

  async entry(path: BytePath): Promise<Entry | undefined> {
    return (await this.listing(parentOf(path)))?.entries.get(nameOf(path));
  }

  private async list(path: BytePath): Promise<Listing | undefined> {
    const folder = path === "" ? this.top : (await this.listing(parentOf(path)))?.folders.get(nameOf(path));
    return folder && listFolder(this.source, folder);
  }
}
