import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { describeHead } from "../checkpoints/history.js";
import { workspaceKey } from "../checkpoints/locked-workspace.js";
import type { Lineage } from "../checkpoints/state.js";
import { ifExists } from "../core/errors.js";
import { byBytes } from "../core/paths.js";
import type { Head } from "../git/head.js";
import { type WaitOptions, withLock } from "../store/lock.js";
import type { Setting } from "./copy-repository.js";
import type { Layout } from "./layout.js";
import { entryAt, type WorkspaceEntry } from "./registry.js";

/**
 * A removed workspace is its last checkpoint and its own folder, renamed. Later, what the checkpoint
 * provably holds is deleted from that folder, with the caches. Whatever else was there simply stays.
 */
export interface Removal {
  readonly entry: WorkspaceEntry;
  /** It was in the place that its name gives it. */
  readonly isOwnPlace: boolean;
  readonly checkpoint: number;
  readonly removedAt: string;
  readonly head: Head;
  readonly lineage: Lineage;
  /** Where the folder is, if it could not be renamed into the archive because that is on another file system. */
  readonly parkedAt?: string;
  /** The git settings of a branch that was deleted with it, such as its upstream. */
  readonly branchSettings?: readonly Setting[];
}

export interface RemovedWorkspace {
  readonly name: string;
  /** Where it was, and where `recover` puts it. */
  readonly path: string;
  readonly branch: string | null;
  readonly commit: string | null;
  /** Its last checkpoint. `recover` takes `name@checkpoint` for an earlier removal of one name. */
  readonly checkpoint: number;
  readonly removedAt: string;
}

export interface Archive {
  readonly folder: string;
  readonly record: string;
  readonly files: string;
  /** A worktree's own git folder: its HEAD, index and reflog, and its submodules. */
  readonly git: string;
  /** Exists while `files` may lack some of what the checkpoint holds. It becomes `sifted`. */
  readonly sifting: string;
  /** Exists once `files` holds only what the checkpoint does not. */
  readonly sifted: string;
}

const RECORD = "removal.json";
const LOCK = "lock";

function archivesOf({ storePath, opened }: Layout): string {
  // A git folder can only be renamed within the repository's own file system.
  return opened && !storePath.startsWith(opened.commonDir)
    ? join(opened.commonDir, "coppice-removed")
    : join(storePath, "removed");
}

export function archiveOf(layout: Layout, removal: Removal): Archive {
  const folder = join(archivesOf(layout), nameOfArchive(removal));
  const at = (name: string) => join(folder, name);
  return {
    folder,
    record: at(RECORD),
    files: removal.parkedAt ?? at("files"),
    git: at("git"),
    sifting: at("sifting"),
    sifted: at("sifted"),
  };
}

/** The place for a folder's archive on its own file system. */
export function parkingOf(layout: Layout, removal: Removal): string {
  const parent = removal.isOwnPlace ? layout.workspacesFolder : dirname(removal.entry.path);
  return join(parent, ".coppice-removed", nameOfArchive(removal));
}

function nameOfArchive({ entry, checkpoint }: Removal): string {
  return `${workspaceKey(entry.name)}@${checkpoint}`;
}

/** Newest first. */
export function listRemovals(layout: Layout): Removal[] {
  const removals = archiveFolders(layout).flatMap((folder) => readRemoval(layout, folder) ?? []);
  return removals.sort((a, b) => byBytes(b.removedAt, a.removedAt) || b.checkpoint - a.checkpoint);
}

export function listUnreadableArchives(layout: Layout): string[] {
  return archiveFolders(layout).filter((folder) => existsSync(join(folder, RECORD)) && !readRemoval(layout, folder));
}

function archiveFolders(layout: Layout): string[] {
  return (ifExists(() => readdirSync(archivesOf(layout))) ?? []).map((name) => join(archivesOf(layout), name));
}

/** One damaged record must not hide the others. */
function readRemoval(layout: Layout, folder: string): Removal | undefined {
  try {
    return relocate(layout, JSON.parse(readFileSync(join(folder, RECORD), "utf8")));
  } catch {
    return undefined;
  }
}

/** The project may have been moved since, or be a copy. */
function relocate(layout: Layout, removal: Removal): Removal {
  const { name, type, registration } = removal.entry;
  const commonDir = layout.opened?.commonDir ?? "";
  const place = removal.isOwnPlace ? entryAt(layout, name, type) : { ...removal.entry, commonDir };
  return {
    ...removal,
    parkedAt: removal.parkedAt && parkingOf(layout, removal),
    entry: { ...place, registration: registration && join(commonDir, "worktrees", basename(registration)) },
  };
}

/** `given` is a name, or `name@checkpoint`. */
export function findRemovals(layout: Layout, given: string): Removal[] {
  return listRemovals(layout).filter(({ entry, checkpoint }) =>
    [entry.name, `${entry.name}@${checkpoint}`].includes(given),
  );
}

/** Deletes the folders of removals that never happened, or were recovered. Call it only under the store's lock. */
export function clearEmptyArchives(layout: Layout): void {
  for (const folder of archiveFolders(layout)) {
    if (ifExists(() => readdirSync(folder))?.every((name) => name === LOCK))
      rmSync(folder, { recursive: true, force: true });
  }
}

export function withArchive<T>(archive: Archive, options: WaitOptions, work: () => Promise<T>): Promise<T> {
  return withLock(join(archive.folder, LOCK), "The archive", options, work);
}

export function describeRemoval({ entry: { name, path }, head, checkpoint, removedAt }: Removal): RemovedWorkspace {
  return { name, path, ...describeHead(head), checkpoint, removedAt };
}
