import type { BytePath } from "../core/paths.js";
import { type ObjectFormat, oidBytes } from "../git/objects.js";
import { type Content, LINK_MODE, PERMISSIONS, type Skipped, type SkipReason } from "./entry.js";
import type { Stamp } from "./stamp.js";

/** A file, link or skipped path, as a scan found it. */
export interface FileNode extends Stamp {
  readonly kind: (typeof KINDS)[number];
  /** The blob's id, or for a skipped path the reason. */
  readonly content: string;
  /** It has other names, through which it can change unseen by the watcher. */
  readonly hardLinked: boolean;
  ignored: boolean;
  private: boolean;
}

/**
 * One folder's files in columns, sorted by name. Checking, editing, saving and loading these makes no
 * object for each file, which is most of what a large stat cache would cost.
 */
export interface FileTable {
  /** Each name is followed by a slash. */
  readonly names: BytePath;
  /** Each is padded to the length of an id. */
  readonly contents: string;
  readonly numbers: Float64Array;
}

export const Column = { mode: 0, size: 1, ino: 2, mtimeMs: 3, ctimeMs: 4, flags: 5 } as const;
export const COLUMNS = 6;
export const Flag = { young: 4, hardLinked: 8, ignored: 16, private: 32 } as const;
const KINDS = ["file", "link", "skipped"] as const;
const KIND_BITS = 3;

export const NO_FILES: FileTable = { names: "", contents: "", numbers: new Float64Array(0) };

export function newFile(entry: Content | Skipped, stamp: Stamp, hardLinked: boolean): FileNode {
  const { mode, size, ino, mtimeMs, ctimeMs, young } = stamp;
  const kind = entry.kind as FileNode["kind"];
  const content = entry.kind === "skipped" ? entry.reason : entry.oid;
  return { kind, content, mode, size, ino, mtimeMs, ctimeMs, young, hardLinked, ignored: false, private: false };
}

export function unpack(table: FileTable): Files {
  return new Files(table);
}

/** Reads a table by name or by row, and gathers the changes that make the next. */
export class Files {
  /** The table's names, without the changes. */
  readonly names: readonly BytePath[];
  private readonly width: number;
  private readonly changes = new Map<BytePath, FileNode | undefined>();

  constructor(private readonly table: FileTable) {
    this.names = table.names.split("/").slice(0, -1);
    this.width = table.contents.length / this.names.length;
  }

  has(name: BytePath): boolean {
    return this.changes.has(name) ? this.changes.get(name) !== undefined : this.rowOf(name) !== undefined;
  }

  get(name: BytePath): FileNode | undefined {
    if (this.changes.has(name)) return this.changes.get(name);
    const row = this.rowOf(name);
    return row === undefined ? undefined : this.fileAt(row);
  }

  keys(): BytePath[] {
    const unchanged = this.names.filter((name) => !this.changes.has(name));
    return unchanged.concat([...this.changes.keys()].filter((name) => this.has(name)));
  }

  set(name: BytePath, file: FileNode): void {
    this.changes.set(name, file);
  }

  delete(name: BytePath): void {
    if (this.has(name)) this.changes.set(name, undefined);
  }

  rowOf(name: BytePath): number | undefined {
    const row = this.seek(name);
    return this.names[row] === name ? row : undefined;
  }

  flagsAt(row: number): number {
    return this.numberAt(row, Column.flags);
  }

  /** What a checkpoint holds for this row. */
  entryAt(row: number): Content | Skipped {
    const flags = this.flagsAt(row);
    const kind = KINDS[flags & KIND_BITS] as FileNode["kind"];
    if (kind === "skipped") return { kind, reason: this.contentAt(row) as SkipReason };
    const mode = kind === "link" ? LINK_MODE : this.numberAt(row, Column.mode) & PERMISSIONS;
    return { kind, oid: this.contentAt(row), mode, private: (flags & Flag.private) !== 0 };
  }

  fileAt(row: number): FileNode {
    const flags = this.flagsAt(row);
    return {
      kind: KINDS[flags & KIND_BITS] as FileNode["kind"],
      content: this.contentAt(row),
      mode: this.numberAt(row, Column.mode),
      size: this.numberAt(row, Column.size),
      ino: this.numberAt(row, Column.ino),
      mtimeMs: this.numberAt(row, Column.mtimeMs),
      ctimeMs: this.numberAt(row, Column.ctimeMs),
      young: (flags & Flag.young) !== 0,
      hardLinked: (flags & Flag.hardLinked) !== 0,
      ignored: (flags & Flag.ignored) !== 0,
      private: (flags & Flag.private) !== 0,
    };
  }

  /** The table with the changes. The rows between two changes are copied as one run. */
  pack(format: ObjectFormat): FileTable {
    const { table, width } = this;
    if (this.changes.size === 0) return table;
    const [names, contents]: [BytePath[], string[]] = [[], []];
    const numbers = new Float64Array(table.numbers.length + this.changes.size * COLUMNS);
    let [taken, filled] = [0, 0];
    const takeUpTo = (end: number) => {
      if (end <= taken) return;
      names.push(this.names.slice(taken, end).join("/"));
      contents.push(table.contents.slice(taken * width, end * width));
      numbers.set(table.numbers.subarray(taken * COLUMNS, end * COLUMNS), filled * COLUMNS);
      filled += end - taken;
    };
    for (const name of [...this.changes.keys()].sort()) {
      const row = this.seek(name);
      takeUpTo(row);
      taken = this.names[row] === name ? row + 1 : row;
      const file = this.changes.get(name);
      if (file === undefined) continue;
      names.push(name);
      contents.push(file.content.padEnd(2 * oidBytes(format)));
      writeNumbers(file, numbers, filled++ * COLUMNS);
    }
    takeUpTo(this.names.length);
    return {
      names: [...names, ""].join("/"),
      contents: contents.join(""),
      numbers: filled * COLUMNS === numbers.length ? numbers : numbers.slice(0, filled * COLUMNS),
    };
  }

  /** The first row whose name does not sort before `name`. */
  private seek(name: BytePath): number {
    let [low, high] = [0, this.names.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.names[middle] as BytePath) < name) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private contentAt(row: number): string {
    return this.table.contents.slice(row * this.width, (row + 1) * this.width).trimEnd();
  }

  private numberAt(row: number, column: number): number {
    return this.table.numbers[row * COLUMNS + column] as number;
  }
}

function writeNumbers(file: FileNode, numbers: Float64Array, at: number): void {
  numbers[at + Column.mode] = file.mode;
  numbers[at + Column.size] = file.size;
  numbers[at + Column.ino] = file.ino;
  numbers[at + Column.mtimeMs] = file.mtimeMs;
  numbers[at + Column.ctimeMs] = file.ctimeMs;
  numbers[at + Column.flags] =
    KINDS.indexOf(file.kind) |
    (file.young ? Flag.young : 0) |
    (file.hardLinked ? Flag.hardLinked : 0) |
    (file.ignored ? Flag.ignored : 0) |
    (file.private ? Flag.private : 0);
}
