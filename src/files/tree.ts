import {
  chmodSync,
  constants,
  copyFileSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  rmdirSync,
  type Stats,
  symlinkSync,
  unlinkSync,
  utimesSync,
} from "node:fs";
import { copyFile } from "node:fs/promises";
import { ifExists } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { type BytePath, childOf, onDisk, toBuffer } from "../core/paths.js";
import { OWNER_ACCESS, PERMISSIONS } from "./entry.js";
import { isUnreadable, look, STREAM_ABOVE } from "./read.js";

export interface CopyOptions {
  readonly from: BytePath;
  readonly to: BytePath;
  readonly pace: Pace;
  /** Asked about each path below the first. */
  readonly includes?: (path: BytePath, stats: Stats) => boolean;
  /** Hears of each path that this user may not read, which is then passed over. Without it, that is an error. */
  readonly onUnreadable?: (path: BytePath) => void;
  /** What a copied link is to point at. The default is the very same text. */
  readonly retarget?: (path: BytePath, target: BytePath) => BytePath;
}

const COPY_FLAGS = constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL;

/** What is in a folder, and which of it is a real folder, with no `lstat` for each name. */
export function listNames(folder: string | Buffer): { name: BytePath; isFolder: boolean }[] {
  const list = (encoding: string) =>
    ifExists(() => readdirSync(folder, { withFileTypes: true, encoding: encoding as BufferEncoding }));
  // Text is much faster, but where a file system gives no types, Node can look a name up only by its bytes.
  const entries = (typeof folder === "string" && list("latin1")) || list("buffer") || [];
  return entries.map((entry) => ({
    name: (entry.name as string | Buffer).toString("latin1"),
    isFolder: entry.isDirectory(),
  }));
}

/**
 * Copies `path` from below one top to below another, by reflink where the file system has it. It
 * keeps modes and times, follows no link, replaces nothing, and passes over special files.
 */
export async function copyTree(path: BytePath, options: CopyOptions, stats?: Stats): Promise<void> {
  try {
    await copyEntry(path, options, stats ?? lstatSync(onDisk(options.from, path)));
  } catch (error) {
    if (!options.onUnreadable || !isUnreadable(error)) throw error;
    options.onUnreadable(path);
  }
}

async function copyEntry(path: BytePath, options: CopyOptions, stats: Stats): Promise<void> {
  const { pace, includes, retarget } = options;
  const [source, copy] = [onDisk(options.from, path), onDisk(options.to, path)];
  if (stats.isSymbolicLink()) {
    const target = readlinkSync(source, "latin1");
    symlinkSync(toBuffer(retarget?.(path, target) ?? target), copy);
  } else if (stats.isFile()) {
    if (stats.size > STREAM_ABOVE) await copyFile(source, copy, COPY_FLAGS);
    else copyFileSync(source, copy, COPY_FLAGS);
    // A build tool would take a copy with a new time for newer than its sources.
    utimesSync(copy, stats.atimeMs / 1000, stats.mtimeMs / 1000);
  } else if (stats.isDirectory()) {
    mkdirSync(copy, OWNER_ACCESS);
    for (const child of readdirSync(source, "latin1").map((name) => childOf(path, name))) {
      const found = lstatSync(onDisk(options.from, child), { throwIfNoEntry: false });
      if (found && includes?.(child, found) !== false) await copyTree(child, options, found);
    }
    chmodSync(copy, stats.mode & PERMISSIONS);
  }
  await pace.step("writing");
}

/** Deletes all at `path`, read-only folders too. It follows no link and enters no other file system. */
export async function deleteTree(path: BytePath, pace: Pace, device?: number): Promise<void> {
  const at = onDisk(path, "");
  const stats = look(at);
  if (typeof stats !== "object" || stats.dev !== (device ?? stats.dev)) return;
  if (!stats.isDirectory()) return ifExists(() => unlinkSync(at));
  openUp(at, stats);
  for (const { name, isFolder } of listNames(at)) {
    if (isFolder) await deleteTree(`${path}/${name}`, pace, stats.dev);
    else ifExists(() => unlinkSync(onDisk(path, name)));
    const pause = pace.step("writing");
    if (pause) await pause;
  }
  ifExists(() => rmdirSync(at));
}

/** Lets the owner list and change a folder. */
export function openUp(folder: string | Buffer, { mode }: Stats): void {
  if ((mode & OWNER_ACCESS) !== OWNER_ACCESS) chmodSync(folder, mode | OWNER_ACCESS);
}

/** The bytes of disk that all at `path` takes, leaving out files that have another name elsewhere. */
export async function measureTree(path: BytePath, pace: Pace): Promise<number> {
  const stats = look(onDisk(path, ""));
  if (typeof stats !== "object") return 0;
  if (!stats.isDirectory()) return stats.nlink === 1 ? stats.blocks * 512 : 0;
  let bytes = 0;
  for (const { name } of listNames(onDisk(path, ""))) bytes += await measureTree(`${path}/${name}`, pace);
  await pace.step("scanning");
  return bytes;
}
