import {
  closeSync,
  createWriteStream,
  fchmodSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  statfsSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createDeflate, deflateSync } from "node:zlib";
import { CoppiceError } from "../core/errors.js";
import type { Output } from "../core/output.js";
import type { Pace } from "../core/pace.js";
import { syncPath } from "../files/durable.js";
import type { ObjectSource } from "../files/manifest.js";
import type { ContentSink } from "../files/read.js";
import type { ObjectReader } from "../git/object-reader.js";
import {
  type GitObject,
  hashBlobStream,
  hashObject,
  type ObjectFormat,
  type ObjectType,
  type Oid,
  objectHeader,
} from "../git/objects.js";
import { encodePack } from "../git/pack.js";
import { writePack } from "./packs.js";
import type { Store } from "./store.js";

/** A workspace's objects that are in no pack yet. */
export class UnpackedObjects {
  readonly all = new Map<Oid, GitObject>();
  /** Those that are not in the log either, and so exist in this process only. */
  readonly unlogged = new Set<Oid>();
  bytes = 0;

  add(oid: Oid, object: GitObject): void {
    if (!this.all.has(oid)) this.bytes += object.content.length + OVERHEAD;
    this.all.set(oid, object);
  }

  keepOnly(oids: ReadonlySet<Oid>): void {
    const kept = [...this.all].filter(([oid]) => oids.has(oid));
    this.all.clear();
    this.bytes = 0;
    for (const [oid, object] of kept) this.add(oid, object);
  }
}

/** What an object costs in memory besides its content. */
const OVERHEAD = 256;
const SPILL_ABOVE = 8 * 2 ** 20;
/** A capture with this much in large files leaves the last of the disk to the user. */
const SPARES_DISK_FROM = 256 * 2 ** 20;
const DISK_LEFT_FREE = 2 ** 30;
const Level = { none: 0, fast: 1, usual: 6 };

/** Reads and writes objects for the holder of a workspace's lock, wherever they are at present. */
export class ObjectPool implements ContentSink, ObjectSource {
  readonly format: ObjectFormat;
  /** How much it has moved from memory to the disk, before compression. */
  bytesWritten = 0;
  private bytesStreamed = 0;
  private borrowed: ObjectReader | undefined;

  constructor(
    private readonly store: Store,
    private readonly unpacked: UnpackedObjects,
    private readonly temporaryFolder: string,
    private readonly pace: Pace,
  ) {
    this.format = store.format;
  }

  /** Objects are added leaves first, so whatever a present object refers to is present too. */
  has(oid: Oid): boolean {
    return this.unpacked.all.has(oid) || this.store.objects.has(oid);
  }

  add(type: ObjectType, content: Buffer): Oid {
    const oid = hashObject(this.format, type, content);
    if (!this.has(oid)) {
      this.unpacked.add(oid, { type, content: Buffer.from(content) });
      this.unpacked.unlogged.add(oid);
    }
    return oid;
  }

  addJson(value: unknown): Oid {
    return this.add("blob", Buffer.from(JSON.stringify(value)));
  }

  async addStream(size: number, read: () => AsyncIterable<Buffer>): Promise<Oid | undefined> {
    const first = hashBlobStream(this.format, size, read());
    let sample: Buffer | undefined;
    for await (const chunk of first.chunks) sample ??= Buffer.from(chunk);
    const oid = first.oid();
    this.bytesStreamed += size;
    if (oid === undefined || this.has(oid)) return oid;

    this.requireRoomFor(size);
    // The file may change between the two readings, so the second names its own bytes.
    const second = hashBlobStream(this.format, size, read());
    const temporary = join(this.temporaryFolder, "blob");
    const loose = async function* () {
      yield Buffer.from(objectHeader("blob", size));
      for await (const chunk of second.chunks) yield Buffer.from(chunk);
    };
    const deflate = createDeflate({ level: sample && levelFor(sample), chunkSize: 256 * 1024 });
    await pipeline(loose, deflate, createWriteStream(temporary));
    this.bytesWritten += size;
    return this.installLoose(temporary, second.oid());
  }

  relieve(): Promise<void> | undefined {
    return this.unpacked.bytes > SPILL_ABOVE ? this.pack(Level.fast) : undefined;
  }

  /** Moves all that is in memory into one pack, durably. */
  async pack(level = Level.usual): Promise<void> {
    const { all, unlogged } = this.unpacked;
    if (all.size === 0) return;
    await writePack(await encodePack(this.format, all, level, this.pace), this.store.objects, this.temporaryFolder);
    this.bytesWritten += this.unpacked.bytes;
    unlogged.clear();
    this.unpacked.keepOnly(unlogged);
  }

  /** Lets git start while other work goes on. */
  expectReads(): void {
    this.reader.start();
  }

  inMemory(oid: Oid): GitObject | undefined {
    return this.unpacked.all.get(oid);
  }

  /** `name` is an id, or a ref that has been published. */
  async find(name: string): Promise<Buffer | undefined> {
    return (this.inMemory(name) ?? (await this.reader.read(name)))?.content;
  }

  async read(oid: Oid): Promise<Buffer> {
    return (await this.find(oid)) ?? lost(oid);
  }

  async readJson<T>(oid: Oid): Promise<T> {
    return JSON.parse((await this.read(oid)).toString());
  }

  async stream(oid: Oid, output: Output): Promise<void> {
    const object = this.inMemory(oid);
    if (object) await output(object.content);
    else if ((await this.reader.stream(oid, output)) === undefined) lost(oid);
  }

  /** Creates a file with a blob's content and exactly this mode. It never opens an existing one. */
  async writeTo(path: string | Buffer, oid: Oid, mode: number): Promise<void> {
    const fd = openSync(path, "wx", 0o600);
    try {
      await this.stream(oid, (chunk) => writeFileSync(fd, chunk));
      fchmodSync(fd, mode);
    } finally {
      closeSync(fd);
    }
  }

  async close(): Promise<void> {
    const { borrowed } = this;
    this.borrowed = undefined;
    if (borrowed) await this.store.reader.giveBack(borrowed);
  }

  private get reader(): ObjectReader {
    this.borrowed ??= this.store.reader.take();
    return this.borrowed;
  }

  private requireRoomFor(size: number): void {
    if (this.bytesStreamed < SPARES_DISK_FROM) return;
    const { bavail, bsize } = statfsSync(this.store.path);
    if (bavail * bsize - size >= DISK_LEFT_FREE) return;
    throw new CoppiceError("disk-full", "Saving this workspace's large files would fill the disk.", {
      hint: "Free some space, have git ignore those files, or lower `max-file-mib` in coppice.toml.",
    });
  }

  private async installLoose(temporary: string, oid: Oid | undefined): Promise<Oid | undefined> {
    if (oid === undefined) {
      rmSync(temporary);
      return undefined;
    }
    const path = this.store.objects.loosePath(oid);
    await syncPath(temporary);
    mkdirSync(dirname(path), { recursive: true });
    renameSync(temporary, path);
    await Promise.all([syncPath(dirname(path)), syncPath(this.store.objects.path)]);
    return oid;
  }
}

export function lost(oid: Oid): never {
  throw new CoppiceError("damaged", `The store has lost object ${oid}.`, {
    hint: "Other checkpoints may be whole. `coppice doctor` names those that are not.",
  });
}

/** Archives and media do not shrink, and trying costs twenty times as long as storing them. */
function levelFor(sample: Buffer): number {
  return deflateSync(sample, { level: Level.fast }).length > sample.length * 0.95 ? Level.none : Level.fast;
}
