import { constants } from "node:os";
import { type BytePath, childOf } from "../core/paths.js";
import { Event, type Inotify, openInotify } from "./inotify.js";
import { Marks } from "./marks.js";

/** A folder that is gone or closed to us needs no watch: its parent reports when that changes. */
const HARMLESS = [
  constants.errno.ENOENT,
  constants.errno.ENOTDIR,
  constants.errno.EACCES,
  constants.errno.ENAMETOOLONG,
];

/** Editors and dev servers need watches too, so one process takes only these shares of the user's. */
const SHARES = { folders: 1 / 2, files: 1 / 8 };
/** A user has 128 by default, for all programs together. */
const MOST_WATCHERS = 32;

const openWatchers = new Set<Watcher>();

/** Turns the kernel's events into marks. It is read only on demand, so it keeps no process alive. */
export class Watcher {
  /** A folder could not be watched, so events can no longer be complete. */
  isExhausted = false;
  private readonly folders = new Map<number, BytePath>();
  private readonly files = new Map<number, BytePath>();
  private readonly watchesFiles: boolean;
  private marks = new Marks();

  private constructor(
    private readonly inotify: Inotify,
    private readonly root: BytePath,
    expectedFiles: number,
  ) {
    this.watchesFiles = expectedFiles <= this.spareWatches("files");
    // A deep scan meets every folder and file, and so watches each one.
    this.marks.deep = true;
    openWatchers.add(this);
  }

  static get hasRoom(): boolean {
    return openWatchers.size < MOST_WATCHERS;
  }

  static async start(root: BytePath, expectedFiles: number): Promise<Watcher | undefined> {
    const inotify = await openInotify();
    return inotify && new Watcher(inotify, root, expectedFiles);
  }

  /** Call it before listing the folder, so that no change falls between the two. */
  watchFolder(path: BytePath): void {
    this.isExhausted ||= this.spareWatches("folders") <= 0;
    if (this.isExhausted) return;
    const watch = this.inotify.watch(path === "" ? this.root : `${this.root}/${path}`, "folder");
    if (watch >= 0) this.folders.set(watch, path);
    else if (!HARMLESS.includes(-watch)) this.isExhausted = true;
  }

  /** Only a file's own watch hears of a new hard link to it, and of writes through that link. */
  watchFile(path: BytePath): void {
    if (!this.watchesFiles || this.spareWatches("files") <= 0) return;
    const watch = this.inotify.watch(`${this.root}/${path}`, "file");
    if (watch >= 0) this.files.set(watch, path);
  }

  /** What has changed since the last `take`. */
  peek(): Marks {
    for (const { watch, mask, name } of this.inotify.drain()) {
      const [folder, file] = [this.folders.get(watch), this.files.get(watch)];
      if (mask & (Event.overflow | Event.unmount)) this.marks.deep = true;
      else if (mask & Event.watchRemoved) this.forget(watch);
      else if (name === "" && file !== undefined) this.marks.markFiles([file]);
      else if (name === "" || folder === undefined) continue;
      else if (mask & Event.isFolder) this.marks.at(childOf(folder, name)).deep = true;
      else this.marks.at(folder).names.add(name);
    }
    return this.marks;
  }

  take(): Marks {
    const marks = this.peek();
    this.marks = new Marks();
    return marks;
  }

  close(): void {
    openWatchers.delete(this);
    this.inotify.close();
  }

  private spareWatches(kind: keyof typeof SHARES): number {
    let spare = this.inotify.limit * SHARES[kind];
    for (const watcher of openWatchers) spare -= watcher[kind].size;
    return spare;
  }

  private forget(watch: number): void {
    // No parent reports on the top folder.
    if (this.folders.get(watch) === "") this.marks.deep = true;
    this.folders.delete(watch);
    this.files.delete(watch);
  }
}
