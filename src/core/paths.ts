import { isUtf8 } from "node:buffer";

/**
 * A path as bytes, one character per byte, with `/` between names. File names need not be UTF-8,
 * and in this form they sort as git sorts them. The top of a workspace is the empty path.
 */
export type BytePath = string;

/** A path in a result. `pathBase64` has the exact bytes of one that is not UTF-8. */
export interface NamedPath {
  readonly path: string;
  readonly pathBase64?: string;
}

const NOT_ASCII = /[\x80-\xff]/;

export function toBytePath(path: string | Uint8Array): BytePath {
  return Buffer.from(path).toString("latin1");
}

export function toBuffer(path: BytePath): Buffer {
  return Buffer.from(path, "latin1");
}

export function toText(path: BytePath): string {
  return toBuffer(path).toString();
}

export function isText(path: BytePath): boolean {
  return isUtf8(toBuffer(path));
}

export function named(path: BytePath): NamedPath {
  const text = toText(path);
  return isText(path) ? { path: text } : { path: text, pathBase64: toBuffer(path).toString("base64") };
}

/** What `node:fs` needs to reach `path` below `root`. */
export function onDisk(root: BytePath, path: BytePath): string | Buffer {
  const whole = path === "" ? root : `${root}/${path}`;
  return NOT_ASCII.test(whole) ? toBuffer(whole) : whole;
}

export function childOf(folder: BytePath, name: BytePath): BytePath {
  return folder === "" ? name : `${folder}/${name}`;
}

export function parentOf(path: BytePath): BytePath {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

export function nameOf(path: BytePath): BytePath {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function namesAlong(path: BytePath): BytePath[] {
  return path === "" ? [] : path.split("/");
}

/** The folders above `path`, nearest first, without the top. */
export function ancestorsOf(path: BytePath): BytePath[] {
  const ancestors = [];
  for (let folder = parentOf(path); folder !== ""; folder = parentOf(folder)) ancestors.push(folder);
  return ancestors;
}

export function isWithin(path: BytePath, folder: BytePath): boolean {
  return folder === "" || path === folder || path.startsWith(`${folder}/`);
}

export function relativeTo(folder: BytePath, path: BytePath): BytePath {
  return folder === "" ? path : path.slice(folder.length + 1);
}

export function byBytes(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

export function byPath(a: { path: string }, b: { path: string }): number {
  return byBytes(a.path, b.path);
}
