import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Store } from "../../store/store.js";

export function journalsFolder(store: Store): string {
  return join(store.path, "testing");
}

/** The runs that are going on, or have died. Every command asks, so this loads nothing else. */
export function listJournals(store: Store | undefined): string[] {
  return store && existsSync(journalsFolder(store)) ? readdirSync(journalsFolder(store)) : [];
}
