import { statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { DAY_MS } from "../core/config.js";
import { ifExists } from "../core/errors.js";
import type { Store } from "../store/store.js";
import { MANIFEST, type Manifest, readManifest } from "./manifest.js";
import { listRunIds, runsFolder, timeOfRun } from "./runs.js";

export interface RunEvidence {
  readonly run: string;
  /** When it began, in ISO 8601 form. */
  readonly time: string;
  /** From when it may be deleted. */
  readonly expires: string;
  readonly path: string;
  readonly files: number;
  readonly bytes: number;
  /** How many links, special files and files over the limit were not kept. */
  readonly left: number;
  /** Its manifest cannot be read. */
  readonly damaged?: true;
}

const LAST_DATE = Date.UTC(9999, 0);

/** Newest first. */
export function listEvidence(store: Store | undefined, keepDays: number): RunEvidence[] {
  return store ? listRunIds(store).map((id) => describeRun(store, id, keepDays)) : [];
}

/** Deletes the runs that have expired, and gives them. */
export async function pruneEvidence(store: Store, keepDays: number, { dryRun = false } = {}): Promise<RunEvidence[]> {
  const expired = listRunIds(store)
    .filter((id) => expiryOf(store, id, keepDays) < Date.now())
    .map((id) => describeRun(store, id, keepDays));
  if (!dryRun) for (const { path } of expired) await rm(path, { recursive: true, force: true });
  return expired;
}

/** Days count from the last addition. A run with no manifest may still be going on, and has a day at least. */
function expiryOf(store: Store, id: string, keepDays: number): number {
  const added = ifExists(() => statSync(join(runsFolder(store), id, MANIFEST)).mtimeMs);
  return added === undefined ? Date.parse(timeOfRun(id)) + Math.max(1, keepDays) * DAY_MS : added + keepDays * DAY_MS;
}

function describeRun(store: Store, id: string, keepDays: number): RunEvidence {
  const path = join(runsFolder(store), id);
  const expires = new Date(Math.min(expiryOf(store, id, keepDays), LAST_DATE)).toISOString();
  const describe = ({ files, left }: Manifest) => {
    const bytes = files.reduce((sum, { size }) => sum + size, 0);
    return { run: id, time: timeOfRun(id), expires, path, files: files.length, bytes, left: left.length };
  };
  try {
    return describe(readManifest(path));
  } catch {
    return { ...describe({ files: [], left: [] }), damaged: true };
  }
}
