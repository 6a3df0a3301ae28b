import { Pace } from "../core/pace.js";
import { type BytePath, childOf, onDisk } from "../core/paths.js";
import type { ObjectFormat } from "../git/objects.js";
import { COLUMNS, Column, type FileTable, Flag, NO_FILES, newFile, unpack } from "./file-table.js";
import { hashingSink, look, readFile, STREAM_ABOVE } from "./read.js";

export interface CheckedFolder extends Pick<FileTable, "names" | "numbers"> {
  readonly path: BytePath;
}

/** Work that reads the disk and changes nothing, so that any thread can do it. */
export const JOBS = {
  /** The files whose stamps no longer prove them unchanged. */
  findStale(root: BytePath, folders: readonly CheckedFolder[], onlyHardLinked = false): BytePath[] {
    const stale = [];
    for (const { path, names, numbers } of folders) {
      const nameList = names.split("/");
      const base = onDisk(root, path);
      // The usual case needs neither a test nor a conversion for each name.
      const prefix = typeof base === "string" && typeof onDisk("", names) === "string" ? `${base}/` : undefined;
      for (let row = 0, at = 0; at < numbers.length; row++, at += COLUMNS) {
        const flags = numbers[at + Column.flags] as number;
        if (onlyHardLinked && !(flags & Flag.hardLinked)) continue;
        const name = nameList[row] as BytePath;
        const stats = flags & Flag.young ? undefined : look(prefix ? prefix + name : onDisk(root, childOf(path, name)));
        const isSame =
          typeof stats === "object" &&
          stats.ctimeMs === numbers[at + Column.ctimeMs] &&
          stats.mtimeMs === numbers[at + Column.mtimeMs] &&
          stats.size === numbers[at + Column.size] &&
          stats.ino === numbers[at + Column.ino] &&
          stats.mode === numbers[at + Column.mode];
        if (!isSame) stale.push(childOf(path, name));
      }
    }
    return stale;
  },

  /** Names the content of the small files among `names`, without storing it. */
  async hash(
    root: BytePath,
    folders: readonly { path: BytePath; names: readonly BytePath[] }[],
    format: ObjectFormat,
  ): Promise<FileTable[]> {
    const context = { sink: hashingSink(format), maxFileSize: STREAM_ABOVE, pace: new Pace() };
    const tables = [];
    for (const { path, names } of folders) {
      const files = unpack(NO_FILES);
      for (const name of names) {
        const file = onDisk(root, childOf(path, name));
        const stats = look(file);
        if (typeof stats !== "object") continue;
        const reading = await readFile(file, stats, context);
        if (reading && reading.entry.kind !== "skipped")
          files.set(name, newFile(reading.entry, reading.stamp, stats.nlink > 1));
      }
      tables.push(files.pack(format));
    }
    return tables;
  },
};
