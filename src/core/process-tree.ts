import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { throwIfAborted } from "./pace.js";

export interface TreeOptions {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  /** Ends the command and all that it has started. */
  readonly signal?: AbortSignal;
  /** Receives standard output and standard error as they come. */
  readonly onOutput?: (chunk: Buffer, stream: "stdout" | "stderr") => void;
  /** Lets what the command has started in the background outlive it, as a setup's servers must. */
  readonly keepsBackground?: boolean;
}

export interface TreeResult {
  /** As a shell would give it. */
  readonly exitCode: number;
  /** The end of what it printed. */
  readonly tail: string;
}

const HAS_GROUPS = process.platform !== "win32";
const TAIL_BYTES = 4096;
const GRACE_MS = 2000;
/** A process left in the background can hold the pipes open for ever. */
const DRAIN_MS = 200;

/** Runs a user's command in a process group of its own: words as they are, or one string through the shell. */
export async function runTree(command: string | readonly string[], options: TreeOptions): Promise<TreeResult> {
  const { cwd, env, signal, onOutput } = options;
  throwIfAborted(signal);
  const [program = "", ...args] = typeof command === "string" ? [command] : command;
  const child = spawn(program, args, {
    cwd,
    env: { ...env, PWD: cwd },
    shell: typeof command === "string",
    stdio: ["ignore", "pipe", "pipe"],
    detached: HAS_GROUPS,
    windowsHide: true,
  });
  let tail = Buffer.alloc(0);
  for (const stream of ["stdout", "stderr"] as const) {
    // Without pipes, as when there are too many open files, the error comes below.
    child[stream]?.on("data", (chunk) => {
      tail = Buffer.concat([tail, chunk]).subarray(-TAIL_BYTES);
      onOutput?.(chunk, stream);
    });
  }
  await once(child, "spawn");
  const pid = child.pid as number;

  let killer: NodeJS.Timeout | undefined;
  const stop = () => {
    signalGroup(pid, "SIGTERM");
    killer = setTimeout(signalGroup, GRACE_MS, pid, "SIGKILL");
  };
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  const closed = once(child, "close");
  const [code, endedBy] = await once(child, "exit");
  signal?.removeEventListener("abort", stop);
  clearTimeout(killer);

  // A shell ends at the first signal, and what it has started needs the grace to write its last files.
  if (signal?.aborted) await within(GRACE_MS, closed);
  const lingers = options.keepsBackground && !signal?.aborted;
  if (!lingers && HAS_GROUPS) signalGroup(pid, "SIGKILL");
  await within(DRAIN_MS, closed);
  // A server would die at its next line of output if nobody read it.
  for (const pipe of [child.stdout, child.stderr] as Socket[]) {
    if (lingers && !pipe.destroyed) pipe.unref();
    else pipe.destroy();
  }
  return { exitCode: exitCodeOf(code, endedBy), tail: tail.toString() };
}

/** After the time is up, what has arrived meanwhile is still read. */
function within(ms: number, event: Promise<unknown>): Promise<unknown> {
  let timer: NodeJS.Timeout;
  const timeIsUp = new Promise((resolve) => {
    timer = setTimeout(() => setImmediate(resolve), ms);
  });
  return Promise.race([event, timeIsUp]).finally(() => clearTimeout(timer));
}

export function exitCodeOf(code: number | null, signal: NodeJS.Signals | null): number {
  return code ?? 128 + constants.signals[signal as NodeJS.Signals];
}

/** A group that has ended already is no failure. */
export function signalGroup(pid: number, signal: NodeJS.Signals): void {
  try {
    if (HAS_GROUPS) process.kill(-pid, signal);
    else spawnSync("taskkill", ["/pid", String(pid), "/T", "/F"], { windowsHide: true });
  } catch {}
}
