import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { basename } from "node:path";

/** A process, told apart from any that has its id later or elsewhere. */
export interface AgentProcess {
  readonly pid: number;
  readonly started: string;
  /** The machine, and on it the namespace in which `pid` counts. */
  readonly realm: string;
}

/** The nearest process at or above `pid` that runs a program named `agent`. It needs /proc. */
export function findAgentProcess(agent: string, pid: number): AgentProcess | undefined {
  for (let found = inspect(pid); found; found = inspect(found.parent)) {
    // The program, or the script that an interpreter runs.
    const words = read(found.pid, "cmdline")
      ?.split("\0")
      .filter((word) => !word.startsWith("-"));
    if (words?.slice(0, 2).some((word) => basename(word).replace(/\.(exe|[cm]?js)$/, "") === agent))
      return { pid: found.pid, started: found.started, realm: ownRealm() };
  }
  return undefined;
}

/** False where that cannot be known. */
export function hasEnded({ pid, started, realm }: AgentProcess): boolean {
  if (!existsSync("/proc/self") || realm !== ownRealm()) return false;
  const found = inspect(pid);
  return found?.started !== started || found.state === "Z";
}

function inspect(pid: number) {
  // The second field is a name in brackets, which may hold anything.
  const fields = read(pid, "stat")?.split(") ").at(-1)?.split(" ");
  return fields && { pid, state: fields[0], parent: Number(fields[1]), started: fields[19] as string };
}

function read(pid: number, file: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return undefined;
  }
}

function ownRealm(): string {
  return `${hostname()} ${readlinkSync("/proc/self/ns/pid")}`;
}
