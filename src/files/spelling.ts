import { readdirSync, type Stats } from "node:fs";
import { type BytePath, childOf, isText, nameOf, onDisk, parentOf, toBytePath, toText } from "../core/paths.js";
import { look } from "./read.js";

/**
 * As `look`, but nothing is at a path that only finds another spelling of its name, as `Readme`
 * finds `README` on the usual file systems of macOS and Windows.
 */
export function lookExactly(root: BytePath, path: BytePath): ReturnType<typeof look> {
  const stats = look(onDisk(root, path));
  if (typeof stats !== "object" || !isFoundByOtherSpellings(root, path)) return stats;
  return readdirSync(onDisk(root, parentOf(path)), "latin1").includes(nameOf(path)) ? stats : undefined;
}

/** The path, as its folder lists it, that `path` finds. A kernel may still find a name that has just gone. */
export function findSpelling(root: BytePath, path: BytePath): BytePath | undefined {
  const inodeOf = (found: BytePath) => (look(onDisk(root, found)) as Stats | undefined)?.ino;
  const inode = inodeOf(path);
  if (inode === undefined) return undefined;
  const listed = readdirSync(onDisk(root, parentOf(path)), "latin1").map((name) => childOf(parentOf(path), name));
  return listed.find((other) => fold(other) === fold(path)) ?? listed.find((other) => inodeOf(other) === inode);
}

/** Equal for all spellings that a file system may take for one. */
export function fold(path: BytePath): string {
  return toText(path).normalize("NFC").toLowerCase();
}

/** Spares the listing wherever names are told apart. */
function isFoundByOtherSpellings(root: BytePath, path: BytePath): boolean {
  const name = isText(nameOf(path)) ? toText(nameOf(path)) : "";
  const others = new Set([name.toUpperCase(), name.toLowerCase(), name.normalize("NFC"), name.normalize("NFD")]);
  others.delete(name);
  return [...others].some((other) => look(onDisk(root, childOf(parentOf(path), toBytePath(other)))) !== undefined);
}
