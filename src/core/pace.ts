import { setImmediate } from "node:timers/promises";
import { CoppiceError } from "./errors.js";

export interface Progress {
  readonly phase: "waiting" | "linking" | "scanning" | "reading" | "writing";
  /** How many items of this phase are done. */
  readonly done: number;
}

export interface OperationOptions {
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: Progress) => void;
}

const SLICE_MS = 10;
const AT_ONCE = 4;

/**
 * Synchronous file calls are several times faster than the thread pool, so long loops use them and
 * rest whenever a slice of time is up. Resting is also when progress and cancellation happen.
 */
export class Pace {
  private deadline = performance.now() + SLICE_MS;
  private readonly done = { waiting: 0, linking: 0, scanning: 0, reading: 0, writing: 0 };

  /** Background work passes `giveWay`, which resolves when nothing more urgent is running. */
  constructor(
    private options: OperationOptions = {},
    private readonly giveWay?: () => Promise<unknown>,
  ) {}

  /** Counts finished items. Gives a promise to await only when it is time to rest. */
  step(phase: Progress["phase"], items = 1): Promise<void> | undefined {
    this.done[phase] += items;
    return performance.now() < this.deadline ? undefined : this.rest(phase);
  }

  /** For the part of an operation that must end once it has begun. */
  ignoreCancellation(): void {
    this.options = { ...this.options, signal: undefined };
  }

  private async rest(phase: Progress["phase"]): Promise<void> {
    this.options.onProgress?.({ phase, done: this.done[phase] });
    await setImmediate();
    await this.giveWay?.();
    throwIfAborted(this.options.signal);
    this.deadline = performance.now() + SLICE_MS;
  }
}

/** Maps a few items at a time, so that their waits overlap. After a failure none begins, and none is left running. */
export async function mapAFew<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const failures: unknown[] = [];
  const queue = items.entries();
  const serve = async () => {
    for (const [at, item] of queue) if (failures.length === 0) results[at] = await work(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, () => serve().catch((error) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
  return results;
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (!signal?.aborted) return;
  throw new CoppiceError("aborted", "The operation was cancelled.", {
    hint: "Nothing was changed; run it again when you are ready.",
    cause: signal.reason,
  });
}
