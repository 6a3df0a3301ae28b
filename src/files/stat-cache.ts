import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { crc32 } from "node:zlib";
import { ifExists } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { type BytePath, nameOf, parentOf } from "../core/paths.js";
import { type FileNode, type FolderNode, foldersOf, newFolder, nodeAt } from "./nodes.js";
import { Repository, type RepositoryFacts } from "./repository.js";

/** Raise it whenever the layout or the meaning of the file changes: an old cache is then dropped. */
const LAYOUT = 1;
const CHECKSUM_SIZE = 4;

export interface StatCache {
  readonly top: FolderNode;
  readonly coverageKey: string;
}

type FileRow = [
  name: BytePath,
  kind: FileNode["kind"],
  content: string,
  mode: number,
  size: number,
  ino: number,
  mtimeMs: number,
  ctimeMs: number,
  flags: number,
];

interface FolderRow extends Omit<FolderNode, "kind" | "children" | "verdicts" | "repository"> {
  path: BytePath;
  files: FileRow[];
  verdicts?: [BytePath, boolean][];
  repository?: RepositoryFacts;
}

/** One line of JSON for each folder. It is never synced: a torn file fails its checksum. */
export async function saveStatCache(
  file: string,
  temporary: string,
  identity: string,
  cache: StatCache,
  pace: Pace,
): Promise<void> {
  const lines = [Buffer.from(`${JSON.stringify([LAYOUT, identity, cache.coverageKey])}\n`)];
  for (const [path, { kind: _, children, verdicts, repository, ...rest }] of foldersOf(cache.top)) {
    const files = [...children].flatMap(([name, node]) => (node.kind === "folder" ? [] : [toRow(name, node)]));
    const row: FolderRow = { ...rest, path, files, verdicts: verdicts && [...verdicts], repository: repository?.facts };
    lines.push(Buffer.from(`${JSON.stringify(row)}\n`));
    await pace.step("writing", 0);
  }
  const checksum = Buffer.alloc(CHECKSUM_SIZE);
  checksum.writeUInt32BE(lines.reduce((sum, line) => crc32(line, sum), 0));
  writeFileSync(temporary, Buffer.concat([...lines, checksum]));
  renameSync(temporary, file);
}

/** Undefined unless the file is whole and was saved under this `identity`. */
export async function loadStatCache(file: string, identity: string, pace: Pace): Promise<StatCache | undefined> {
  const bytes = ifExists(() => readFileSync(file)) ?? Buffer.alloc(0);
  const end = bytes.length - CHECKSUM_SIZE;
  if (end <= 0 || crc32(bytes.subarray(0, end)) !== bytes.readUInt32BE(end)) return undefined;
  let at = 0;
  const nextLine = () => {
    const start = at;
    at = bytes.indexOf("\n", start) + 1;
    return JSON.parse(bytes.toString("utf8", start, at));
  };
  const [layout, savedIdentity, coverageKey] = nextLine();
  if (layout !== LAYOUT || savedIdentity !== identity) return undefined;

  const top = fromFolderRow(nextLine());
  while (at < end) {
    const row: FolderRow = nextLine();
    (nodeAt(top, parentOf(row.path)) as FolderNode).children.set(nameOf(row.path), fromFolderRow(row));
    await pace.step("scanning", 0);
  }
  return { top, coverageKey };
}

function fromFolderRow({ path, files, verdicts, repository, ...rest }: FolderRow): FolderNode {
  const folder = Object.assign(newFolder(), rest);
  folder.verdicts = verdicts && new Map(verdicts);
  folder.repository = repository && new Repository(repository, path !== "");
  for (const row of files) folder.children.set(row[0], fromRow(row));
  return folder;
}

function toRow(name: BytePath, file: FileNode): FileRow {
  const flags =
    Number(file.young) | (Number(file.hardLinked) << 1) | (Number(file.ignored) << 2) | (Number(file.private) << 3);
  return [name, file.kind, file.content, file.mode, file.size, file.ino, file.mtimeMs, file.ctimeMs, flags];
}

function fromRow(row: FileRow): FileNode {
  const flags = row[8];
  return {
    kind: row[1],
    content: row[2],
    mode: row[3],
    size: row[4],
    ino: row[5],
    mtimeMs: row[6],
    ctimeMs: row[7],
    young: (flags & 1) !== 0,
    hardLinked: (flags & 2) !== 0,
    ignored: (flags & 4) !== 0,
    private: (flags & 8) !== 0,
  };
}
