import { close, constants, readFileSync, readSync } from "node:fs";
import { endianness } from "node:os";
import { hasErrno } from "../core/errors.js";
import { type BytePath, toBuffer } from "../core/paths.js";

export const Event = {
  modify: 0x2,
  attrib: 0x4,
  closeWrite: 0x8,
  movedFrom: 0x40,
  movedTo: 0x80,
  create: 0x100,
  delete: 0x200,
  unmount: 0x2000,
  overflow: 0x4000,
  watchRemoved: 0x8000,
  isFolder: 0x4000_0000,
} as const;

const ONLY_FOLDER = 0x100_0000;
const DONT_FOLLOW = 0x200_0000;
const EXCLUDE_UNLINKED = 0x400_0000;
const ADD_TO_MASK = 0x2000_0000;
const WRITES = Event.modify | Event.attrib | Event.closeWrite;
const NAMES = Event.movedFrom | Event.movedTo | Event.create | Event.delete;
const MASKS = { file: WRITES, folder: WRITES | NAMES | ONLY_FOLDER | EXCLUDE_UNLINKED };
const CLOSE_ON_EXEC = 0o2000000;
const EVENT_HEADER = 16;

export interface InotifyEvent {
  readonly watch: number;
  readonly mask: number;
  readonly name: BytePath;
}

export interface Inotify {
  /** How many watches all of this user's programs may have together. */
  readonly limit: number;
  /** The watch's number, or the negated errno. */
  watch(path: BytePath, kind: "file" | "folder"): number;
  /** Everything that has happened up to this moment. */
  drain(): Iterable<InotifyEvent>;
  close(): void;
}

/**
 * Raw inotify, or undefined where it cannot be had. `fs.watch` will not do: it drops events in
 * silence when its queue overflows, misses writes through mmap, and cannot be drained on demand.
 */
export async function openInotify(): Promise<Inotify | undefined> {
  const libc = endianness() === "LE" ? await loadLibc().catch(() => undefined) : undefined;
  const fd: number = libc?.init(constants.O_NONBLOCK | CLOSE_ON_EXEC) ?? -1;
  if (libc === undefined || fd < 0) return undefined;
  const buffer = Buffer.allocUnsafeSlow(64 * 1024);
  return {
    limit: libc.limit,
    watch(path, kind) {
      const watch: number = libc.addWatch(fd, toBuffer(`${path}\0`), MASKS[kind] | DONT_FOLLOW | ADD_TO_MASK);
      return watch < 0 ? -libc.errno() : watch;
    },
    *drain() {
      for (let size = readEvents(fd, buffer); size > 0; size = readEvents(fd, buffer)) {
        for (let at = 0; at < size; ) {
          const nameAt = at + EVENT_HEADER;
          const next = nameAt + buffer.readUInt32LE(at + 12);
          const name = next > nameAt ? buffer.toString("latin1", nameAt, buffer.indexOf(0, nameAt)) : "";
          yield { watch: buffer.readInt32LE(at), mask: buffer.readUInt32LE(at + 4), name };
          at = next;
        }
      }
    },
    // The kernel takes long to drop many watches, and nobody need wait for that.
    close: () => close(fd),
  };
}

async function loadLibc() {
  const { load, errno } = (await import("koffi")).default;
  const libc = load("libc.so.6");
  return {
    init: libc.func("int inotify_init1(int flags)"),
    addWatch: libc.func("int inotify_add_watch(int fd, const void *path, uint32_t mask)"),
    errno,
    limit: Number(readFileSync("/proc/sys/fs/inotify/max_user_watches", "utf8")),
  };
}

function readEvents(fd: number, buffer: Buffer): number {
  try {
    return readSync(fd, buffer);
  } catch (error) {
    if (hasErrno(error, "EAGAIN")) return 0;
    throw error;
  }
}
