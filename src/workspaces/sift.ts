import { chmodSync, existsSync, rmdirSync, unlinkSync, writeFileSync } from "node:fs";
import { readPublished, refPrefix } from "../checkpoints/records.js";
import { CoppiceError, hasErrno } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { type BytePath, childOf, onDisk, toBytePath } from "../core/paths.js";
import { CACHE_TAG, type Coverage, loadCoverage } from "../files/coverage.js";
import { type Entry, isContent, PERMISSIONS, sameEntry } from "../files/entry.js";
import { IGNORE_FILE } from "../files/ignore-rules.js";
import { listFolder, type StoredFolder } from "../files/manifest.js";
import { hashingSink, isUnreadable, look, readFile } from "../files/read.js";
import { listNames, openUp } from "../files/tree.js";
import type { WaitOptions } from "../store/lock.js";
import type { ObjectPool } from "../store/object-pool.js";
import { findUnreadable } from "../store/verify.js";
import { archiveOf, listRemovals, type Removal, withArchive } from "./archive.js";
import type { ProjectContext } from "./context.js";

/** Frees the room that removed workspaces still take. One whose checkpoint cannot be read back keeps all its files. */
export async function siftArchives(context: ProjectContext, options: WaitOptions): Promise<void> {
  for (const removal of listRemovals(context.layout)) {
    const archive = archiveOf(context.layout, removal);
    if (existsSync(archive.sifted)) continue;
    const siftIfStillThere = async () => {
      if (!existsSync(archive.record) || existsSync(archive.sifted)) return;
      const name = { workspace: removal.entry.name, id: removal.checkpoint };
      const store = await context.publish(name, options);
      if ((await findUnreadable(store, [refPrefix(name.workspace) + name.id])).length > 0) return;
      await sift(context, removal, "all", options);
      writeFileSync(archive.sifted, "");
    };
    await withArchive(archive, { ...options, lockTimeoutMs: 0 }, siftIfStillThere).catch((error) => {
      // It is being recovered, or has been.
      if (!hasErrno(error, "ENOENT") && !(error instanceof CoppiceError && error.code === "busy")) throw error;
    });
  }
}

/** Deletes the caches from a removed workspace's folder and, with "all", each file that its checkpoint holds. */
export async function sift(
  context: ProjectContext,
  removal: Removal,
  what: "caches" | "all",
  options: WaitOptions,
): Promise<void> {
  const name = { workspace: removal.entry.name, id: removal.checkpoint };
  const { snapshot } = await readPublished(await context.publish(name, options), name);
  const root = toBytePath(archiveOf(context.layout, removal).files);
  const coverage = await loadCoverage(root, context.config);
  await context.withObjects(options, ({ objects }) =>
    new Sieve(root, coverage, objects, new Pace(options), what).folder("", snapshot.files, false),
  );
}

class Sieve {
  constructor(
    private readonly root: BytePath,
    private readonly coverage: Coverage,
    private readonly objects: ObjectPool,
    private readonly pace: Pace,
    private readonly what: "caches" | "all",
  ) {}

  /** Answers whether the folder can go, now that it has been emptied. */
  async folder(path: BytePath, stored: StoredFolder | undefined, isInCache: boolean): Promise<boolean> {
    const at = onDisk(this.root, path);
    const stats = look(at);
    if (typeof stats !== "object" || !stats.isDirectory()) return false;
    try {
      openUp(at, stats);
      const names = listNames(at);
      // A repository that the checkpoint knows nothing of stays whole, even inside a cache.
      if (!stored && names.some(({ name, isFolder }) => name === ".git" && (isFolder || !isInCache))) return false;
      const listing = stored && (await listFolder(this.objects, stored));
      const isIgnored = !listing || (listing.ignoreFile !== undefined && !listing.entries.has(IGNORE_FILE));
      const looksLikeCache = this.coverage.isCache(path) || names.some(({ name }) => name === CACHE_TAG);
      const isCache = isInCache || (path !== "" && isIgnored && looksLikeCache);
      let left = 0;
      // The tag goes last, so that a sifting that is cut short still finds a cache here.
      for (const { name, isFolder } of names.sort(
        (a, b) => Number(a.name === CACHE_TAG) - Number(b.name === CACHE_TAG),
      )) {
        const child = childOf(path, name);
        const entry = listing?.entries.get(name);
        const canGo = isFolder
          ? name !== ".git" && (await this.folder(child, listing?.folders.get(name), isCache))
          : entry
            ? await this.isHeld(child, entry)
            : isCache;
        if (canGo) (isFolder ? rmdirSync : unlinkSync)(onDisk(this.root, child));
        else left++;
        await this.pace.step("writing");
      }
      return left === 0 && (stored ? this.what === "all" : isCache);
    } catch (error) {
      // What another user has made, as a container does, stays.
      if (isUnreadable(error) || hasErrno(error, "ENOTEMPTY")) return false;
      throw error;
    } finally {
      const now = look(at);
      if (typeof now === "object" && now.mode !== stats.mode) chmodSync(at, stats.mode & PERMISSIONS);
    }
  }

  /** It reads the file, whatever any cache says: after this, the store has the only copy. */
  private async isHeld(path: BytePath, entry: Entry): Promise<boolean> {
    const { objects, pace } = this;
    const stats = this.what === "all" && isContent(entry) && objects.has(entry.oid) && look(onDisk(this.root, path));
    if (typeof stats !== "object") return false;
    const reading = await readFile(onDisk(this.root, path), stats, {
      sink: hashingSink(objects.format),
      maxFileSize: Infinity,
      pace,
    });
    return sameEntry(reading?.entry, entry);
  }
}
