import { createHash, type Hash, hash } from "node:crypto";
import { CoppiceError } from "../core/errors.js";
import { type BytePath, byBytes } from "../core/paths.js";

/** An object id, in hex. */
export type Oid = string;
export type ObjectType = "commit" | "tree" | "blob" | "tag";
export type ObjectFormat = "sha1" | "sha256";

export interface GitObject {
  readonly type: ObjectType;
  readonly content: Buffer;
}

export const Mode = {
  tree: 0o40000,
  file: 0o100644,
  executable: 0o100755,
  link: 0o120000,
  submodule: 0o160000,
} as const;

export interface TreeEntry {
  readonly name: BytePath;
  readonly mode: number;
  readonly oid: Oid;
}

/** Takes objects and names them. Whatever an object refers to must be added before it. */
export interface ObjectSink {
  readonly format: ObjectFormat;
  /** `content` is only borrowed: the sink copies what it keeps. */
  add(type: ObjectType, content: Buffer): Oid;
}

const scratch = Buffer.allocUnsafeSlow(64 * 1024);

export function oidBytes(format: ObjectFormat): number {
  return format === "sha1" ? 20 : 32;
}

export function objectHeader(type: ObjectType, size: number): string {
  return `${type} ${size}\0`;
}

export function startHash(format: ObjectFormat, type: ObjectType, size: number): Hash {
  return createHash(format).update(objectHeader(type, size));
}

export function hashObject(format: ObjectFormat, type: ObjectType, content: Buffer): Oid {
  const header = objectHeader(type, content.length);
  const size = header.length + content.length;
  if (size > scratch.length) return startHash(format, type, content.length).update(content).digest("hex");
  // For a small object, a copy costs less than making a Hash.
  scratch.set(content, scratch.write(header, "latin1"));
  return hash(format, scratch.subarray(0, size));
}

/** Hashes chunks as they pass. Once all have, `oid` names them, unless they came to another size. */
export function hashBlobStream(format: ObjectFormat, size: number, source: AsyncIterable<Buffer>) {
  const hash = startHash(format, "blob", size);
  let seen = 0;
  async function* pass() {
    for await (const chunk of source) {
      hash.update(chunk);
      seen += chunk.length;
      yield chunk;
    }
  }
  return { chunks: pass(), oid: () => (seen === size ? hash.digest("hex") : undefined) };
}

/** Git sorts a folder as if its name ended in a slash. */
function treeKey({ name, mode }: TreeEntry): BytePath {
  return mode === Mode.tree ? `${name}/` : name;
}

export function encodeTree(entries: readonly TreeEntry[]): Buffer {
  const sorted = entries.map((entry) => ({ entry, key: treeKey(entry) })).sort((a, b) => byBytes(a.key, b.key));
  const nameBytes = entries.reduce((sum, { name }) => sum + name.length, 0);
  const tree = new TreeWriter(entries.length, nameBytes);
  for (const { entry } of sorted) tree.add(entry.name, entry.mode, entry.oid);
  return tree.content;
}

/** A mode, a space, a zero byte and the longest id. */
const ROOM_BESIDE_NAME = 40;

/** Encodes a tree from entries that come in git's order. */
export class TreeWriter {
  private readonly bytes: Buffer;
  private size = 0;

  constructor(entries: number, nameBytes: number) {
    this.bytes = Buffer.allocUnsafe(entries * ROOM_BESIDE_NAME + nameBytes);
  }

  get content(): Buffer {
    return this.bytes.subarray(0, this.size);
  }

  /** Plain loops, since for such short strings a call into Buffer costs more than the copy. */
  add(name: BytePath, mode: number, oid: Oid): void {
    const { bytes } = this;
    let at = this.size;
    for (let shift = mode === Mode.tree ? 12 : 15; shift >= 0; shift -= 3) bytes[at++] = 0x30 + ((mode >> shift) & 7);
    bytes[at++] = 0x20;
    for (let i = 0; i < name.length; i++) bytes[at++] = name.charCodeAt(i);
    bytes[at++] = 0;
    for (let i = 0; i < oid.length; i += 2)
      bytes[at++] = (hexDigit(oid.charCodeAt(i)) << 4) | hexDigit(oid.charCodeAt(i + 1));
    this.size = at;
  }
}

function hexDigit(code: number): number {
  // No branch, since digits and letters come at random.
  return (code & 15) + 9 * (code >> 6);
}

export function decodeTree(format: ObjectFormat, tree: Buffer): TreeEntry[] {
  // Slices of two strings cost far less than a call into Buffer for each field.
  const [text, hex] = [tree.toString("latin1"), tree.toString("hex")];
  const entries = [];
  for (let at = 0; at < text.length; ) {
    const space = text.indexOf(" ", at);
    const oidAt = text.indexOf("\0", space) + 1;
    const mode = Number.parseInt(text.slice(at, space), 8);
    at = oidAt + oidBytes(format);
    if (space < 0 || oidAt === 0 || at > text.length)
      throw new CoppiceError("damaged", "A tree object is cut short.", {
        hint: "Run `git fsck` and `coppice doctor`.",
      });
    entries.push({ mode, name: text.slice(space + 1, oidAt - 1), oid: hex.slice(2 * oidAt, 2 * at) });
  }
  return entries;
}

/** Adds the trees that hold `files`, whose names may contain slashes, and names the top one. */
export function addNestedTree(sink: ObjectSink, files: readonly TreeEntry[]): Oid {
  const entries: TreeEntry[] = [];
  const folders = new Map<BytePath, TreeEntry[]>();
  for (const file of files) {
    const slash = file.name.indexOf("/");
    if (slash < 0) {
      entries.push(file);
      continue;
    }
    const folder = file.name.slice(0, slash);
    const inside = folders.get(folder) ?? [];
    inside.push({ ...file, name: file.name.slice(slash + 1) });
    folders.set(folder, inside);
  }
  for (const [name, inside] of folders) entries.push({ name, mode: Mode.tree, oid: addNestedTree(sink, inside) });
  return sink.add("tree", encodeTree(entries));
}

export interface Commit {
  readonly tree: Oid;
  readonly parents: readonly Oid[];
  readonly message: string;
}

export function encodeCommit({ tree, parents, message }: Commit, time: Date): Buffer {
  const signature = `Coppice <coppice@localhost> ${Math.floor(time.getTime() / 1000)} +0000`;
  const headers = [
    `tree ${tree}`,
    ...parents.map((oid) => `parent ${oid}`),
    `author ${signature}`,
    `committer ${signature}`,
  ];
  return Buffer.from(`${headers.join("\n")}\n\n${message}`);
}

export function decodeCommit(content: Buffer): Commit {
  const text = content.toString();
  const headersEnd = text.indexOf("\n\n");
  const headers = text.slice(0, headersEnd).split("\n");
  const values = (key: string) => headers.filter((line) => line.startsWith(key)).map((line) => line.slice(key.length));
  return { tree: values("tree ").join(), parents: values("parent "), message: text.slice(headersEnd + 2) };
}
