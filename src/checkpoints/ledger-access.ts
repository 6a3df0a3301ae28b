import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Pace } from "../core/pace.js";
import { Ledger } from "../store/ledger.js";
import { type WaitOptions, withLock } from "../store/lock.js";
import { ObjectPool } from "../store/object-pool.js";
import type { Store } from "../store/store.js";
import { workspaceKey } from "./locked-workspace.js";
import { highestPublishedId } from "./records.js";
import { type Lineage, type Notice, type WorkspaceState, withNotice } from "./state.js";

/** A workspace's records under its lock. Its folder need not exist. */
export interface HeldLedger {
  readonly store: Store;
  readonly ledger: Ledger<WorkspaceState>;
  readonly objects: ObjectPool;
  readonly pace: Pace;
  readonly lock: number;
}

export interface Opening extends WaitOptions {
  /** For a caller that keeps one in memory. */
  readonly ledger?: Ledger<WorkspaceState>;
  /** What a workspace that has no log yet starts with. */
  readonly lineage?: Lineage;
}

export function recordsFolder(store: Store, workspace: string): string {
  return join(store.path, "workspaces", workspaceKey(workspace));
}

export function statCacheOf(store: Store, workspace: string): string {
  return join(recordsFolder(store, workspace), "stat-cache");
}

/** Every name that has records, whether or not its folder is still there. */
export function listRecorded(store: Store): string[] {
  const names = readdirSync(join(store.path, "workspaces")).map(decodeURIComponent);
  return names.filter((name) => existsSync(join(recordsFolder(store, name), "log")));
}

/** The caller must keep `gc` from replacing the store's objects meanwhile. */
export function withLedger<T>(
  store: Store,
  name: string,
  options: Opening,
  work: (held: HeldLedger) => Promise<T>,
): Promise<T> {
  const folder = recordsFolder(store, name);
  mkdirSync(join(folder, "tmp"), { recursive: true });
  return withLock(join(folder, "lock"), `Workspace "${name}"`, options, async ({ fd: lock }) => {
    const ledger = options.ledger ?? new Ledger<WorkspaceState>(store, folder);
    await ledger.open(async (left = { ...options.lineage, lastId: 0, turns: [], notices: [] }, wasCut) => {
      const lastId = await highestPublishedId(store, name);
      const state = lastId > left.lastId ? { ...left, lastId, lastSnapshot: undefined } : left;
      return wasCut ? withNotice(state, cutShort(name, state.lastId)) : state;
    });
    const pace = new Pace(options);
    const objects = new ObjectPool(store, ledger.unpacked, ledger.temporaryFolder, pace);
    return work({ store, ledger, objects, pace, lock }).finally(() => objects.close());
  });
}

/** A write that never ended looks the same as damage to the file. */
function cutShort(workspace: string, lastId: number): Notice {
  return {
    kind: "damaged-log",
    message: `The log of "${workspace}" was cut short, so its checkpoints end at ${lastId}. A crash does that only to a record that was never confirmed; if there was none, later checkpoints and the anchor may be lost.`,
  };
}

/**
 * For another folder under this name, or none. Of the earlier one only the checkpoints remain, and its
 * last for good. `resumedAt` is the checkpoint that a folder which comes back already equals.
 */
export async function startAfresh(
  { ledger }: Pick<HeldLedger, "ledger">,
  lineage: Lineage,
  resumedAt?: number,
): Promise<void> {
  const { lastId, allocation, pinned = [] } = ledger.state;
  if (lastId === 0 && allocation === lineage.allocation) return;
  const kept = lastId === 0 ? pinned : [...new Set([...pinned, lastId])];
  await ledger.commit({
    ...lineage,
    lastId,
    inheritedId: lastId === resumedAt ? 0 : lastId,
    pinned: kept,
    turns: [],
    notices: [],
  });
}
