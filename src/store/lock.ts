import { closeSync, openSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { CoppiceError } from "../core/errors.js";
import { type OperationOptions, throwIfAborted } from "../core/pace.js";

/** A lock of the operating system's, which frees it when the last process that holds `fd` dies. */
export interface Lock {
  readonly fd: number;
  release(): void;
}

export interface WaitOptions extends OperationOptions {
  /** How long to wait for another process before failing as busy. */
  readonly lockTimeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 120_000;
const LONGEST_POLL_MS = 25;

let extensions: typeof import("fs-native-extensions").default | undefined;

/** Any number may hold a `shared` lock at once, while nobody holds it alone. */
export async function tryLock(file: string, { shared = false } = {}): Promise<Lock | undefined> {
  extensions ??= (await import("fs-native-extensions")).default;
  const { tryLock, unlock } = extensions;
  const fd = openSync(file, "a+");
  let isHeld = false;
  try {
    isHeld = tryLock(fd, { shared });
  } finally {
    if (!isHeld) closeSync(fd);
  }
  const release = () => {
    if (!isHeld) return;
    isHeld = false;
    // Closing alone would leave it held by any stray child that inherited the descriptor.
    unlock(fd);
    closeSync(fd);
  };
  return isHeld ? { fd, release } : undefined;
}

/** Polls, since a blocking wait could not be cancelled and would tie up a pool thread. */
export async function withLock<T>(
  file: string,
  subject: string,
  options: WaitOptions & { readonly shared?: boolean },
  work: (lock: Lock) => Promise<T>,
): Promise<T> {
  const deadline = performance.now() + (options.lockTimeoutMs ?? DEFAULT_TIMEOUT_MS);
  for (let polls = 1; ; polls++) {
    throwIfAborted(options.signal);
    const lock = await tryLock(file, options);
    if (lock) return work(lock).finally(lock.release);
    if (performance.now() >= deadline) {
      throw new CoppiceError("busy", `${subject} is in use by another Coppice command.`, {
        hint: "Let that command finish, then try again.",
      });
    }
    options.onProgress?.({ phase: "waiting", done: 0 });
    await setTimeout(Math.min(polls, LONGEST_POLL_MS));
  }
}
