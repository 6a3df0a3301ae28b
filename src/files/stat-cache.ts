import { closeSync, constants, ftruncateSync, openSync, readFileSync, writevSync } from "node:fs";
import { crc32 } from "node:zlib";
import { ifExists } from "../core/errors.js";
import { type BytePath, nameOf } from "../core/paths.js";
import { encodeTree, Mode } from "../git/objects.js";
import type { FileNode } from "./file-table.js";
import { type FolderNode, foldersOf } from "./nodes.js";
import { Repository, type RepositoryFacts } from "./repository.js";

/** It seeds the checksum. Raise it whenever the file changes in form or meaning, and old ones are dropped. */
const LAYOUT = 6;
/** A CRC-32 of the rest, then the lengths of the numbers, the texts and the JSON. */
const HEADER_SIZE = 16;
const NUMBERS_PER_FOLDER = 12;
const NUMBER_SIZE = Float64Array.BYTES_PER_ELEMENT;
const Flag = { young: 1, ignored: 2, sealed: 4, unwatched: 8, volatile: 16 };

export interface StatCache {
  readonly top: FolderNode;
  readonly coverageKey: string;
}

/** A tree that leads to every object that the cache names. The cache is good only while the store has it. */
export function sealOf({ top: { summary, repository } }: StatCache, hasIndex: boolean): Buffer {
  const parts = { files: summary.tree, manifest: summary.manifest, index: hasIndex && repository?.facts.indexTree };
  return encodeTree(Object.entries(parts).flatMap(([name, oid]) => (oid ? [{ name, mode: Mode.tree, oid }] : [])));
}

/** What few folders have. */
interface Extras {
  verdicts?: [BytePath, boolean][];
  ignoreFile?: FileNode;
  repository?: RepositoryFacts;
}

/**
 * Every command loads this file, so it is nearly the cache as it is in memory: all folders' numbers,
 * then all their texts. It is overwritten in place and never synced; a torn one fails its checksum.
 */
export function saveStatCache(file: string, { top, coverageKey }: StatCache): void {
  const folders = foldersOf(top);
  const numbers = new Float64Array(
    folders.reduce((sum, [, { files }]) => sum + NUMBERS_PER_FOLDER + files.numbers.length, 0),
  );
  const texts: string[] = [];
  const extras: Record<number, Extras> = {};
  let at = 0;
  folders.forEach(([path, folder], position) => {
    const { stamp, files, summary, verdicts, ignoreFile, repository } = folder;
    const flags =
      (stamp.young ? Flag.young : 0) |
      (folder.ignored ? Flag.ignored : 0) |
      (folder.sealed ? Flag.sealed : 0) |
      (folder.unwatched ? Flag.unwatched : 0) |
      (summary.volatile ? Flag.volatile : 0);
    numbers.set(
      [
        flags,
        stamp.mode,
        stamp.size,
        stamp.ino,
        stamp.mtimeMs,
        stamp.ctimeMs,
        folder.mode,
        summary.files,
        summary.skipped,
        summary.listed,
        folder.folders.size,
        files.numbers.length,
      ],
      at,
    );
    numbers.set(files.numbers, at + NUMBERS_PER_FOLDER);
    at += NUMBERS_PER_FOLDER + files.numbers.length;
    texts.push(
      nameOf(path),
      files.names,
      files.contents,
      folder.trackedNames,
      summary.tree ?? "",
      summary.manifest ?? "",
    );
    if (verdicts || ignoreFile || repository)
      extras[position] = { verdicts: verdicts && [...verdicts], ignoreFile, repository: repository?.facts };
  });

  const parts = [Buffer.from(numbers.buffer), joinTexts(texts), Buffer.from(JSON.stringify([coverageKey, extras]))];
  const header = Buffer.alloc(HEADER_SIZE);
  for (const [position, { length }] of parts.entries()) header.writeUInt32BE(length, 4 + 4 * position);
  header.writeUInt32BE(parts.reduce((sum, part) => crc32(part, sum), crc32(header.subarray(4), LAYOUT)));
  const fd = openSync(file, constants.O_WRONLY | constants.O_CREAT);
  try {
    ftruncateSync(fd, writevSync(fd, [header, ...parts]));
  } finally {
    closeSync(fd);
  }
}

/** With zero bytes between them. Joining them as one string first would take as much memory again. */
function joinTexts(texts: readonly string[]): Buffer {
  const bytes = Buffer.alloc(texts.reduce((size, { length }) => size + length + 1, -1));
  let at = 0;
  for (const text of texts) at += bytes.write(text, at, "latin1") + 1;
  return bytes;
}

/** Undefined unless the file is whole. */
export function loadStatCache(file: string): StatCache | undefined {
  const bytes = ifExists(() => readFileSync(file));
  if (bytes === undefined || bytes.length < HEADER_SIZE || crc32(bytes.subarray(4), LAYOUT) !== bytes.readUInt32BE(0))
    return undefined;
  const textsAt = HEADER_SIZE + bytes.readUInt32BE(4);
  const jsonAt = textsAt + bytes.readUInt32BE(8);
  const [coverageKey, extras] = JSON.parse(bytes.toString("utf8", jsonAt));

  const numbers = new Float64Array(bytes.buffer, bytes.byteOffset + HEADER_SIZE, bytes.readUInt32BE(4) / NUMBER_SIZE);
  const texts = bytes.toString("latin1", textsAt, jsonAt).split("\0");
  let [numberAt, textAt] = [0, 0];
  const number = () => numbers[numberAt++] as number;
  const text = () => texts[textAt++] as string;
  // Folders come level by level, so each one's parent is the next in line that still lacks a child.
  const parents: FolderNode[] = [];
  let top: FolderNode | undefined;
  for (let position = 0; numberAt < numbers.length; position++) {
    const flags = number();
    const stamp = {
      mode: number(),
      size: number(),
      ino: number(),
      mtimeMs: number(),
      ctimeMs: number(),
      young: (flags & Flag.young) !== 0,
    };
    const mode = number();
    const counts = { files: number(), skipped: number(), listed: number(), folders: number(), numbers: number() };
    const name = text();
    const { verdicts, ignoreFile, repository }: Extras = extras[position] ?? {};
    const folder: FolderNode = {
      stamp,
      mode,
      ignored: (flags & Flag.ignored) !== 0,
      sealed: (flags & Flag.sealed) !== 0,
      unwatched: (flags & Flag.unwatched) !== 0,
      files: { names: text(), contents: text(), numbers: numbers.subarray(numberAt, numberAt + counts.numbers) },
      folders: new Map(),
      verdicts: verdicts && new Map(verdicts),
      trackedNames: text(),
      ignoreFile,
      repository: repository && new Repository(repository, position > 0),
      summary: {
        tree: text() || undefined,
        manifest: text() || undefined,
        files: counts.files,
        skipped: counts.skipped,
        listed: counts.listed,
        volatile: (flags & Flag.volatile) !== 0,
      },
    };
    numberAt += counts.numbers;
    top ??= folder;
    parents[position - 1]?.folders.set(name, folder);
    for (let child = 0; child < counts.folders; child++) parents.push(folder);
  }
  return top && { top, coverageKey };
}
