import { hash } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { crc32, deflateSync } from "node:zlib";
import { ifExists } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { byBytes } from "../core/paths.js";
import { type GitObject, type ObjectFormat, type Oid, oidBytes } from "./objects.js";

const TYPE_CODES = { commit: 1, tree: 2, blob: 3, tag: 4 };
const LARGE_TREE = 64 * 1024;
const INDEX_SIGNATURE = Buffer.from("\xfftOc\0\0\0\x02", "latin1");
const OIDS_AT = INDEX_SIGNATURE.length + 256 * 4;

export interface EncodedPack {
  readonly name: string;
  readonly pack: Buffer;
  readonly index: Buffer;
}

/** A pack of whole objects, and its index. */
export async function encodePack(
  format: ObjectFormat,
  objects: ReadonlyMap<Oid, GitObject>,
  level: number,
  pace: Pace,
): Promise<EncodedPack> {
  const header = Buffer.concat([Buffer.from("PACK"), words([2, objects.size])]);
  const entries = [];
  let offset = header.length;
  for (const [oid, object] of objects) {
    const bytes = Buffer.concat([entryHeader(object), deflateSync(object.content, { level: levelFor(object, level) })]);
    entries.push({ oid, offset, bytes });
    offset += bytes.length;
    await pace.step("reading", 0);
  }
  const body = Buffer.concat([header, ...entries.map(({ bytes }) => bytes)]);
  const checksum = hash(format, body, "buffer");

  entries.sort((a, b) => byBytes(a.oid, b.oid));
  const fanout = new Array<number>(256).fill(0);
  entries.forEach(({ oid }, position) => void fanout.fill(position + 1, firstByte(oid)));
  const index = Buffer.concat([
    INDEX_SIGNATURE,
    words(fanout),
    Buffer.from(entries.map(({ oid }) => oid).join(""), "hex"),
    words(entries.map(({ bytes }) => crc32(bytes))),
    words(entries.map((entry) => entry.offset)),
    checksum,
  ]);
  return {
    name: `pack-${checksum.toString("hex")}`,
    pack: Buffer.concat([body, checksum]),
    index: Buffer.concat([index, hash(format, index, "buffer")]),
  };
}

/** A tree is mostly ids, which do not shrink; searching a large one for repeats takes long and finds little. */
function levelFor({ type, content }: GitObject, level: number): number {
  return type === "tree" && content.length > LARGE_TREE ? Math.min(level, 1) : level;
}

function entryHeader({ type, content }: GitObject): Buffer {
  const bytes = [(TYPE_CODES[type] << 4) | (content.length & 0xf)];
  for (let rest = content.length >>> 4; rest > 0; rest >>>= 7) bytes.push(rest & 0x7f);
  return Buffer.from(bytes.map((byte, at) => (at < bytes.length - 1 ? byte | 0x80 : byte)));
}

function words(values: readonly number[]): Buffer {
  const bytes = Buffer.alloc(values.length * 4);
  for (const [at, value] of values.entries()) bytes.writeUInt32BE(value, at * 4);
  return bytes;
}

/** Whether a file ends in this checksum, and has this size where one is given. */
export function endsWith(file: string, checksum: Buffer, expectedSize?: number): boolean {
  const fd = ifExists(() => openSync(file, "r"));
  if (fd === undefined) return false;
  try {
    const { size } = fstatSync(fd);
    const end = Buffer.alloc(checksum.length);
    readSync(fd, end, 0, end.length, Math.max(0, size - end.length));
    return size === (expectedSize ?? size) && end.equals(checksum);
  } finally {
    closeSync(fd);
  }
}

function firstByte(oid: Oid): number {
  return Number.parseInt(oid.slice(0, 2), 16);
}

/** Indexes with more objects than this are searched on disk, to bound memory. */
const OBJECTS_HELD_IN_MEMORY = 400_000;

/** Answers which objects a pack holds. One that is damaged, or in an old format, holds none. */
export class PackIndex {
  private readonly width: number;
  private readonly fanout = Buffer.alloc(256 * 4);
  private readonly count: number = 0;
  private fd: number | undefined;
  private table: Buffer | undefined;

  constructor(file: string, format: ObjectFormat) {
    this.width = oidBytes(format);
    this.fd = openSync(file, "r");
    const head = this.read(0, OIDS_AT);
    const count = head.readUInt32BE(OIDS_AT - 4);
    const { size } = fstatSync(this.fd);
    // A pack ends in its checksum, which its index repeats.
    const isWhole =
      size >= OIDS_AT + count * (this.width + 8) + 2 * this.width &&
      endsWith(file.replace(/idx$/, "pack"), this.read(size - 2 * this.width, this.width));
    if (isWhole && head.subarray(0, INDEX_SIGNATURE.length).equals(INDEX_SIGNATURE)) {
      head.copy(this.fanout, 0, INDEX_SIGNATURE.length);
      this.count = count;
    }
    if (this.count > OBJECTS_HELD_IN_MEMORY) return;
    this.table = this.read(OIDS_AT, this.count * this.width);
    this.close();
  }

  has(oid: Buffer): boolean {
    const first = oid.readUInt8(0);
    const prefix = oid.readUInt32BE(0);
    let low = first === 0 ? 0 : this.fanout.readUInt32BE((first - 1) * 4);
    let high = this.fanout.readUInt32BE(first * 4);
    while (low < high) {
      const middle = (low + high) >>> 1;
      const table = this.table ?? this.read(OIDS_AT + middle * this.width, this.width);
      const at = this.table ? middle * this.width : 0;
      const order = table.readUInt32BE(at) - prefix || table.compare(oid, 0, this.width, at, at + this.width);
      if (order === 0) return true;
      if (order < 0) low = middle + 1;
      else high = middle;
    }
    return false;
  }

  oids(): Oid[] {
    const table = this.table ?? this.read(OIDS_AT, this.count * this.width);
    return Array.from({ length: this.count }, (_, at) => table.toString("hex", at * this.width, (at + 1) * this.width));
  }

  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }

  private read(position: number, length: number): Buffer {
    const bytes = Buffer.alloc(length);
    readSync(this.fd as number, bytes, 0, length, position);
    return bytes;
  }
}
