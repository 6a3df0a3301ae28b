import {
  closeSync,
  fstatSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  truncateSync,
  writeSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { hasErrno, ifExists } from "../core/errors.js";
import { replaceFile, syncData, syncPath, withFile, writeSynced } from "../files/durable.js";
import type { GitObject, Oid } from "../git/objects.js";
import { CHECKSUM_SIZE, decodeFrames, encodeFrame } from "./log-frames.js";
import { type ObjectPool, UnpackedObjects } from "./object-pool.js";
import { compact } from "./packs.js";
import type { Store } from "./store.js";

const PUBLISH_ABOVE = 8 * 2 ** 20;

/**
 * One workspace's records. A change is one frame appended to a log, with its objects, its refs and
 * the new state, so it is atomic and costs one sync. `publish` later turns the frames into a pack
 * and refs that stock git reads. Use it only under the workspace's lock.
 */
export class Ledger<State> {
  readonly unpacked = new UnpackedObjects();
  readonly temporaryFolder: string;
  private readonly file: string;
  private current: State | undefined;
  /** Refs that are only in the log so far. */
  private refs: Record<string, Oid> = {};
  private frames = 0;
  private size = 0;
  private lastChecksum = Buffer.alloc(0);

  constructor(
    private readonly store: Store,
    readonly folder: string,
  ) {
    this.file = join(folder, "log");
    this.temporaryFolder = join(folder, "tmp");
  }

  get state(): State {
    return this.current as State;
  }

  get isPublished(): boolean {
    return this.frames <= 1;
  }

  get isOverdue(): boolean {
    return this.size > PUBLISH_ABOVE;
  }

  /** What the object pool knows a ref by: its id while it is only in the log, and its name after. */
  resolve(ref: string): string {
    return this.refs[ref] ?? ref;
  }

  /** Catches up with other processes. `initial` gives the state where there is no log to read. */
  async open(initial: () => Promise<State>): Promise<void> {
    this.store.objects.refresh();
    for (const name of readdirSync(this.temporaryFolder)) rmSync(join(this.temporaryFolder, name), { recursive: true });
    const fd = ifExists(() => openSync(this.file, "r"));
    try {
      if (fd !== undefined && (this.isAsLeft(fd) || (await this.load(fd)))) return;
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
    await this.restart(await initial());
    await syncPath(dirname(this.folder));
  }

  /** When this resolves, the state, the refs and all objects added so far are on disk. */
  async commit(state: State, refs: Record<string, Oid> = {}): Promise<void> {
    const { all, unlogged } = this.unpacked;
    const frame = encodeFrame({ state, refs, objects: [...unlogged].map((oid) => [oid, all.get(oid) as GitObject]) });
    await withFile(this.file, "r+", (fd) => this.append(fd, frame));
    unlogged.clear();
    Object.assign(this.refs, refs);
    this.note(state, this.frames + 1, this.size + frame.length, frame);
  }

  /** Content lands before its refs, and both before the log lets go of them. */
  async publish(objects: ObjectPool): Promise<void> {
    if (this.isPublished) return;
    await objects.pack();
    await this.writeRefs();
    await this.restart(this.state);
    await compact(this.store, this.temporaryFolder);
  }

  private async append(fd: number, frame: Buffer): Promise<void> {
    try {
      for (let written = 0; written < frame.length; )
        written += writeSync(fd, frame, written, frame.length - written, this.size + written);
      await syncData(fd);
    } catch (error) {
      ftruncateSync(fd, this.size);
      throw error;
    }
  }

  private isAsLeft(fd: number): boolean {
    if (this.frames === 0 || fstatSync(fd).size !== this.size) return false;
    const checksum = Buffer.alloc(CHECKSUM_SIZE);
    readSync(fd, checksum, 0, CHECKSUM_SIZE, this.size - CHECKSUM_SIZE);
    return checksum.equals(this.lastChecksum);
  }

  private async load(fd: number): Promise<boolean> {
    const log = readFileSync(fd);
    const { frames, end } = decodeFrames<State>(log);
    const last = frames.at(-1);
    if (last === undefined) return false;
    if (end < log.length) truncateSync(this.file, end);
    // Its writer may have been killed before the sync, and we are about to vouch for it.
    if (frames.length > 1) await syncPath(this.file);
    this.unpacked.keepOnly(this.unpacked.unlogged);
    for (const [oid, object] of frames.flatMap(({ objects }) => objects)) this.unpacked.add(oid, object);
    this.refs = Object.assign({}, ...frames.map(({ refs }) => refs));
    this.note(last.state, frames.length, end, log.subarray(0, end));
    return true;
  }

  private async restart(state: State): Promise<void> {
    const frame = encodeFrame({ state, refs: {}, objects: [] });
    await replaceFile(this.file, frame, join(this.temporaryFolder, "log"));
    this.refs = {};
    this.note(state, 1, frame.length, frame);
  }

  private note(state: State, frames: number, size: number, tail: Buffer): void {
    this.current = state;
    this.frames = frames;
    this.size = size;
    this.lastChecksum = Buffer.from(tail.subarray(-CHECKSUM_SIZE));
  }

  /** Each ref is written once and never changes, so it needs none of git's locks. */
  private async writeRefs(): Promise<void> {
    const folders = new Set<string>();
    for (const [ref, oid] of Object.entries(this.refs)) {
      const temporary = join(this.temporaryFolder, "ref");
      await writeSynced(temporary, `${oid}\n`);
      moveInto(temporary, join(this.store.path, ref));
      for (let folder = dirname(ref); folder !== "."; folder = dirname(folder))
        folders.add(join(this.store.path, folder));
    }
    await Promise.all([...folders].map((folder) => syncPath(folder).catch(unlessPacked)));
  }
}

/** Another workspace may be packing refs, which removes the folders that it empties. */
function unlessPacked(error: unknown): void {
  if (!hasErrno(error, "ENOENT")) throw error;
}

function moveInto(temporary: string, path: string): void {
  const move = () => {
    mkdirSync(dirname(path), { recursive: true });
    renameSync(temporary, path);
  };
  try {
    move();
  } catch (error) {
    unlessPacked(error);
    move();
  }
}
