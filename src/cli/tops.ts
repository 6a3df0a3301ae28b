import { existsSync, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { findStore, isProject, resolveTaskFolder } from "../index.js";

/** The tops of the projects at and above a real folder, nearest first, searched for as git would. */
export function* topsAbove(start: string, env: NodeJS.ProcessEnv): Generator<string, undefined> {
  const { GIT_CEILING_DIRECTORIES = "", GIT_DISCOVERY_ACROSS_FILESYSTEM = "" } = env;
  const ceilings = GIT_CEILING_DIRECTORIES.split(delimiter).filter(Boolean).map(realFolder);
  const crossesDevices = /^(1|true|yes|on)$/i.test(GIT_DISCOVERY_ACROSS_FILESYSTEM);
  for (let folder = outsideArchive(start); ; folder = dirname(folder)) {
    if (isProject(folder)) yield folder;
    // A worktree whose link is broken must not pass for part of the repository around it.
    else if (statSync(join(folder, ".git"), { throwIfNoEntry: false })?.isFile()) return;
    const parent = dirname(folder);
    if (parent === folder || ceilings.includes(parent)) return;
    if (!crossesDevices && statSync(parent).dev !== statSync(folder).dev) return;
  }
}

/** `remove` takes a workspace's folder into the store, and with it any shell that stands there. */
function outsideArchive(folder: string): string {
  const [, gitFolder] = /^(.+?)[\\/]coppice[\\/]removed[\\/]/.exec(folder) ?? [];
  return gitFolder !== undefined && findStore(gitFolder) === join(gitFolder, "coppice") ? gitFolder : folder;
}

/** `path`, or failing that the nearest folder above it that exists. */
export function nearestExisting(path: string): string {
  return existsSync(path) || dirname(path) === path ? path : nearestExisting(dirname(path));
}

function realFolder(folder: string): string {
  try {
    return resolveTaskFolder({ folder });
  } catch {
    return folder;
  }
}
