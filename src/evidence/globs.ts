import picomatch from "picomatch";
import { CoppiceError } from "../core/errors.js";

export interface Filters {
  readonly include: readonly string[];
  readonly exclude: readonly string[];
}

export type Matcher = (path: string) => boolean;

/** As in `.gitignore`, a glob without a slash matches at any depth, and a folder stands for all that it holds. */
export function matcher(globs: readonly string[]): Matcher {
  const patterns = globs.map(tidy).flatMap((glob) => [glob, `${glob}/**`]);
  const matches = picomatch(patterns, { dot: true, nonegate: true });
  return (path) => matches(path.normalize());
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
  if (path !== "") return path.includes("/") ? path.replace(/^\.?\//, "") : `**/${path}`;
  throw new CoppiceError("usage", `"${glob}" is not a glob.`, { hint: "Give one such as test-results/**/*.png." });
}
