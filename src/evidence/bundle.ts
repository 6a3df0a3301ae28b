import { realpathSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { crc32 } from "node:zlib";
import type { Entry, ZipFile } from "yauzl";
import { CoppiceError, ifExists } from "../core/errors.js";
import { collect } from "../core/output.js";
import { onDisk, toBytePath, toText } from "../core/paths.js";
import { type Chunks, readInside } from "./copy.js";
import { listFiles } from "./list-files.js";
import { MANIFEST, type Manifest, parseManifest } from "./manifest.js";
import { isSafePath } from "./names.js";

export interface Member {
  readonly path: string;
  /** Why it must not be unpacked or read. */
  readonly danger?: string;
  read(): Chunks;
}

const MOST_ENTRIES = 1_000_000;
const FILE_TYPE = 0o170000;
const REGULAR = 0o100000;

/** Gives `work` the files of a folder or a ZIP, with paths that count from the manifest's folder. */
export async function withBundle<T>(path: string, work: (members: readonly Member[]) => Promise<T>): Promise<T> {
  requireAbsolute(path);
  const stats = ifExists(() => statSync(path));
  if (stats?.isDirectory()) return work(fromManifest(await listFolder(path)));
  if (!stats?.isFile()) {
    throw new CoppiceError("not-found", `There is no folder or ZIP at ${path}.`, { hint: "Check the path." });
  }
  const { default: yauzl } = await import("yauzl");
  // Left to decode names itself, yauzl would stop at the first unsafe one.
  const zip = await yauzl
    .openPromise(path, { autoClose: false, decodeStrings: false })
    .catch((error) => Promise.reject(badZip(path, error)));
  try {
    return await work(fromManifest(await listZip(path, zip)));
  } finally {
    zip.close();
  }
}

export function requireAbsolute(path: string): void {
  if (typeof path === "string" && isAbsolute(path)) return;
  throw new CoppiceError("usage", `"${path}" is not an absolute path.`, {
    hint: "Coppice never guesses a folder: pass an absolute path.",
  });
}

export function readWhole(member: Member): Promise<Buffer> {
  return collect(async (output) => {
    for await (const chunk of member.read()) output(chunk);
  });
}

export async function manifestOf(members: readonly Member[]): Promise<Manifest> {
  const member = members.find(({ path, danger }) => path === MANIFEST && !danger);
  if (member) return parseManifest(await readWhole(member), MANIFEST);
  throw new CoppiceError("not-found", `There is no ${MANIFEST}.`, {
    hint: "Give what `coppice evidence export` wrote. If this holds another ZIP, unpack it first.",
  });
}

async function listFolder(folder: string): Promise<Member[]> {
  const root = toBytePath(realpathSync.native(folder, "buffer"));
  const dangers = {
    file: undefined,
    link: "It is a link.",
    special: "It is no file.",
    unreadable: "It cannot be listed.",
  };
  const members = [];
  for await (const { path, type } of listFiles(root))
    members.push(member(toText(path), dangers[type], () => readInside(onDisk(root, path))));
  return members;
}

async function listZip(file: string, zip: ZipFile): Promise<Member[]> {
  if (zip.entryCount > MOST_ENTRIES) {
    throw new CoppiceError("too-large", `${file} has over ${MOST_ENTRIES} entries.`, { hint: "Export fewer files." });
  }
  const entries: Entry[] = [];
  try {
    for await (const entry of zip.eachEntry()) entries.push(entry);
  } catch (error) {
    throw badZip(file, error as Error);
  }
  const seen = new Set<string>();
  return entries.flatMap((entry) => {
    const path = entry.fileNameRaw.toString().replaceAll("\\", "/").replace(/^\.\//, "");
    if (path === "" || (path.endsWith("/") && isSafePath(path.slice(0, -1)))) return [];
    const type = (entry.externalFileAttributes >>> 16) & FILE_TYPE || REGULAR;
    const danger = seen.has(path) ? "It is in the ZIP twice." : type === REGULAR ? undefined : "It is no regular file.";
    seen.add(path);
    return [member(path, danger, () => readEntry(zip, entry))];
  });
}

/** yauzl checks sizes, but neither the CRC nor the second copy of the name, by which some tools unpack. */
async function* readEntry(zip: ZipFile, entry: Entry): AsyncGenerator<Buffer> {
  const { fileName } = await zip.readLocalFileHeaderPromise(entry);
  if (!fileName.equals(entry.fileNameRaw)) throw new Error(`its own header names it "${fileName}"`);
  let crc = 0;
  for await (const chunk of await zip.openReadStreamPromise(entry)) {
    crc = crc32(chunk, crc);
    yield chunk;
  }
  if (crc !== entry.crc32) throw new Error("its CRC does not match");
}

function member(path: string, danger: string | undefined, read: () => Chunks): Member {
  return { path, read, danger: isSafePath(path) ? danger : "Its path leads out of the folder, or into a .git." };
}

/** Zipping a folder, or downloading an artifact, may put everything one level down. */
function fromManifest(members: Member[]): Member[] {
  const tops = members.filter(({ path }) => path.replace(/^[^/]+\//, "") === MANIFEST);
  const [only] = tops;
  if (tops.length !== 1 || only?.danger || only?.path === MANIFEST) return members;
  const prefix = only?.path.slice(0, -MANIFEST.length) ?? "";
  return members.map((found) =>
    found.path.startsWith(prefix) ? { ...found, path: found.path.slice(prefix.length) } : found,
  );
}

function badZip(path: string, cause: Error): CoppiceError {
  return new CoppiceError("damaged", `${path} is not a whole ZIP (${cause.message}).`, {
    hint: "Download or export it again.",
    cause,
  });
}
