import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Config, DAY_MS, MIB } from "../core/config.js";
import { ifExists } from "../core/errors.js";
import { NO_STAMP, provesUnchanged, type Stamp, stampOf } from "../files/stamp.js";
import { readLine } from "../git/location.js";
import type { Store } from "./store.js";

export interface StoreUsage {
  /** What checkpoints take beyond the objects that the store shares with the project. */
  readonly bytes: number;
  readonly budget: number;
}

/** After a `gc` that could not get under the budget, the next is worth it only once this share more has come. */
const GROWTH_WORTH_GC = 0.1;

interface OwnFile {
  readonly path: string;
  readonly size: number;
}

/** What each folder of loose objects held. Most are links, of which an open project need not ask again. */
const measured = new WeakMap<Store, Map<string, { stamp: Stamp; files: OwnFile[] }>>();

export function readUsage(store: Store, config: Config): StoreUsage {
  const known = measured.get(store) ?? new Map();
  measured.set(store, known);
  const files = listOwnFiles(store, (folder) => {
    const stats = statSync(folder, { throwIfNoEntry: false });
    if (stats && !provesUnchanged(known.get(folder)?.stamp ?? NO_STAMP, stats))
      known.set(folder, { stamp: stampOf(stats), files: listOwnIn(folder) });
    return known.get(folder)?.files ?? [];
  });
  return { bytes: files.reduce((sum, { size }) => sum + size, 0), budget: config.store.budgetMib * MIB };
}

/** The packs and loose objects that are not links to the project's. */
export function listOwnFiles({ objects }: Store, listLoose = listOwnIn): OwnFile[] {
  const packs = objects.describePacks().filter(({ isKept }) => !isKept);
  const prefixes = readdirSync(objects.path).filter((name) => name.length === 2);
  return [
    ...packs.flatMap(({ name }) => ifOwn(join(objects.packFolder, `${name}.pack`))),
    ...prefixes.flatMap((prefix) => listLoose(join(objects.path, prefix))),
  ];
}

function listOwnIn(folder: string): OwnFile[] {
  return (ifExists(() => readdirSync(folder)) ?? []).flatMap((name) => ifOwn(`${folder}/${name}`));
}

function ifOwn(path: string): OwnFile[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.nlink === 1 ? [{ path, size: stats.size }] : [];
}

/** Once a day, and whenever the store has outgrown its budget. Only `hasGrown` makes it measure. */
export function isGcDue(store: Store, config: Config, hasGrown: boolean): boolean {
  const stamp = ifExists(() => statSync(lastGcOf(store))) ?? statSync(join(store.path, "HEAD"));
  if (Date.now() - stamp.mtimeMs > DAY_MS) return true;
  if (!hasGrown) return false;
  const { bytes, budget } = readUsage(store, config);
  const left = Number(readLine(lastGcOf(store)) ?? 0);
  return bytes > Math.max(budget, left + budget * GROWTH_WORTH_GC);
}

/** `floor` is what a `gc` has found that it cannot get the store under. */
export function noteGc(store: Store, floor: number): void {
  writeFileSync(lastGcOf(store), `${floor}\n`);
}

function lastGcOf(store: Store): string {
  return join(store.path, "last-gc");
}
