import { chmodSync, mkdirSync, renameSync, rmdirSync, symlinkSync, unlinkSync } from "node:fs";
import { hasErrno, ifExists } from "../../core/errors.js";
import { ancestorsOf, type BytePath, childOf, onDisk } from "../../core/paths.js";
import { isContent, OWNER_ACCESS, PERMISSIONS, sameEntry } from "../../files/entry.js";
import { look } from "../../files/read.js";
import { findSpelling, lookExactly } from "../../files/spelling.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import { hasRealAncestors, inspect } from "./disk.js";
import type { Blocked, Step } from "./steps.js";

const STAGED_AT_ONCE = 32;

/**
 * Carries out steps on the working files. Each is checked against the disk just before it is taken,
 * so repeating them after a crash is safe, and what has changed since it was saved is left alone.
 */
export class FileWriter {
  private readonly temporaries = new Map<Step, BytePath>();
  private readonly blocked: Blocked[] = [];

  /** `token` makes the temporary names, so that a later process can find them. */
  constructor(
    private readonly held: LockedWorkspace,
    private readonly steps: readonly Step[],
    token: string,
  ) {
    const notYetFolders = new Set(steps.filter(({ before }) => before?.kind !== "folder").map(({ path }) => path));
    for (const [at, step] of steps.entries()) {
      if (!isContent(step.after)) continue;
      const nearestFolder = ancestorsOf(step.path).find((folder) => !notYetFolders.has(folder)) ?? "";
      this.temporaries.set(step, childOf(nearestFolder, `.coppice-${token}-${at}.tmp`));
    }
  }

  /** Writes all new content beside where it belongs, so that a full disk strikes before any change. */
  async stage(): Promise<void> {
    const { root, objects, pace } = this.held;
    this.setFolderModes(this.steps, ({ before }) =>
      before?.kind === "folder" ? before.mode | OWNER_ACCESS : undefined,
    );
    const queue = [...this.temporaries].filter(([, temporary]) => hasRealAncestors(root, temporary));
    while (queue.length > 0) {
      const batch = queue.splice(-STAGED_AT_ONCE).map(async ([{ after }, temporary]) => {
        if (after?.kind === "link") symlinkSync(await objects.read(after.oid), onDisk(root, temporary));
        if (after?.kind === "file") await objects.writeTo(onDisk(root, temporary), after.oid, after.mode);
      });
      // All must end before a failure is cleaned up after.
      await Promise.allSettled(batch);
      await Promise.all(batch);
      await pace.step("writing", 0);
    }
  }

  removeTemporaries(): void {
    for (const temporary of this.temporaries.values()) {
      if (this.isReachable(temporary)) unlinkSync(this.at(temporary));
    }
  }

  /** Takes back all that `stage` has done. */
  abandon(): void {
    this.removeTemporaries();
    this.setFolderModes(this.steps.toReversed(), ({ before }) => (before?.kind === "folder" ? before.mode : undefined));
  }

  async finish(): Promise<Blocked[]> {
    const childrenFirst = this.steps.toReversed();
    for (const step of childrenFirst) await this.attempt(step, () => this.clear(step));
    for (const step of this.steps) await this.attempt(step, () => this.place(step));
    this.removeTemporaries();
    // A folder that could not be removed stays as it was.
    this.setFolderModes(
      childrenFirst,
      ({ before, after }) => [after, before].find((entry) => entry?.kind === "folder")?.mode,
    );
    return this.blocked;
  }

  private async attempt({ path }: Step, action: () => Promise<boolean>): Promise<void> {
    let reason: Blocked["reason"] | undefined;
    try {
      if (!(await action())) reason = "changing";
    } catch (error) {
      if (!hasErrno(error, "EACCES", "EPERM", "EBUSY", "EROFS", "EXDEV", "ENOENT", "EEXIST")) throw error;
      reason = "unwritable";
    }
    if (reason && !this.blocked.some((known) => known.path === path)) this.blocked.push({ path, reason });
    await this.held.pace.step("writing", 0.5);
  }

  /** Removes what a rename cannot simply replace. */
  private async clear({ path, before, after }: Step): Promise<boolean> {
    if (before === undefined || (after !== undefined && isContent(before) === isContent(after))) return true;
    const found = await inspect(this.held, path);
    if (found === undefined || (after !== undefined && found.kind === after.kind)) return true;
    if (before.kind === "folder")
      return found.kind === "folder" && (removeIfEmpty(this.at(path)) || after === undefined);
    if (!sameEntry(found, before)) return false;
    unlinkSync(this.at(path));
    return true;
  }

  private async place(step: Step): Promise<boolean> {
    const { path, before, after } = step;
    if (after === undefined) return true;
    const found = await inspect(this.held, path);
    if (found === undefined && !hasRealAncestors(this.held.root, path)) return false;
    const spelling = found === undefined ? findSpelling(this.held.root, path) : undefined;
    if (spelling !== undefined) return after.kind === "folder" && this.respell(spelling, path);
    if (after.kind === "folder") {
      if (found === undefined) mkdirSync(this.at(path), OWNER_ACCESS);
      return found === undefined || found.kind === "folder";
    }
    if (sameEntry(found, after)) return true;
    if (found !== undefined && !(isContent(found) && sameEntry(found, before))) return false;
    renameSync(this.at(this.temporaries.get(step) as BytePath), this.at(path));
    return true;
  }

  /** The file system takes `path` for another name that has stayed. A folder can be renamed; a file has not been saved. */
  private respell(spelling: BytePath, path: BytePath): boolean {
    const stats = look(this.at(spelling));
    if (typeof stats !== "object" || !stats.isDirectory()) return false;
    renameSync(this.at(spelling), this.at(path));
    return this.isReachable(path);
  }

  private setFolderModes(steps: readonly Step[], modeFor: (step: Step) => number | undefined): void {
    for (const step of steps) {
      const mode = modeFor(step);
      const stats = mode !== undefined && this.isReachable(step.path) ? look(this.at(step.path)) : undefined;
      if (typeof stats !== "object" || !stats.isDirectory() || (stats.mode & PERMISSIONS) === mode) continue;
      ifExists(() => chmodSync(this.at(step.path), mode as number));
    }
  }

  private isReachable(path: BytePath): boolean {
    return typeof lookExactly(this.held.root, path) === "object" && hasRealAncestors(this.held.root, path);
  }

  private at(path: BytePath): string | Buffer {
    return onDisk(this.held.root, path);
  }
}

function removeIfEmpty(folder: string | Buffer): boolean {
  try {
    rmdirSync(folder);
    return true;
  } catch (error) {
    if (hasErrno(error, "ENOTEMPTY", "EEXIST")) return false;
    throw error;
  }
}
