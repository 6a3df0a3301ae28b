import { readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { CoppiceError, ifExists } from "../core/errors.js";
import {
  EXTENDED,
  encodeEntry,
  HEADER_SIZE,
  IndexFile,
  inIndexOrder,
  NAME_LENGTH,
  OID_AT,
  paddedSize,
} from "./index-file.js";
import { type ObjectFormat, oidBytes } from "./objects.js";

interface Entries {
  readonly bytes: Buffer;
  readonly offsets: Uint32Array;
  /** Where the extensions start in the file. */
  readonly end: number;
}

export function emptyIndex(format: ObjectFormat): IndexFile {
  return new IndexFile(format, Buffer.alloc(0), Uint32Array.of(0), 0);
}

/** Reads index versions 2 to 4, whole or split. A missing file is an empty index. */
export function readIndex(file: string, format: ObjectFormat): IndexFile {
  const writtenAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const bytes = ifExists(() => readFileSync(file));
  if (bytes === undefined) return emptyIndex(format);
  try {
    return parse(file, bytes, format, writtenAt);
  } catch (cause) {
    throw new CoppiceError("damaged", `The git index ${file} cannot be read: ${(cause as Error).message}.`, {
      hint: "If git cannot read it either, move it away and run `git reset`.",
      cause,
    });
  }
}

function parse(path: string, file: Buffer, format: ObjectFormat, writtenAt: number): IndexFile {
  const version = file.toString("latin1", 0, 4) === "DIRC" ? file.readUInt32BE(4) : 0;
  if (version < 2 || version > 4) throw new Error("its format is unknown");
  const count = file.readUInt32BE(8);
  if (count > file.length / OID_AT) throw new Error("it is cut short");
  const flagsAt = OID_AT + oidBytes(format);
  const { bytes, offsets, end } = (version === 4 ? expandEntries : measureEntries)(file, count, flagsAt);
  const index = new IndexFile(format, bytes, offsets, writtenAt);

  const link = readExtensions(file, end, file.length - oidBytes(format)).get("link");
  const sharedOid = link?.toString("hex", 0, oidBytes(format)) ?? "0";
  if (link === undefined || /^0+$/.test(sharedOid)) return index;
  const sharedPath = join(dirname(path), `sharedindex.${sharedOid}`);
  const shared = parse(sharedPath, readFileSync(sharedPath), format, writtenAt);
  return joinSplit(shared, index, link.subarray(oidBytes(format)));
}

function measureEntries(bytes: Buffer, count: number, flagsAt: number): Entries {
  const offsets = new Uint32Array(count + 1);
  let at = HEADER_SIZE;
  for (let position = 0; position < count; position++) {
    offsets[position] = at;
    const flags = bytes.readUInt16BE(at + flagsAt);
    const pathAt = flagsAt + (flags & EXTENDED ? 4 : 2);
    const length = flags & NAME_LENGTH;
    at += paddedSize(length < NAME_LENGTH ? pathAt + length : bytes.indexOf(0, at + pathAt) - at);
  }
  offsets[count] = at;
  return { bytes, offsets, end: at };
}

/** Version 4 stores each path as how much to cut from the one before, and what to add. */
function expandEntries(file: Buffer, count: number, flagsAt: number): Entries {
  const offsets = new Uint32Array(count + 1);
  let bytes = Buffer.alloc(file.length * 2);
  let [from, to, lastPathAt, lastLength] = [HEADER_SIZE, 0, 0, 0];
  for (let position = 0; position < count; position++) {
    const pathAt = flagsAt + (file.readUInt16BE(from + flagsAt) & EXTENDED ? 4 : 2);
    let suffixAt = from + pathAt;
    let cut = -1;
    for (let more = true; more; suffixAt++) {
      const byte = file.readUInt8(suffixAt);
      cut = (cut + 1) * 128 + (byte & 0x7f);
      more = byte > 0x7f;
    }
    const suffixEnd = file.indexOf(0, suffixAt);
    const shared = lastLength - cut;
    const length = shared + suffixEnd - suffixAt;
    const size = paddedSize(pathAt + length);
    if (to + size > bytes.length) bytes = Buffer.concat([bytes], (to + size) * 2);
    file.copy(bytes, to, from, from + pathAt);
    bytes.copyWithin(to + pathAt, lastPathAt, lastPathAt + shared);
    file.copy(bytes, to + pathAt + shared, suffixAt, suffixEnd);
    lastPathAt = to + pathAt;
    lastLength = length;
    from = suffixEnd + 1;
    to += size;
    offsets[position + 1] = to;
  }
  return { bytes, offsets, end: from };
}

function readExtensions(file: Buffer, start: number, end: number): Map<string, Buffer> {
  const extensions = new Map<string, Buffer>();
  let at = start;
  while (at < end) {
    const name = file.toString("latin1", at, at + 4);
    // An extension that starts in lower case changes what the entries mean.
    if (!/^([A-Z]|link|sdir)/.test(name)) throw new Error(`it needs the extension "${name}"`);
    const next = at + 8 + file.readUInt32BE(at + 4);
    extensions.set(name, file.subarray(at + 8, next));
    at = next;
  }
  if (at !== end) throw new Error("it is cut short");
  return extensions;
}

/** A split index deletes and replaces entries of the shared one by position, and adds the rest. */
function joinSplit(shared: IndexFile, split: IndexFile, bitmaps: Buffer): IndexFile {
  const deleted = readBitmap(bitmaps);
  const replaced = readBitmap(deleted.rest).positions;
  const take = (source: IndexFile, at: number, path: string) => {
    const entry = { path, mode: source.modeAt(at), oid: source.oidAt(at), flags: source.flagsOf(at) };
    return { ...entry, raw: encodeEntry(entry, source.rawAt(at)) };
  };
  const entries = [];
  let next = 0;
  for (let at = 0; at < shared.size; at++) {
    const entry = replaced.has(at) ? take(split, next++, shared.pathAt(at)) : take(shared, at, shared.pathAt(at));
    if (!deleted.positions.has(at)) entries.push(entry);
  }
  for (; next < split.size; next++) entries.push(take(split, next, split.pathAt(next)));
  entries.sort(inIndexOrder);

  const bytes = Buffer.concat([Buffer.alloc(HEADER_SIZE), ...entries.map(({ raw }) => raw)]);
  const { offsets } = measureEntries(bytes, entries.length, OID_AT + oidBytes(split.format));
  return new IndexFile(split.format, bytes, offsets, split.writtenAt);
}

/** Decodes an EWAH bitmap: each marker word gives a run of equal words and a count of literal ones. */
function readBitmap(bytes: Buffer): { positions: Set<number>; rest: Buffer } {
  const positions = new Set<number>();
  const end = bytes.length === 0 ? 0 : 8 + bytes.readUInt32BE(4) * 8;
  let position = 0;
  for (let at = 8; at < end; at += 8) {
    const marker = bytes.readBigUInt64BE(at);
    const runEnd = position + Number((marker >> 1n) & 0xffff_ffffn) * 64;
    if (marker & 1n) for (; position < runEnd; position++) positions.add(position);
    position = runEnd;
    for (let literals = Number(marker >> 33n); literals > 0; literals--) {
      at += 8;
      const word = bytes.readBigUInt64BE(at);
      for (let bit = 0n; bit < 64n; bit++, position++) if ((word >> bit) & 1n) positions.add(position);
    }
  }
  return { positions, rest: bytes.subarray(end + 4) };
}
