import { readdirSync } from "node:fs";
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

/** The path, as the file system spells it, that `path` finds. */
export function findSpelling(root: BytePath, path: BytePath): BytePath | undefined {
  const fold = (name: BytePath) => toText(name).normalize("NFC").toLowerCase();
  const name = readdirSync(onDisk(root, parentOf(path)), "latin1").find((other) => fold(other) === fold(nameOf(path)));
  return name && childOf(parentOf(path), name);
}

/** Spares the listing wherever names are told apart. */
function isFoundByOtherSpellings(root: BytePath, path: BytePath): boolean {
  const name = isText(nameOf(path)) ? toText(nameOf(path)) : "";
  const others = new Set([name.toUpperCase(), name.toLowerCase(), name.normalize("NFC"), name.normalize("NFD")]);
  others.delete(name);
  return [...others].some((other) => look(onDisk(root, childOf(parentOf(path), toBytePath(other)))) !== undefined);
}
