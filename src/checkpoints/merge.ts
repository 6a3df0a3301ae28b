import { rmSync } from "node:fs";
import { join } from "node:path";
import { type Entry, sameEntry } from "../files/entry.js";
import type { Oid } from "../git/objects.js";
import type { LockedWorkspace } from "./locked-workspace.js";

export interface Sides<T> {
  readonly base: T;
  readonly ours: T;
  readonly theirs: T;
}

export const CONFLICT = "conflict";

/** Applies to `ours` the change from `base` to `theirs`, at one path. */
export async function mergeEntry(
  held: LockedWorkspace,
  sides: Sides<Entry | undefined>,
): Promise<Entry | undefined | typeof CONFLICT> {
  const { base, ours, theirs } = sides;
  if (sameEntry(ours, base)) return theirs;
  if (sameEntry(ours, theirs) || sameEntry(base, theirs)) return ours;
  if (base?.kind !== "file" || ours?.kind !== "file" || theirs?.kind !== "file") return CONFLICT;
  const oid = await mergeContent(held, { base: base.oid, ours: ours.oid, theirs: theirs.oid });
  // A permission bit has two values, so two changes to it always agree.
  const changedBits = base.mode ^ theirs.mode;
  const mode = (ours.mode & ~changedBits) | (theirs.mode & changedBits);
  return oid === undefined ? CONFLICT : { ...ours, oid, mode };
}

async function mergeContent(
  { objects, store, ledger }: LockedWorkspace,
  { base, ours, theirs }: Sides<Oid>,
): Promise<Oid | undefined> {
  if (ours === base) return theirs;
  if (ours === theirs || base === theirs) return ours;
  const files = [ours, base, theirs].map((oid) => ({ oid, path: join(ledger.temporaryFolder, `merge-${oid}`) }));
  for (const { oid, path } of files) await objects.writeTo(path, oid, 0o600);
  // Any exit code but 0 counts conflicts, or says that a side is binary.
  const { exitCode, stdout } = await store.git.run(
    ["merge-file", "--stdout", "--quiet", ...files.map(({ path }) => path)],
    { accept: "any" },
  );
  for (const { path } of files) rmSync(path);
  return exitCode === 0 ? objects.add("blob", stdout) : undefined;
}
