import { randomUUID } from "node:crypto";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { CoppiceError, hasErrno } from "../../core/errors.js";
import { createFrom } from "../../files/durable.js";
import { readLine } from "../../git/location.js";
import type { Checkout, LockedWorkspace } from "../locked-workspace.js";

/** Editors run `git status` all the time, which takes the lock for a moment. */
const PATIENCE_MS = 500;
const POLL_MS = 20;

/** Keeps git from changing the workspace during `work`, by taking git's own `index.lock`. */
export async function withIndexLock<T>(held: LockedWorkspace, work: () => Promise<T>): Promise<T> {
  if (held.checkout === undefined) return work();
  try {
    await take(held, lockOf(held.checkout));
    return await work();
  } finally {
    releaseIndexLock(held);
  }
}

/** Removes the lock only if it is provably ours, so it is also how one is cleared after a crash. */
export function releaseIndexLock(held: LockedWorkspace): void {
  const claim = claimOf(held);
  if (held.checkout === undefined || !existsSync(claim)) return;
  if (readLine(claim) && readLine(lockOf(held.checkout)) === readLine(claim)) rmSync(lockOf(held.checkout));
  rmSync(stagedIndexOf(held.checkout), { force: true });
  rmSync(claim);
}

export function stagedIndexOf({ gitDir }: Checkout): string {
  return join(gitDir, "index.coppice");
}

async function take(held: LockedWorkspace, lock: string): Promise<void> {
  writeFileSync(claimOf(held), `Held by Coppice: ${randomUUID()}\n`);
  for (let waited = 0; waited < PATIENCE_MS; waited += POLL_MS) {
    try {
      return createFrom(claimOf(held), lock);
    } catch (error) {
      if (!hasErrno(error, "EEXIST")) throw error;
    }
    await setTimeout(POLL_MS);
  }
  throw new CoppiceError("busy", `${lock} exists, so git may be at work in this workspace.`, {
    hint: "Let git finish. If no git is running, delete that file and try again.",
  });
}

function lockOf({ gitDir }: Checkout): string {
  return join(gitDir, "index.lock");
}

function claimOf({ ledger }: LockedWorkspace): string {
  return join(ledger.folder, "index-claim");
}
