import { chmodSync, existsSync, renameSync, rmdirSync, type Stats, unlinkSync } from "node:fs";
import type { Snapshot } from "../checkpoints/capture.js";
import { readPublished, refPrefix } from "../checkpoints/records.js";
import { withStore } from "../checkpoints/session.js";
import { CoppiceError, hasErrno } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { type BytePath, childOf, onDisk, toBytePath } from "../core/paths.js";
import { CACHE_TAG, type Coverage, loadCoverage } from "../files/coverage.js";
import { writeSynced } from "../files/durable.js";
import { type Entry, isContent, PERMISSIONS, sameEntry } from "../files/entry.js";
import { IGNORE_FILE } from "../files/ignore-rules.js";
import { type Listing, listFolder, type StoredFolder } from "../files/manifest.js";
import { hashingSink, isUnreadable, look, readFile } from "../files/read.js";
import { listNames, openUp } from "../files/tree.js";
import type { WaitOptions } from "../store/lock.js";
import type { ObjectPool } from "../store/object-pool.js";
import { type Archive, archiveOf, listRemovals, type Removal, withArchive } from "./archive.js";
import type { ProjectContext } from "./context.js";
import { findUnreadable, isDamage } from "./read-back.js";

type Sifted = "caches" | "all";

/** Frees the room that removed workspaces still take. One whose checkpoint cannot be read back keeps all its files. */
export async function siftArchives(context: ProjectContext, options: WaitOptions): Promise<void> {
  for (const removal of listRemovals(context.layout)) {
    const archive = archiveOf(context.layout, removal);
    const isDue = () => [archive.record, archive.files].every(existsSync) && !existsSync(archive.sifted);
    const siftIfDue = async () => {
      if (!isDue()) return;
      const snapshot = await readLastSnapshot(context, removal, options);
      const ref = refPrefix(removal.entry.name) + removal.checkpoint;
      if (!snapshot || (await withStore(context, options, (store) => findUnreadable(store, [ref]))).length > 0) return;
      await writeSynced(archive.sifting, "");
      await sift(context, archive, snapshot, "all", options);
      renameSync(archive.sifting, archive.sifted);
    };
    if (!isDue()) continue;
    await withArchive(archive, { ...options, lockTimeoutMs: 0 }, siftIfDue).catch((error) => {
      // It is being recovered, or has been.
      if (!hasErrno(error, "ENOENT") && !(error instanceof CoppiceError && error.code === "busy")) throw error;
    });
  }
}

/** Undefined if damage has taken that checkpoint, even where a later one has got its number. */
export async function readLastSnapshot(context: ProjectContext, removal: Removal, options: WaitOptions) {
  const name = { workspace: removal.entry.name, id: removal.checkpoint };
  try {
    const { time, snapshot } = await readPublished(await context.publish(name, options), name);
    return time <= removal.removedAt ? snapshot : undefined;
  } catch (error) {
    if (isDamage(error)) return undefined;
    throw error;
  }
}

/** Deletes the caches from a removed workspace's folder and, with "all", each file that its checkpoint holds. */
export async function sift(
  context: ProjectContext,
  archive: Archive,
  snapshot: Snapshot,
  what: Sifted,
  options: WaitOptions,
) {
  const root = toBytePath(archive.files);
  const coverage = await loadCoverage(root, context.config);
  await context.withObjects(options, ({ objects, pace }) =>
    new Sieve(root, coverage, objects, pace, what).folder("", snapshot.files, false),
  );
}

class Sieve {
  private device: number | undefined;

  constructor(
    private readonly root: BytePath,
    private readonly coverage: Coverage,
    private readonly objects: ObjectPool,
    private readonly pace: Pace,
    private readonly what: Sifted,
  ) {}

  /** Answers whether the folder can go, now that it has been emptied. It enters no link and no other file system. */
  async folder(path: BytePath, stored: StoredFolder | undefined, isInCache: boolean): Promise<boolean> {
    const at = onDisk(this.root, path);
    const stats = this.look(path);
    this.device ??= stats?.dev;
    if (!stats?.isDirectory() || stats.dev !== this.device) return false;
    try {
      openUp(at, stats);
      return await this.empty(path, stored && (await listFolder(this.objects, stored)), isInCache);
    } catch (error) {
      // What another user has made, as a container does, stays.
      if (isUnreadable(error) || hasErrno(error, "ENOTEMPTY")) return false;
      throw error;
    } finally {
      if ((this.look(path) ?? stats).mode !== stats.mode) chmodSync(at, stats.mode & PERMISSIONS);
    }
  }

  private async empty(path: BytePath, listing: Listing | undefined, isInCache: boolean): Promise<boolean> {
    const names = listNames(onDisk(this.root, path));
    const has = (wanted: string) => names.some(({ name }) => name === wanted);
    // A repository that the checkpoint knows nothing of stays whole, even inside a cache.
    if (!listing && has(".git") && this.isRepository(path)) return false;
    const isIgnored = !listing || (listing.ignoreFile !== undefined && !listing.entries.has(IGNORE_FILE));
    const isCache = isInCache || (path !== "" && isIgnored && (this.coverage.isCache(path) || has(CACHE_TAG)));
    // The tag goes last, so that a sifting that is cut short still finds a cache here.
    names.sort((a, b) => Number(a.name === CACHE_TAG) - Number(b.name === CACHE_TAG));
    let left = 0;
    for (const { name, isFolder } of names) {
      const child = childOf(path, name);
      const entry = listing?.entries.get(name);
      let canGo: boolean;
      if (entry?.kind === "skipped" || (name === ".git" && listing)) canGo = false;
      else if (isFolder) canGo = await this.folder(child, listing?.folders.get(name), isCache);
      else canGo = entry ? await this.isHeld(child, entry) : isCache;
      if (canGo) (isFolder ? rmdirSync : unlinkSync)(onDisk(this.root, child));
      else left++;
      await this.pace.step("writing");
    }
    return left === 0 && (listing ? this.what === "all" : isCache);
  }

  /** Some tools put an empty `.git` file into their cache. */
  private isRepository(path: BytePath): boolean {
    const stats = this.look(childOf(path, ".git"));
    return !stats?.isFile() || stats.size > 0;
  }

  /** It reads the file, whatever any cache says: after this, the store has the only copy. */
  private async isHeld(path: BytePath, entry: Entry): Promise<boolean> {
    const { objects, pace } = this;
    const stats = this.what === "all" && isContent(entry) && objects.has(entry.oid) && this.look(path);
    if (!stats) return false;
    const context = { sink: hashingSink(objects.format), maxFileSize: Infinity, pace };
    return sameEntry((await readFile(onDisk(this.root, path), stats, context))?.entry, entry);
  }

  private look(path: BytePath): Stats | undefined {
    const stats = look(onDisk(this.root, path));
    return stats === "unreadable" ? undefined : stats;
  }
}
