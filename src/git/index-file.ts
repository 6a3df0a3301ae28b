import { createHash } from "node:crypto";
import { type BytePath, byPath } from "../core/paths.js";
import { Mode, type ObjectFormat, type Oid, oidBytes } from "./objects.js";

export interface IndexEntry {
  readonly path: BytePath;
  readonly mode: number;
  readonly oid: Oid;
  /** The entry's two flag words as one number, without the name length and the "extended" bit. */
  readonly flags: number;
}

export const IndexFlag = {
  stage: 0x3000,
  assumeUnchanged: 0x8000,
  intentToAdd: 0x2000_0000,
  skipWorktree: 0x4000_0000,
} as const;

/** The entries from `first` up to `end` that share one name in a folder. */
export interface IndexChild {
  readonly name: BytePath;
  readonly first: number;
  readonly end: number;
  readonly isFolder: boolean;
}

export const HEADER_SIZE = 12;
export const OID_AT = 40;
export const EXTENDED = 0x4000;
export const NAME_LENGTH = 0xfff;
const MTIME_AT = 8;
const MODE_AT = 24;
const SIZE_AT = 36;

export function paddedSize(unpadded: number): number {
  return (unpadded + 8) & ~7;
}

/**
 * The entries of a git index, left in the byte layout of version 3 and decoded on demand: a large
 * index is then searched, compared and rewritten at the speed of memory.
 */
export class IndexFile {
  private readonly flagsAt: number;

  constructor(
    readonly format: ObjectFormat,
    readonly bytes: Buffer,
    /** Where each entry starts, and then where the last one ends. */
    private readonly offsets: Uint32Array,
    /** When git wrote the file, in milliseconds. */
    readonly writtenAt: number,
  ) {
    this.flagsAt = OID_AT + oidBytes(format);
  }

  get size(): number {
    return this.offsets.length - 1;
  }

  offsetOf(position: number): number {
    return this.offsets[position] as number;
  }

  rawAt(position: number): Buffer {
    return this.bytes.subarray(this.offsetOf(position), this.offsetOf(position + 1));
  }

  pathAt(position: number): BytePath {
    const flagsAt = this.offsetOf(position) + this.flagsAt;
    const flags = this.bytes.readUInt16BE(flagsAt);
    const start = flagsAt + (flags & EXTENDED ? 4 : 2);
    const length = flags & NAME_LENGTH;
    return this.bytes.toString("latin1", start, length < NAME_LENGTH ? start + length : this.bytes.indexOf(0, start));
  }

  modeAt(position: number): number {
    return this.bytes.readUInt32BE(this.offsetOf(position) + MODE_AT);
  }

  oidAt(position: number): Oid {
    const at = this.offsetOf(position);
    return this.bytes.toString("hex", at + OID_AT, at + this.flagsAt);
  }

  flagsOf(position: number): number {
    const at = this.offsetOf(position) + this.flagsAt;
    const flags = this.bytes.readUInt16BE(at);
    const extended = flags & EXTENDED ? this.bytes.readUInt16BE(at + 2) : 0;
    return (extended << 16) | (flags & (IndexFlag.stage | IndexFlag.assumeUnchanged));
  }

  /** The first position whose path does not sort before `path`. */
  seek(path: BytePath, first = 0, end = this.size): number {
    let [low, high] = [first, end];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.pathAt(middle) < path) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** What lies directly in a folder. `prefix` is the folder's path with its slash, or empty. */
  children(prefix: BytePath, first = this.seek(prefix)): IndexChild[] {
    const children = [];
    for (let at = first; at < this.size; ) {
      const path = this.pathAt(at);
      if (!path.startsWith(prefix)) break;
      const slash = path.indexOf("/", prefix.length);
      const name = path.slice(prefix.length, slash < 0 ? undefined : slash);
      // A sparse index holds a whole folder as one entry, whose path ends in a slash.
      const isFolder = slash >= 0 && slash < path.length - 1;
      // "0" is the byte after "/".
      const end = isFolder ? this.seek(`${prefix}${name}0`, at) : at + 1;
      if (name !== "") children.push({ name, first: at, end, isFolder });
      at = end;
    }
    return children;
  }

  /** The entry's object, if git last saw the file with this size and modification time. */
  oidIfUnmodified(path: BytePath, file: { size: number; mtimeMs: number }): Oid | undefined {
    const position = this.seek(path);
    if (position === this.size || this.pathAt(position) !== path) return undefined;
    const raw = this.rawAt(position);
    const mtimeMs = raw.readUInt32BE(MTIME_AT) * 1000 + raw.readUInt32BE(MTIME_AT + 4) / 1e6;
    const same = raw.readUInt32BE(SIZE_AT) === file.size && Math.abs(mtimeMs - file.mtimeMs) < 0.001;
    return same ? this.oidAt(position) : undefined;
  }

  hasSparseFolders(): boolean {
    for (let position = 0; position < this.size; position++) if (this.modeAt(position) === Mode.tree) return true;
    return false;
  }

  /** A whole index file with these changes. The other entries keep their cached file status. */
  rewrite(removed: readonly IndexEntry[], added: readonly IndexEntry[]): Buffer {
    const kept = this.withoutRacyStatus();
    const edits = [
      ...removed.map((entry) => ({ entry, adds: false })),
      ...added.map((entry) => ({ entry, adds: true })),
    ];
    // At one path and stage, the new entry goes in first and the old one is then passed over.
    edits.sort((a, b) => inIndexOrder(a.entry, b.entry) || Number(b.adds) - Number(a.adds));

    const header = Buffer.from("DIRC\0\0\0\x03\0\0\0\0", "latin1");
    header.writeUInt32BE(this.size - removed.length + added.length, 8);
    const pieces: Buffer[] = [header];
    let copied = 0;
    for (const { entry, adds } of edits) {
      let position = this.seek(entry.path, copied);
      while (position < this.size && inIndexOrder(this.keyAt(position), entry) < 0) position++;
      pieces.push(kept.subarray(this.offsetOf(copied), this.offsetOf(position)));
      if (adds) pieces.push(encodeEntry(entry));
      copied = adds ? position : position + 1;
    }
    pieces.push(kept.subarray(this.offsetOf(copied), this.offsetOf(this.size)));
    const checksum = createHash(this.format);
    for (const piece of pieces) checksum.update(piece);
    return Buffer.concat([...pieces, checksum.digest()]);
  }

  keyAt(position: number): IndexKey {
    return { path: this.pathAt(position), flags: this.flagsOf(position) };
  }

  /** Git distrusts entries as young as their index. A newer file would hide that, so void them. */
  private withoutRacyStatus(): Buffer {
    const bytes = Buffer.from(this.bytes);
    const second = Math.floor(this.writtenAt / 1000);
    for (let position = 0; position < this.size; position++) {
      const at = this.offsetOf(position);
      if (bytes.readUInt32BE(at + MTIME_AT) >= second) bytes.writeUInt32BE(0, at + SIZE_AT);
    }
    return bytes;
  }
}

type IndexKey = Pick<IndexEntry, "path" | "flags">;

export function inIndexOrder(a: IndexKey, b: IndexKey): number {
  return byPath(a, b) || (a.flags & IndexFlag.stage) - (b.flags & IndexFlag.stage);
}

/** `status` is the first bytes of an existing entry. Without it, git will read the file again. */
export function encodeEntry({ path, mode, oid, flags }: IndexEntry, status?: Buffer): Buffer {
  const extended = flags >>> 16;
  const flagsAt = OID_AT + oid.length / 2;
  const pathAt = flagsAt + (extended ? 4 : 2);
  const raw = Buffer.alloc(paddedSize(pathAt + path.length));
  status?.copy(raw, 0, 0, OID_AT);
  raw.writeUInt32BE(mode, MODE_AT);
  raw.write(oid, OID_AT, "hex");
  raw.writeUInt16BE((flags & 0xffff) | (extended ? EXTENDED : 0) | Math.min(path.length, NAME_LENGTH), flagsAt);
  if (extended) raw.writeUInt16BE(extended, flagsAt + 2);
  raw.write(path, pathAt, "latin1");
  return raw;
}
