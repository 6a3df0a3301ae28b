import { fstatSync, writeSync } from "node:fs";
import { isatty } from "node:tty";
import { Exit } from "./exit-codes.js";

const RETRY_MS = 2;

const failures = new Map<1 | 2, NodeJS.ErrnoException>();

/** A pipe or a file is told apart first, which spares a hook from loading `node:tty` and with it `node:net`. */
export function isTerminal(fd: 0 | 1 | 2): boolean {
  return (process.platform === "win32" || fstatSync(fd).isCharacterDevice()) && isatty(fd);
}

/**
 * Writes all of `content`, or answers false and writes there no more. `process.stdout` would take
 * a millisecond to set up, and passes over a write that a full disk cuts short.
 */
export function writeNow(fd: 1 | 2, content: Uint8Array | string): boolean {
  // A Windows console reads bytes by its code page, and only Node's stream gives it Unicode.
  if (process.platform === "win32" && isatty(fd)) {
    (fd === 1 ? process.stdout : process.stderr).write(content);
    return true;
  }
  const bytes = typeof content === "string" ? Buffer.from(content) : content;
  for (let written = 0; written < bytes.length && !failures.has(fd); ) {
    try {
      written += writeSync(fd, bytes, written);
    } catch (cause) {
      const error = cause as NodeJS.ErrnoException;
      if (error.code === "EAGAIN") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
      else failures.set(fd, error);
    }
  }
  return !failures.has(fd);
}

/** A command whose result was lost on the way has failed. A reader that stops early, as `head` does, is no failure. */
export function exitCodeAfterOutput(exitCode: number): number {
  const failure = failures.get(1);
  if (failure === undefined || failure.code === "EPIPE" || failure.code === "ECONNRESET") return exitCode;
  writeNow(2, `error: The output could not be written (${failure.message}).\nhint: The command itself has been run.\n`);
  return exitCode || Exit.fault;
}
