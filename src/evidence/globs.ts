import picomatch from "picomatch";
import { CoppiceError } from "../core/errors.js";

export interface Filters {
  readonly include: readonly string[];
  readonly exclude: readonly string[];
}

export type Matcher = (path: string) => boolean;

/**
 * As in `.gitignore`, a glob without a slash matches at any depth, a folder stands for all that it
 * holds, and one that begins with `!` takes back what earlier ones have matched.
 */
export function matcher(globs: readonly string[]): Matcher {
  const rules = globs.map((given) => {
    const negation = /^\s*!(?!\()/;
    // Folders such as `app/(shop)` are common, and a group with one choice is of no use.
    const glob = tidy(given.replace(negation, "")).replace(/(?<![?*+@!\\])\(([^|()]*)\)/g, "\\($1\\)");
    return { isNegated: negation.test(given), matches: picomatch([glob, `${glob}/**`], { dot: true, nonegate: true }) };
  });
  return (given) => {
    const path = given.normalize();
    return rules.findLast(({ matches }) => matches(path))?.isNegated === false;
  };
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
