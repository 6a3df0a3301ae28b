import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { isSystemError } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { isWithin } from "../core/paths.js";
import { OWN_GIT } from "../git/run.js";

export interface WorkingProcess {
  readonly pid: number;
  readonly command: string;
}

const OWNER_WRITES = 0o200;

/**
 * For each folder, the processes that stand in it or have a file in it open for writing. `caller` and
 * those that started it are the ones asking, and do not count. Only Linux tells, through /proc.
 */
export async function findWorking(folders: readonly string[], caller: number, pace: Pace): Promise<WorkingProcess[][]> {
  const found = folders.map((): WorkingProcess[] => []);
  const asking = new Set<number>([process.pid]);
  for (let pid = caller; pid > 0; pid = parentOf(pid)) asking.add(pid);
  for (const pid of (peek(() => readdirSync("/proc")) ?? []).map(Number)) {
    const cwd = pid > 0 && !asking.has(pid) && peek(() => readlinkSync(`/proc/${pid}/cwd`));
    if (!cwd || readsFrom(pid, caller)) continue;
    const places = new Set([cwd]);
    for (const link of (peek(() => readdirSync(`/proc/${pid}/fd`)) ?? []).map((fd) => `/proc/${pid}/fd/${fd}`)) {
      const file = peek(() => readlinkSync(link)) ?? "";
      const isOfInterest = folders.some((folder) => isWithin(file, folder));
      if (isOfInterest && (peek(() => lstatSync(link).mode) ?? 0) & OWNER_WRITES) places.add(file);
    }
    // The daemon keeps its log open in the store, which lies in the project's own checkout.
    for (const place of places) if (/\/\.git\/coppice(\/|$)/.test(place)) places.delete(place);
    for (const [at, folder] of folders.entries()) {
      if ([...places].some((place) => isWithin(place, folder)) && !hasVariable({ pid }, OWN_GIT, "1"))
        found[at]?.push({ pid, command: readProcess(pid, "comm").trimEnd() });
    }
    await pace.step("scanning", 0);
  }
  return found;
}

export function hasVariable({ pid }: Pick<WorkingProcess, "pid">, name: string, value: string): boolean {
  return readProcess(pid, "environ").split("\0").includes(`${name}=${value}`);
}

/** A file system that is mounted at or below `folder`. */
export function findMount(folder: string): string | undefined {
  const decode = (field = "") =>
    field.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
  const mounts = readProcess("self", "mountinfo")
    .split("\n")
    .map((line) => decode(line.split(" ")[4]));
  return mounts.find((mount) => isWithin(mount, folder));
}

/** Whether `pid` is the next command in the caller's pipeline. */
function readsFrom(pid: number, caller: number): boolean {
  const input = peek(() => readlinkSync(`/proc/${pid}/fd/0`));
  return input?.startsWith("pipe:") === true && input === peek(() => readlinkSync(`/proc/${caller}/fd/1`));
}

function parentOf(pid: number): number {
  return Number(/^PPid:\s*(\d+)/m.exec(readProcess(pid, "status"))?.[1] ?? 0);
}

function readProcess(pid: number | "self", file: string): string {
  return peek(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";
}

/** A process may end at any moment, or belong to another user. */
function peek<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (isSystemError(error)) return undefined;
    throw error;
  }
}
