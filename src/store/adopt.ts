import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hasErrno, ifExists } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { shareFile, syncPath } from "../files/durable.js";
import { type ObjectFolder, objectFoldersOf, readShallow } from "../git/object-folder.js";
import type { Oid } from "../git/objects.js";

/** Where a repository's objects end. */
export interface Boundaries {
  readonly shallow: readonly Oid[];
  readonly isPartial: boolean;
}

/** Git does not sync loose objects. The kernel has written out those that are older than this. */
const WRITEBACK_MS = 60_000;
const SYNCS_AT_ONCE = 64;
const ATTEMPTS = 5;

/**
 * Hard-links all of a project's objects into a new store. It is done only once: linking again after
 * each of the user's repacks would pin another whole copy.
 */
export async function adoptObjects(commonDir: string, store: ObjectFolder, pace: Pace): Promise<Boundaries> {
  const sources = objectFoldersOf(commonDir, store.format);
  for (let attempt = 1; ; attempt++) {
    try {
      // Loose objects come first, since a gc at this moment moves them into a pack and never back.
      for (const source of sources) await linkLoose(source, store, pace);
      for (const source of sources) await linkPacks(source, store);
      break;
    } catch (error) {
      if (!hasErrno(error, "ENOENT") || attempt === ATTEMPTS) throw error;
    }
  }
  await Promise.all([syncPath(store.packFolder), syncPath(store.path)]);
  return { shallow: [...readShallow(commonDir)], isPartial: isPartial(sources) };
}

export function isPartial(folders: readonly ObjectFolder[]): boolean {
  return folders.some((folder) => folder.describePacks().some(({ isPromisor }) => isPromisor));
}

async function linkPacks(source: ObjectFolder, store: ObjectFolder): Promise<void> {
  for (const { name, isPromisor } of source.describePacks()) {
    const [from, to] = [join(source.packFolder, name), join(store.packFolder, name)];
    writeFileSync(`${to}.keep`, "");
    if (isPromisor) writeFileSync(`${to}.promisor`, "");
    await shareFile(`${from}.pack`, `${to}.pack`);
    await shareFile(`${from}.idx`, `${to}.idx`);
  }
}

async function linkLoose(source: ObjectFolder, store: ObjectFolder, pace: Pace): Promise<void> {
  const unsynced = [];
  for (const prefix of ifExists(() => readdirSync(source.path)) ?? []) {
    if (!/^[0-9a-f]{2}$/.test(prefix)) continue;
    const [from, to] = [join(source.path, prefix), join(store.path, prefix)];
    const names = readdirSync(from).filter((name) => /^[0-9a-f]+$/.test(name));
    if (names.length === 0) continue;
    mkdirSync(to, { recursive: true });
    for (const name of names) {
      await shareFile(`${from}/${name}`, `${to}/${name}`);
      if (statSync(`${to}/${name}`).mtimeMs > Date.now() - WRITEBACK_MS) unsynced.push(`${to}/${name}`);
    }
    unsynced.push(to);
    await pace.step("linking", names.length);
  }
  while (unsynced.length > 0) await Promise.all(unsynced.splice(-SYNCS_AT_ONCE).map(syncPath));
}
