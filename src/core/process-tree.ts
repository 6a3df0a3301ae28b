import { spawn } from "node:child_process";
import { constants } from "node:os";
import { throwIfAborted } from "./pace.js";

export interface TreeOptions {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  /** Ends the command and all that it has started. */
  readonly signal?: AbortSignal;
  /** Receives standard output and standard error as they come. */
  readonly onOutput?: (chunk: Buffer, stream: "stdout" | "stderr") => void;
  readonly onStart?: (pid: number) => void;
  /** Lets what the command has started in the background outlive it, as a setup's servers must. */
  readonly keepsBackground?: boolean;
}

export interface TreeResult {
  /** As a shell would give it. */
  readonly exitCode: number;
  /** The end of what it printed. */
  readonly tail: string;
}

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
    detached: true,
  });
  let tail = Buffer.alloc(0);
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].on("data", (chunk) => {
      tail = Buffer.concat([tail, chunk]).subarray(-TAIL_BYTES);
      onOutput?.(chunk, stream);
    });
  }
  await new Promise((resolve, reject) => child.once("spawn", resolve).once("error", reject));
  const pid = child.pid as number;
  options.onStart?.(pid);

  let timer: NodeJS.Timeout | undefined;
  const stop = () => {
    signalGroup(pid, "SIGTERM");
    timer = setTimeout(signalGroup, GRACE_MS, pid, "SIGKILL");
  };
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  child.once("exit", () => {
    signal?.removeEventListener("abort", stop);
    clearTimeout(timer);
    if (!options.keepsBackground || signal?.aborted) signalGroup(pid, "SIGKILL");
    timer = setTimeout(() => setImmediate(() => [child.stdout.destroy(), child.stderr.destroy()]), DRAIN_MS);
  });
  const exitCode = await new Promise<number>((resolve) => child.once("close", (...end) => resolve(exitCodeOf(...end))));
  clearTimeout(timer);
  return { exitCode, tail: tail.toString() };
}

export function exitCodeOf(code: number | null, signal: NodeJS.Signals | null): number {
  return code ?? 128 + constants.signals[signal as NodeJS.Signals];
}

/** A group that has ended already is no failure. */
export function signalGroup(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-pid, signal);
  } catch {}
}
