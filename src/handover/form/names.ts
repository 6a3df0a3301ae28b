import { type BytePath, toText } from "../../core/paths.js";
import { Mode } from "../../git/objects.js";

/** HFS+ passes over these code points in a name. */
const IGNORABLE = /\u200c|\u200d|[\u200e\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;
/** Each spelling under which some file system finds `.git`. */
const DOT_GIT = /^(\.git|git~1)[. ]*(:.*)?$/is;

/** Whether a path stays inside the workspace and out of every `.git`, on any file system. Git asks the same. */
export function isSafePath(path: BytePath, mode: number): boolean {
  const names = toText(path).replace(IGNORABLE, "").split("/");
  if (mode === Mode.link && names.at(-1)?.toLowerCase() === ".gitmodules") return false;
  const isSafe = (name: string) => !/^\.{0,2}$|\0/.test(name) && !name.split("\\").some((part) => DOT_GIT.test(part));
  return names.every(isSafe);
}
