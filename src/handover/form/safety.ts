import { CoppiceError } from "../../core/errors.js";
import { type BytePath, childOf, namesAlong, toText } from "../../core/paths.js";
import type { ObjectSource } from "../../files/manifest.js";
import { Mode, type Oid } from "../../git/objects.js";
import { diffTrees, folderOf, type Leaf, type LeafChange, listTree, sameLeaf } from "./trees.js";

/** HFS+ passes over these code points in a name. */
const IGNORABLE = /\u200c|\u200d|[\u200e\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;
/** Each spelling under which some file system finds `.git`. */
const DOT_GIT = /^(\.git|git~1)[. ]*(:.*)?$/is;
/** To Windows these name a folder, a drive or a stream. */
const SEPARATORS = process.platform === "win32" ? /[\\:\0]/ : /\0/;

const MOST_ARRIVING = 1_000_000;
const DEEPEST = 256;

/** Whether a path stays inside the workspace and out of every `.git`, on any file system. Git asks the same. */
export function isSafePath(path: BytePath, mode: number): boolean {
  const names = toText(path).replace(IGNORABLE, "").split("/");
  if (mode === Mode.link && names.at(-1)?.toLowerCase() === ".gitmodules") return false;
  const isSafe = (name: string) =>
    !/^\.{0,2}$/.test(name) && !SEPARATORS.test(name) && !name.split("\\").some((part) => DOT_GIT.test(part));
  return names.every(isSafe);
}

export function requireSafe(path: BytePath, leaf: Leaf | undefined): void {
  if (leaf === undefined || isSafePath(path, leaf.mode)) return;
  throw new CoppiceError("refused", `The path "${toText(path)}" would leave the workspace or enter a .git.`, {
    hint: "Nothing was changed. Coppice never sends such a path, so find out who pushed it.",
  });
}

/** What changes if the tree `to` is written over `from`. A tree that is not fit to be written is refused. */
export async function safeChanges(source: ObjectSource, from: Oid, to: Oid): Promise<LeafChange[]> {
  await requireBounded(source, from, to);
  const changes = await diffTrees(source, from, to);
  for (const { path, after } of changes) requireSafe(path, after);
  return changes;
}

/** A few trees that name one another many times stand for countless paths, so each is counted once. */
async function requireBounded(source: ObjectSource, from: Oid, to: Oid): Promise<void> {
  const counts = new Map<string, number>();
  if (from !== to) await count("", from, to);

  async function count(folder: BytePath, was: Oid | undefined, is: Oid): Promise<number> {
    const known = counts.get(`${was} ${is}`);
    if (known !== undefined) return known;
    if (namesAlong(folder).length > DEEPEST) throw tooLarge(`folders more than ${DEEPEST} deep`);
    const [before, after] = await Promise.all([listTree(source, was, folder), listTree(source, is, folder)]);
    let paths = 0;
    for (const [name, entry] of after) {
      if (sameLeaf(before.get(name), entry)) continue;
      paths += 1 + (folderOf(entry) ? await count(childOf(folder, name), folderOf(before.get(name)), entry.oid) : 0);
      if (paths > MOST_ARRIVING) throw tooLarge(`more than ${MOST_ARRIVING.toLocaleString("en")} new or changed paths`);
    }
    counts.set(`${was} ${is}`, paths);
    return paths;
  }
}

function tooLarge(what: string): CoppiceError {
  return new CoppiceError("too-large", `The work has ${what}, so nothing was changed.`, {
    hint: "Check it out with git, if it is what you expect.",
  });
}
