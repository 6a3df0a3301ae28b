import { spawn } from "node:child_process";
import { isatty } from "node:tty";
import { exitCodeOf } from "../index.js";

export interface ChildOptions {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  /** Sends the command's standard output to standard error. */
  readonly keepsStdoutFree: boolean;
}

export interface ChildResult {
  readonly exitCode: number;
  /** Why the command never started. */
  readonly failure?: string;
}

const FROM_KEYBOARD: NodeJS.Signals[] = ["SIGINT", "SIGQUIT"];
const SIGNALS: NodeJS.Signals[] = [...FROM_KEYBOARD, "SIGTERM", "SIGHUP", "SIGUSR2"];
const NOT_EXECUTABLE = 126;
const NOT_FOUND = 127;

/**
 * Runs a command on this process's own terminal, and gives its exit code as a shell would. From
 * then on no signal ends this process, which still has a closing checkpoint to take.
 */
export function runChild(
  [program = "", ...args]: readonly string[],
  { cwd, env, keepsStdoutFree }: ChildOptions,
): Promise<ChildResult> {
  const hasTerminal = [0, 1, 2].some((fd) => isatty(fd));
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      // The terminal has sent Ctrl-C to the command as well, and to many agents a second one means "quit".
      if (!(FROM_KEYBOARD.includes(signal) && hasTerminal)) child.kill(signal);
    });
  }
  const child = spawn(program, args, {
    cwd,
    env: { ...env, PWD: cwd },
    stdio: ["inherit", keepsStdoutFree ? 2 : "inherit", "inherit"],
  });
  return new Promise((resolve) => {
    child.once("exit", (code, signal) => resolve({ exitCode: exitCodeOf(code, signal) }));
    child.on("error", ({ code }: NodeJS.ErrnoException) => {
      if (child.pid !== undefined) return;
      const isMissing = code === "ENOENT";
      resolve({
        exitCode: isMissing ? NOT_FOUND : NOT_EXECUTABLE,
        failure: `${program}: ${isMissing ? "command not found" : `cannot be run (${code})`}`,
      });
    });
  });
}
