import { sep } from "node:path";
import type { Pace } from "../core/pace.js";
import { OWN_GIT } from "../git/run.js";
import { hasVariable, readProc, viewProcesses } from "./processes.js";

export interface WorkingProcess {
  readonly pid: number;
  readonly command: string;
}

/** The daemon keeps its log open in the store, which lies in the project's own checkout. */
const IN_STORE = /\/\.git\/coppice(\/|$)/;

/**
 * For each folder, the processes that stand in it or have a file in it open for writing. `caller`,
 * those that started it and the next in its pipeline are the ones asking, and do not count.
 */
export async function findWorking(folders: readonly string[], caller: number, pace: Pace): Promise<WorkingProcess[][]> {
  const matters = (path: string) => folders.some((folder) => liesIn(path, folder));
  const views = new Map((await viewProcesses(matters, pace)).map((view) => [view.pid, view]));
  const { output } = views.get(caller) ?? {};
  for (let view = views.get(caller); view; view = views.get(view.describe().parent)) views.delete(view.pid);
  views.delete(process.pid);
  const found = folders.map((): WorkingProcess[] => []);
  for (const { pid, places, input, describe } of views.values()) {
    const used = found.filter((_, at) =>
      places.some((place) => liesIn(place, folders[at] as string) && !IN_STORE.test(place)),
    );
    if (used.length === 0 || (input && input === output) || (await hasVariable(pid, OWN_GIT, "1"))) continue;
    for (const working of used) working.push({ pid, command: describe().command });
  }
  return found;
}

/** A file system that is mounted at or below `folder`. Only Linux tells. */
export function findMount(folder: string): string | undefined {
  const decode = (field = "") =>
    field.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
  const mounts = readProc("self", "mountinfo")
    .split("\n")
    .map((line) => decode(line.split(" ")[4]));
  return mounts.find((mount) => liesIn(mount, folder));
}

/** For absolute paths, as this platform writes them. */
export function liesIn(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder + sep);
}
