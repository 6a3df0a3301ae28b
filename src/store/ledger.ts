import {
  ftruncateSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { hasErrno, ifExists } from "../core/errors.js";
import { mapAFew } from "../core/pace.js";
import { replaceFile, syncData, syncPath, withFile, writeSynced } from "../files/durable.js";
import type { GitObject, Oid } from "../git/objects.js";
import { endsWith } from "../git/pack.js";
import { CHECKSUM_SIZE, decodeFrames, encodeFrame, type Frame } from "./log-frames.js";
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

  /** Catches up with other processes. `mend` gives the state where the log is missing or has been cut short. */
  async open(mend: (left: State | undefined, wasCut: boolean) => Promise<State>): Promise<void> {
    this.store.objects.refresh();
    for (const name of readdirSync(this.temporaryFolder)) rmSync(join(this.temporaryFolder, name), { recursive: true });
    if (this.isAsLeft()) return;
    const log = ifExists(() => readFileSync(this.file));
    const { frames, end } = decodeFrames<State>(log ?? Buffer.alloc(0));
    const wasCut = log !== undefined && (end === 0 || end < log.length);
    if (wasCut) writeFileSync(`${this.file}.damaged`, log.subarray(end));
    if (log === undefined || end === 0) {
      await this.restart(await mend(undefined, wasCut));
      return syncPath(dirname(this.folder));
    }
    await this.load(frames, log.subarray(0, end));
    if (!wasCut) return;
    const state = await mend(this.state, wasCut);
    truncateSync(this.file, end);
    await this.commit(state);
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

  private isAsLeft(): boolean {
    const { frames, size, lastChecksum } = this;
    return frames > 0 && endsWith(this.file, lastChecksum, size);
  }

  private async load(frames: readonly Frame<State>[], log: Buffer): Promise<void> {
    // Its writer may have been killed before the sync, and we are about to vouch for it.
    if (frames.length > 1) await syncPath(this.file);
    this.unpacked.keepOnly(this.unpacked.unlogged);
    for (const [oid, object] of frames.flatMap(({ objects }) => objects)) this.unpacked.add(oid, object);
    this.refs = Object.assign({}, ...frames.map(({ refs }) => refs));
    this.note(frames.at(-1)?.state as State, frames.length, log.length, log);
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
    await mapAFew(Object.entries(this.refs), async ([ref, oid]) => {
      const temporary = join(this.temporaryFolder, `ref-${oid}`);
      await writeSynced(temporary, `${oid}\n`);
      moveInto(temporary, join(this.store.path, ref));
      for (let folder = dirname(ref); folder !== "."; folder = dirname(folder))
        folders.add(join(this.store.path, folder));
    });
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
