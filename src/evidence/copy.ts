import { createHash } from "node:crypto";
import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  readSync,
  realpathSync,
  rmSync,
  writeSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { CoppiceError, type ErrorCode, hasErrno } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { ancestorsOf } from "../core/paths.js";
import { syncPath } from "../files/durable.js";

export type Chunks = AsyncIterable<Buffer> | Iterable<Buffer>;

export interface Digest {
  readonly size: number;
  readonly sha256: string;
}

const CHUNK_SIZE = 2 ** 20;
const SYNCS_AT_ONCE = 32;

/** Reads a regular file whose real path is `path`. If any name along it has become a link, nothing is read. */
export function* readInside(path: string | Buffer, mostBytes = Infinity): Generator<Buffer> {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const before = fstatSync(fd);
    // Linux tells where the open file itself is, which no later swap can disguise.
    const real = realpathSync.native(process.platform === "linux" ? `/proc/self/fd/${fd}` : path, "buffer");
    if (!before.isFile() || !real.equals(Buffer.from(path)))
      throw changed("file-system", "It now lies behind a link, or is no file.");
    for (let at = 0, end = Math.min(before.size, mostBytes); at < end; ) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_SIZE, end - at));
      const read = readSync(fd, chunk, 0, chunk.length, at);
      if (read === 0) break;
      at += read;
      yield chunk.subarray(0, read);
    }
    const after = fstatSync(fd);
    if (after.size !== before.size || after.mtimeMs !== before.mtimeMs)
      throw changed("busy", "It changed while it was read.");
  } finally {
    closeSync(fd);
  }
}

export async function measure(chunks: Chunks, each?: (chunk: Buffer) => void): Promise<Digest> {
  const hash = createHash("sha256");
  const pace = new Pace();
  let size = 0;
  for await (const chunk of chunks) {
    hash.update(chunk);
    size += chunk.length;
    each?.(chunk);
    await pace.step("reading");
  }
  return { size, sha256: hash.digest("hex") };
}

/** Passes a file's content on, and fails unless it is what its manifest says. */
export async function* readExpecting(file: Digest & { path: string }, chunks: Chunks): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > file.size) break;
    hash.update(chunk);
    yield chunk;
  }
  if (size === file.size && hash.digest("hex") === file.sha256) return;
  throw new CoppiceError("damaged", `${file.path} is damaged: its size or SHA-256 is not the manifest's.`, {
    hint: "It has changed since it was kept. Run the tests again.",
  });
}

/** Node's own recursive `mkdir` never ends where a folder exists and takes no new names, as in /proc. */
export function makeFolder(path: string): void {
  if (existsSync(path) || path === dirname(path)) return;
  makeFolder(dirname(path));
  try {
    mkdirSync(path);
  } catch (error) {
    if (!hasErrno(error, "EEXIST")) throw error;
  }
}

/** Creates a file where there is none, and reads it back. A copy that fails leaves nothing. */
export async function writeVerified(path: string, chunks: Chunks): Promise<Digest> {
  makeFolder(dirname(path));
  const fd = openSync(path, "wx");
  try {
    const written = await measure(chunks, (chunk) => {
      for (let at = 0; at < chunk.length; ) at += writeSync(fd, chunk, at);
    });
    if (written.sha256 === (await measure(readInside(realpathSync.native(path)))).sha256) return written;
    throw new CoppiceError("damaged", "Its copy reads back differently.", { hint: "Check the disk." });
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  } finally {
    closeSync(fd);
  }
}

/** Syncs files below `folder`, and the folders that name them. Many at once share the journal's commits. */
export async function syncBelow(folder: string, files: readonly { path: string }[]): Promise<void> {
  const all = [...new Set(files.flatMap(({ path }) => [path, ...ancestorsOf(path), ""]))];
  while (all.length > 0) await Promise.all(all.splice(-SYNCS_AT_ONCE).map((path) => syncPath(join(folder, path))));
}

function changed(code: ErrorCode, message: string): CoppiceError {
  return new CoppiceError(code, message, { hint: "Stop whatever still writes there, then try again." });
}
