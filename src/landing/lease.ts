import { ftruncateSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { workspaceKey } from "../checkpoints/locked-workspace.js";
import { CoppiceError } from "../core/errors.js";
import type { OperationOptions } from "../core/pace.js";
import { readLine } from "../git/location.js";
import { withLock } from "../store/lock.js";
import type { Store } from "../store/store.js";

/** Time for the holder to end its check and keep the evidence. */
const GRACE_MS = 10_000;
const POLL_MS = 500;

/**
 * Gives `work` its turn at a target, and the time at which that ends. The lease is a lock, so it ends
 * with its holder. It only spares wasted checks: the target is kept safe by compare-and-swap.
 */
export async function withLease<T>(
  store: Store,
  target: string,
  { capMs, ...options }: OperationOptions & { readonly capMs: number },
  work: (deadline: number) => Promise<T>,
): Promise<T> {
  const file = join(store.path, "landing", workspaceKey(target));
  mkdirSync(join(store.path, "landing"), { recursive: true });
  for (let isHeld = false; ; ) {
    try {
      return await withLock(file, `Branch "${target}"`, { ...options, lockTimeoutMs: POLL_MS }, async ({ fd }) => {
        isHeld = true;
        const deadline = Date.now() + capMs;
        ftruncateSync(fd);
        writeFileSync(fd, `${deadline}\n`);
        return work(deadline).finally(() => ftruncateSync(fd));
      });
    } catch (error) {
      if (isHeld || !(error instanceof CoppiceError) || error.code !== "busy") throw error;
    }
    // A holder that is stopped or hung keeps its lock on a file that no longer has the name.
    if (Date.now() > Number(readLine(file) || Infinity) + GRACE_MS) rmSync(file, { force: true });
  }
}
