import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Config, DAY_MS, MIB } from "../core/config.js";
import { ifExists } from "../core/errors.js";
import { readLine } from "../git/location.js";
import type { Store } from "./store.js";

export interface StoreUsage {
  /** What checkpoints take beyond the objects that the store shares with the project. */
  readonly bytes: number;
  readonly budget: number;
}

/** After a `gc` that could not get under the budget, the next is worth it only once this share more has come. */
const GROWTH_WORTH_GC = 0.1;

export function readUsage(store: Store, config: Config): StoreUsage {
  return { bytes: listOwnFiles(store).reduce((sum, { size }) => sum + size, 0), budget: config.store.budgetMib * MIB };
}

/** The packs and loose objects that are not links to the project's. */
export function listOwnFiles({ objects }: Store): { path: string; size: number }[] {
  const packs = objects.describePacks().filter(({ isKept }) => !isKept);
  const prefixes = readdirSync(objects.path).filter((name) => name.length === 2);
  const files = [
    ...packs.map(({ name }) => join(objects.packFolder, `${name}.pack`)),
    ...prefixes.flatMap((prefix) =>
      (ifExists(() => readdirSync(join(objects.path, prefix))) ?? []).map((name) => join(objects.path, prefix, name)),
    ),
  ];
  return files.flatMap((path) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats?.nlink === 1 ? [{ path, size: stats.size }] : [];
  });
}

/** Once a day, and whenever the store has outgrown its budget. Only `hasGrown` makes it measure. */
export function isGcDue(store: Store, config: Config, hasGrown: boolean): boolean {
  const stamp = ifExists(() => statSync(stampOf(store))) ?? statSync(join(store.path, "HEAD"));
  if (Date.now() - stamp.mtimeMs > DAY_MS) return true;
  if (!hasGrown) return false;
  const { bytes, budget } = readUsage(store, config);
  const left = Number(readLine(stampOf(store)) ?? 0);
  return bytes > Math.max(budget, left + budget * GROWTH_WORTH_GC);
}

/** `floor` is what a `gc` has found that it cannot get the store under. */
export function noteGc(store: Store, floor: number): void {
  writeFileSync(stampOf(store), `${floor}\n`);
}

function stampOf(store: Store): string {
  return join(store.path, "last-gc");
}
