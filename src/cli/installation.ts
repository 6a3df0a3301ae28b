import { accessSync, constants, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";

// The command's bundles are CommonJS, in which this is the file's own path.
const DIST = dirname(import.meta.url);

/** The file that `coppice` runs. */
export const LAUNCHER = join(DIST, "coppice.cjs");
/** All commands, which the launcher loads unless the daemon answers. */
export const BUNDLE = join(DIST, "cli.cjs");

/** Every file that the PATH offers for a program, in the order that a shell would try them. */
export function* findOnPath(program: string, { PATH = "" }: NodeJS.ProcessEnv): Generator<string, undefined> {
  for (const path of PATH.split(delimiter).map((folder) => join(folder, program))) if (isProgram(path)) yield path;
}

function isProgram(path: string): boolean {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
