import { execFile } from "node:child_process";
import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { basename } from "node:path";
import { hasErrno } from "../../core/errors.js";

/** A process, told apart from any that has its id later or elsewhere. */
export interface AgentProcess {
  readonly pid: number;
  /** Empty where there is no /proc. A later process with the same id then passes for this one. */
  readonly started: string;
  /** The machine, and on it the namespace in which `pid` counts. */
  readonly realm: string;
}

interface ProcessFacts extends Omit<AgentProcess, "realm"> {
  readonly parent: number;
  readonly words: readonly string[];
  readonly isZombie?: boolean;
}

const PS_TIMEOUT_MS = 2000;

/** The nearest process at or above `pid` that runs a program named `agent`. It needs /proc or `ps`. */
export async function findAgentProcess(agent: string, pid: number): Promise<AgentProcess | undefined> {
  const inspect = hasProc() ? inspectInProc : await inspectorByPs();
  for (let found = inspect(pid); found; found = found.pid > 1 ? inspect(found.parent) : undefined) {
    // The program, or the script that an interpreter runs.
    const programs = found.words.filter((word) => !word.startsWith("-")).slice(0, 2);
    if (programs.some((path) => nameOf(path) === agent))
      return { pid: found.pid, started: found.started, realm: ownRealm() };
  }
  return undefined;
}

/** False where that cannot be known. */
export function hasEnded({ pid, started, realm }: AgentProcess): boolean {
  if (realm !== ownRealm()) return false;
  if (!hasProc()) return !exists(pid);
  const found = inspectInProc(pid);
  return found?.started !== started || found.isZombie === true;
}

function nameOf(program: string): string {
  return basename(program.toLowerCase()).replace(/\.(exe|[cm]?js)$/, "");
}

function hasProc(): boolean {
  return process.platform === "linux" && existsSync("/proc/self/ns/pid");
}

function ownRealm(): string {
  return `${hostname()} ${hasProc() ? readlinkSync("/proc/self/ns/pid") : process.platform}`;
}

function inspectInProc(pid: number): ProcessFacts | undefined {
  try {
    const read = (file: string) => readFileSync(`/proc/${pid}/${file}`, "utf8");
    // The second field is a name in brackets, which may hold anything.
    const [state, parent, ...rest] = read("stat").split(") ").at(-1)?.split(" ") ?? [];
    const words = read("cmdline").split("\0");
    return { pid, parent: Number(parent), started: rest[17] as string, words, isZombie: state === "Z" };
  } catch {
    return undefined;
  }
}

async function inspectorByPs(): Promise<(pid: number) => ProcessFacts | undefined> {
  const options = { timeout: PS_TIMEOUT_MS, maxBuffer: Infinity };
  const listing = await new Promise<string>((resolve) =>
    execFile("/bin/ps", ["-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args="], options, (_, text) => resolve(text)),
  );
  const rows = listing.split("\n").map((line) => line.trim().split(/\s+/));
  return (pid) => {
    const [, parent, ...words] = rows.find(([first]) => first === String(pid)) ?? [];
    return parent === undefined ? undefined : { pid, parent: Number(parent), started: "", words };
  };
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return !hasErrno(error, "ESRCH");
  }
}
