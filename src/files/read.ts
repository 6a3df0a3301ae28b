import { closeSync, constants, lstatSync, openSync, readlinkSync, readSync, type Stats } from "node:fs";
import { open } from "node:fs/promises";
import { hasErrno } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { hashBlobStream, hashObject, type ObjectFormat, type ObjectSink, type Oid } from "../git/objects.js";
import { type Content, LINK_MODE, PERMISSIONS, type Skipped } from "./entry.js";
import { NO_STAMP, type Stamp, stampOf } from "./stamp.js";

export interface ContentSink extends ObjectSink {
  has(oid: Oid): boolean;
  /** Stores a blob whose chunks are each valid until the next. Undefined means that it came up short. */
  addStream(size: number, read: () => AsyncIterable<Buffer>): Promise<Oid | undefined>;
  /** Gives a promise to await when too much is held in memory. */
  relieve(): Promise<void> | undefined;
}

export interface ReadContext {
  readonly sink: ContentSink;
  readonly maxFileSize: number;
  readonly pace: Pace;
}

export interface FileReading {
  readonly entry: Content | Skipped;
  readonly stamp: Stamp;
}

export const STREAM_ABOVE = 4 * 2 ** 20;
const CHUNK_SIZE = 2 ** 20;
const ATTEMPTS = 3;

/** The path may have become a link or a FIFO since `lstat`: never follow it, and never wait on it. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

const scratch = Buffer.allocUnsafeSlow(STREAM_ABOVE);

/** Names content without storing it. */
export function hashingSink(format: ObjectFormat): ContentSink {
  return {
    format,
    has: () => false,
    add: (type, content) => hashObject(format, type, content),
    async addStream(size, read) {
      const { chunks, oid } = hashBlobStream(format, size, read());
      for await (const _chunk of chunks);
      return oid();
    },
    relieve: () => undefined,
  };
}

export function isUnreadable(error: unknown): boolean {
  return hasErrno(error, "EACCES", "EPERM", "ENAMETOOLONG", "EBUSY");
}

/** Runs a read, and answers undefined where this user may not. */
export function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (isUnreadable(error)) return undefined;
    throw error;
  }
}

export function skipped(reason: Skipped["reason"]): FileReading {
  return { entry: { kind: "skipped", reason }, stamp: NO_STAMP };
}

/** `lstat`, with its two expected failures as answers. */
export function look(path: string | Buffer): Stats | "unreadable" | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (hasErrno(error, "ENOTDIR")) return undefined;
    if (isUnreadable(error)) return "unreadable";
    throw error;
  }
}

/** Stores what is at `path`, which `stats` says is no folder. Undefined means that it has gone. */
export async function readFile(
  path: string | Buffer,
  stats: Stats,
  context: ReadContext,
): Promise<FileReading | undefined> {
  let latest: ReturnType<typeof look> = stats;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++, latest = look(path)) {
    if (latest === undefined) return undefined;
    if (latest === "unreadable") return skipped("unreadable");
    if (latest.isDirectory()) break;
    if (!latest.isFile() && !latest.isSymbolicLink()) return skipped("special");
    if (latest.size > context.maxFileSize) return skipped("too-large");
    const stamp = stampOf(latest);
    try {
      const oid =
        latest.size > STREAM_ABOVE ? await storeLarge(path, latest, context) : storeSmall(path, latest, context.sink);
      if (oid === undefined) continue;
      const entry: Content = latest.isFile()
        ? { kind: "file", oid, mode: latest.mode & PERMISSIONS }
        : { kind: "link", oid, mode: LINK_MODE };
      return { entry, stamp };
    } catch (error) {
      // Only a failure on this very file is the file's; any other is the store's.
      if ((error as NodeJS.ErrnoException).path !== path.toString()) throw error;
      if (isUnreadable(error)) return skipped("unreadable");
      if (!hasErrno(error, "ENOENT", "ENOTDIR", "ELOOP", "EINVAL", "ENXIO")) throw error;
    }
  }
  return skipped("changing");
}

/** A file that grows is taken at the size that `lstat` saw; its stamp then brings it up again. */
function storeSmall(path: string | Buffer, stats: Stats, sink: ObjectSink): Oid | undefined {
  if (stats.isSymbolicLink()) return sink.add("blob", readlinkSync(path, "buffer"));
  const fd = openSync(path, READ_FLAGS);
  try {
    let filled = 0;
    while (filled < stats.size) {
      const read = readSync(fd, scratch, filled, stats.size - filled, filled);
      if (read === 0) return undefined;
      filled += read;
    }
    return sink.add("blob", scratch.subarray(0, filled));
  } finally {
    closeSync(fd);
  }
}

async function storeLarge(
  path: string | Buffer,
  { size }: Stats,
  { sink, pace }: ReadContext,
): Promise<Oid | undefined> {
  const file = await open(path, READ_FLAGS);
  try {
    return await sink.addStream(size, async function* () {
      const chunk = Buffer.allocUnsafeSlow(CHUNK_SIZE);
      for (let at = 0; at < size; ) {
        const { bytesRead } = await file.read(chunk, 0, Math.min(CHUNK_SIZE, size - at), at);
        if (bytesRead === 0) return;
        at += bytesRead;
        yield chunk.subarray(0, bytesRead);
        await pace.step("reading", 0);
      }
    });
  } finally {
    await file.close();
  }
}
