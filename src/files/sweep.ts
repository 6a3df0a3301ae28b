import type { Pace } from "../core/pace.js";
import { type BytePath, childOf, onDisk } from "../core/paths.js";
import { COLUMNS, NO_FILES } from "./file-table.js";
import { Helper } from "./helper.js";
import { IGNORE_FILE } from "./ignore-rules.js";
import { type CheckedFolder, JOBS } from "./jobs.js";
import type { Marks } from "./marks.js";
import type { FolderNode } from "./nodes.js";
import { look } from "./read.js";
import { provesUnchanged, type Stamp } from "./stamp.js";

export interface SweepOptions {
  readonly root: BytePath;
  /** "unwatched" checks only what can change without the watcher hearing of it. */
  readonly reach: "everything" | "unwatched";
  /** Whether a folder's times move when its names do, on the file system of the top folder. */
  readonly trustsFolderStamps: boolean;
  readonly pace: Pace;
}

const FILES_PER_BATCH = 250;
/** Starting the helper costs about as much as checking this many files. */
const HELPER_PAYS_FROM = 15_000;

let filesSweptByProcess = 0;

/** Marks whatever the stat cache no longer vouches for. It reads no content and changes no node. */
export async function sweep(top: FolderNode, marks: Marks, options: SweepOptions): Promise<void> {
  const { root, reach, pace } = options;
  const files = reach === "everything" ? top.summary.files : 0;
  filesSweptByProcess += files;
  const helper = files > 4 * FILES_PER_BATCH && filesSweptByProcess > HELPER_PAYS_FROM ? await Helper.get() : undefined;
  const delegated = [];
  for (const { batch, size } of checkFolders(top, marks, options)) {
    if (helper?.hasRoom()) delegated.push({ batch, stale: helper.run("findStale", root, batch.map(detached)) });
    else marks.markFiles(JOBS.findStale(root, batch));
    await pace.step("scanning", size);
  }
  for (const { batch, stale } of delegated) marks.markFiles((await stale) ?? JOBS.findStale(root, batch));
}

/** A view into the loaded cache would take all of that cache with it to the other thread. */
function detached(folder: CheckedFolder): CheckedFolder {
  const { numbers } = folder;
  return numbers.byteLength === numbers.buffer.byteLength ? folder : { ...folder, numbers: numbers.slice() };
}

/** Checks the folders themselves, and gives their files in batches. */
function* checkFolders(
  top: FolderNode,
  marks: Marks,
  options: SweepOptions,
): Generator<{ batch: CheckedFolder[]; size: number }> {
  const { root, reach, trustsFolderStamps } = options;
  const isUnchanged = (path: BytePath, stamp: Stamp) => {
    const stats = look(onDisk(root, path));
    return typeof stats === "object" && provesUnchanged(stamp, stats);
  };
  let next = { batch: [] as CheckedFolder[], size: 0 };
  const pending = [{ path: "", folder: top, inherited: reach === "everything" }];
  for (const { path, folder, inherited } of pending) {
    const { files, ignoreFile, unwatched } = folder;
    const checksAll = inherited || unwatched;
    const ignorePath = childOf(path, IGNORE_FILE);
    if (checksAll && (!trustsFolderStamps || unwatched || !isUnchanged(path, folder.stamp)))
      marks.at(path).relist = true;
    if (ignoreFile && (checksAll || ignoreFile.hardLinked) && !isUnchanged(ignorePath, ignoreFile))
      marks.markFiles([ignorePath]);
    folder.folders.forEach((child, name) => {
      if (checksAll || child.summary.volatile)
        pending.push({ path: childOf(path, name), folder: child, inherited: checksAll });
    });

    const checked = { path, names: files.names, numbers: files.numbers };
    if (!checksAll) marks.markFiles(JOBS.findStale(root, [checked], true));
    for (const part of checksAll ? partsOf(checked) : [{ path, ...NO_FILES }]) {
      if (part.names !== "") next.batch.push(part);
      next.size += 1 + part.numbers.length / COLUMNS;
      if (next.size < FILES_PER_BATCH) continue;
      yield next;
      next = { batch: [], size: 0 };
    }
  }
  yield next;
}

/** A large folder is split, so that both threads share it and the event loop never waits long. */
function partsOf(folder: CheckedFolder): CheckedFolder[] {
  const rows = folder.numbers.length / COLUMNS;
  if (rows <= 2 * FILES_PER_BATCH) return [folder];
  const names = folder.names.split("/");
  return Array.from({ length: Math.ceil(rows / FILES_PER_BATCH) }, (_, part) => {
    const [first, end] = [part * FILES_PER_BATCH, (part + 1) * FILES_PER_BATCH];
    const numbers = folder.numbers.subarray(first * COLUMNS, end * COLUMNS);
    return { path: folder.path, names: names.slice(first, end).join("/"), numbers };
  });
}
