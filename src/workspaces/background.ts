import { spawn } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, parse } from "node:path";
import { tryLock } from "../store/lock.js";
import type { Store } from "../store/store.js";
import type { ProjectContext } from "./context.js";

/**
 * Has a process of its own do the slow work that nobody waits for. Whatever it does can be seen
 * from the disk, so work that is never started, or is killed, is done by the next one or by `gc`.
 * For the same reason, a failure to start it is no failure of the caller's.
 */
export async function requestUpkeep(context: ProjectContext, isDue = (_: Store) => true): Promise<void> {
  try {
    const store = context.options.background ? context.findStore() : undefined;
    if (store && isDue(store)) await startUnlessRunning(context.layout.home, store.path);
  } catch {}
}

async function startUnlessRunning(path: string, storePath: string): Promise<void> {
  writeFileSync(requestOf(storePath), "");
  const lock = await tryLock(lockOf(storePath));
  if (lock === undefined) return;
  lock.release();
  spawn(process.execPath, [createRequire(import.meta.url).resolve("#background"), path], {
    // In a workspace, it would count as working there.
    cwd: parse(path).root,
    env: { ...process.env, ELECTRON_RUN_AS_NODE: "1", NODE_OPTIONS: undefined },
    detached: true,
    stdio: "ignore",
    windowsHide: true,
  })
    .on("error", () => {})
    .unref();
}

/** Does `work` until nobody has asked again. If another process is at it, that one will hear the request. */
export async function serveUpkeep(storePath: string, work: () => Promise<void>): Promise<void> {
  while (existsSync(requestOf(storePath))) {
    const lock = await tryLock(lockOf(storePath));
    if (lock === undefined) return;
    rmSync(requestOf(storePath), { force: true });
    await work().finally(lock.release);
  }
}

function requestOf(storePath: string): string {
  return join(storePath, "upkeep-wanted");
}

function lockOf(storePath: string): string {
  return join(storePath, "upkeep.lock");
}
