import { createHash, type Hash } from "node:crypto";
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
  return startHash(format, type, content.length).update(content).digest("hex");
}

/** Sorts `entries` in place, as git does: a folder sorts as if its name ended in a slash. */
export function encodeTree(entries: TreeEntry[]): Buffer {
  const sortName = ({ name, mode }: TreeEntry) => (mode === Mode.tree ? `${name}/` : name);
  entries.sort((a, b) => byBytes(sortName(a), sortName(b)));
  let room = 0;
  for (const { name, oid } of entries) room += name.length + oid.length / 2 + 8;
  const tree = Buffer.allocUnsafe(room);
  let at = 0;
  for (const { name, mode, oid } of entries) {
    at += tree.write(`${mode.toString(8)} ${name}\0`, at, "latin1");
    at += tree.write(oid, at, "hex");
  }
  return tree.subarray(0, at);
}

export function decodeTree(format: ObjectFormat, tree: Buffer): TreeEntry[] {
  const entries = [];
  for (let at = 0; at < tree.length; ) {
    const space = tree.indexOf(" ", at);
    const nameEnd = tree.indexOf(0, space);
    const mode = Number.parseInt(tree.toString("latin1", at, space), 8);
    at = nameEnd + 1 + oidBytes(format);
    entries.push({
      mode,
      name: tree.toString("latin1", space + 1, nameEnd),
      oid: tree.toString("hex", nameEnd + 1, at),
    });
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
