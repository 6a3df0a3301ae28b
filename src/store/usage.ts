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

export function readUsage({ objects }: Store, config: Config): StoreUsage {
  const packs = objects.describePacks().filter(({ isKept }) => !isKept);
  const prefixes = readdirSync(objects.path).filter((name) => name.length === 2);
  const files = [
    ...packs.map(({ name }) => join(objects.packFolder, `${name}.pack`)),
    ...prefixes.flatMap((prefix) =>
      (ifExists(() => readdirSync(join(objects.path, prefix))) ?? []).map((name) => join(objects.path, prefix, name)),
    ),
  ];
  const own = files.map((file) => statSync(file, { throwIfNoEntry: false })).filter((stats) => stats?.nlink === 1);
  return { bytes: own.reduce((sum, stats) => sum + (stats?.size ?? 0), 0), budget: config.store.budgetMib * MIB };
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

export function noteGc(store: Store, config: Config): void {
  writeFileSync(stampOf(store), `${readUsage(store, config).bytes}\n`);
}

function stampOf(store: Store): string {
  return join(store.path, "last-gc");
}
