import type { Config } from "../core/config.js";
import type { Pace } from "../core/pace.js";
import type { BytePath } from "../core/paths.js";
import type { Scanner } from "../files/scanner.js";
import type { GitLocation } from "../git/location.js";
import type { Git } from "../git/run.js";
import type { Ledger } from "../store/ledger.js";
import type { ObjectPool } from "../store/object-pool.js";
import type { Store } from "../store/store.js";
import type { Ends } from "../store/transfer.js";
import type { WorkspaceState } from "./state.js";

export const ROOT_WORKSPACE = "root";

/** A workspace's repository, with a git that inherits the workspace's lock. */
export interface Checkout extends GitLocation {
  readonly git: Git;
}

/** What the holder of a workspace's lock works with. Nothing else may change the workspace. */
export interface LockedWorkspace {
  readonly name: string;
  readonly root: BytePath;
  /** Undefined for a plain folder. */
  readonly checkout: Checkout | undefined;
  readonly config: Config;
  readonly store: Store;
  readonly ledger: Ledger<WorkspaceState>;
  readonly objects: ObjectPool;
  readonly scanner: Scanner;
  readonly pace: Pace;
}

export function endsOf({ store, objects, ledger }: LockedWorkspace, project: Checkout): Ends {
  return { store, objects, project, temporaryFolder: ledger.temporaryFolder };
}

/** A workspace's name as one name in a path or a ref, which may not start with a dot. */
export function workspaceKey(name: string): string {
  return encodeURIComponent(name).replace(/^\./, "%2E");
}
