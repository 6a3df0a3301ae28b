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

/** Turns the kernel's events into marks. It is read only on demand, so it keeps no process alive. */
export class Watcher {
  /** The kernel has refused a watch, so events can no longer be complete. */
  isExhausted = false;
  private readonly folders = new Map<number, BytePath>();
  private marks = new Marks();

  private constructor(
    private readonly inotify: Inotify,
    private readonly root: BytePath,
  ) {
    // A deep scan lists every folder, and so watches each one.
    this.marks.deep = true;
  }

  static async start(root: BytePath): Promise<Watcher | undefined> {
    const inotify = await openInotify();
    return inotify && new Watcher(inotify, root);
  }

  /** Call it before listing the folder, so that no change falls between the two. */
  watch(folder: BytePath): void {
    const watch = this.inotify.watchFolder(`${this.root}/${folder}`.replace(/\/$/, ""));
    if (watch >= 0) this.folders.set(watch, folder);
    else if (!HARMLESS.includes(-watch)) this.isExhausted = true;
  }

  /** What has changed since the last `take`. */
  peek(): Marks {
    for (const { watch, mask, name } of this.inotify.drain()) {
      const folder = this.folders.get(watch);
      if (mask & (Event.overflow | Event.unmount)) this.marks.deep = true;
      else if (mask & Event.watchRemoved) this.forget(watch, folder);
      else if (folder === undefined || name === "") continue;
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
    this.inotify.close();
  }

  private forget(watch: number, folder: BytePath | undefined): void {
    this.folders.delete(watch);
    // No parent reports on the top folder.
    if (folder === "") this.marks.deep = true;
  }
}
