import picomatch from "picomatch";
import { CoppiceError } from "../core/errors.js";
import { ancestorsOf, nameOf } from "../core/paths.js";

export interface Filters {
  readonly include: readonly string[];
  readonly exclude: readonly string[];
}

export type Matcher = (path: string) => boolean;

const NEGATION = /^\s*!(?!\()/;
const WILDCARD = /[*?[{|\\]|[+@!]\(/;

/**
 * As in `.gitignore`, a glob without a slash matches at any depth, a folder stands for all that it
 * holds, and one that begins with `!` takes back what earlier ones have matched.
 */
export function matcher(globs: readonly string[]): Matcher {
  // A shell may have expanded a glob into thousands of names, which are looked up and not tried in turn.
  const literals = new Map<string, number>();
  const patterns: { at: number; matches: Matcher }[] = [];
  for (const [at, glob] of globs.map((given) => tidy(given.replace(NEGATION, ""))).entries()) {
    if (WILDCARD.test(glob.replace(/^\*\*\//, ""))) patterns.push({ at, matches: compile(glob) });
    else literals.set(glob, at);
  }
  return (given) => {
    const path = given.normalize();
    let last = patterns.findLast(({ matches }) => matches(path))?.at ?? -1;
    for (const part of literals.size > 0 ? [path, ...ancestorsOf(path)] : [])
      last = Math.max(last, literals.get(part) ?? -1, literals.get(`**/${nameOf(part)}`) ?? -1);
    return last >= 0 && !NEGATION.test(globs[last] as string);
  };
}

function compile(glob: string): Matcher {
  // Folders such as `app/(shop)` are common, and a group with one choice is of no use.
  const pattern = glob.replace(/(?<![?*+@!\\])\(([^|()]*)\)/g, "\\($1\\)");
  return picomatch([pattern, `${pattern}/**`], { dot: true, nonegate: true });
}

/** Whether a path is wanted. An include glob wins over an exclude glob. */
export function filter({ include, exclude }: Filters): Matcher {
  const [isIncluded, isExcluded] = [matcher(include), matcher(exclude)];
  return (path) => isIncluded(path) || !isExcluded(path);
}

/** The globs that spell out the folder's name. A wildcard alone never leads into a cache. */
export function naming(globs: readonly string[], folderName: string): string[] {
  return globs.filter((glob) => tidy(glob).split("/").includes(folderName));
}

function tidy(glob: string): string {
  // A backslash before anything but a glob's own signs is a Windows separator.
  const path = glob
    .trim()
    .normalize()
    .replace(/\\(?![()[\]{}])/g, "/")
    .replace(/\/+$/, "");
  if (path === ".") return "**";
  if (path !== "") return path.includes("/") ? path.replace(/^\.?\//, "") : `**/${path}`;
  throw new CoppiceError("usage", `"${glob}" is not a glob.`, { hint: "Give one such as test-results/**/*.png." });
}
