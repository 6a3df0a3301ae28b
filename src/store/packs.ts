import { mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { shareFile, syncPath, writeSynced } from "../files/durable.js";
import type { ObjectFolder } from "../git/object-folder.js";
import type { Oid } from "../git/objects.js";
import { type EncodedPack, PackIndex } from "../git/pack.js";
import type { Git } from "../git/run.js";
import { tryLock } from "./lock.js";
import type { Store } from "./store.js";

const COMPACT_ABOVE_PACKS = 16;
/** Larger packs are left alone, so that compacting never takes long. */
const LARGEST_COMPACTED = 4 * 2 ** 20;

export async function writePack(
  { name, pack, index }: EncodedPack,
  destination: ObjectFolder,
  temporaryFolder: string,
): Promise<void> {
  const staged = join(temporaryFolder, name);
  await Promise.all([writeSynced(`${staged}.pack`, pack), writeSynced(`${staged}.idx`, index)]);
  await installPack(staged, destination);
}

export interface PackRequest {
  /** The store's git, which neither fetches nor follows the user's settings. */
  readonly git: Git;
  /** A line for each object: its id, and optionally its path, which makes for better deltas. */
  readonly objects: readonly string[];
  readonly source: string;
  readonly destination: ObjectFolder;
  readonly temporaryFolder: string;
  readonly isPromisor?: boolean;
}

/** Has git copy objects into one new pack, and names it. */
export async function copyIntoPack({
  git,
  objects,
  source,
  destination,
  temporaryFolder,
  isPromisor,
}: PackRequest): Promise<string> {
  // With a scratch folder as its own, git leaves nothing behind in either repository if it is killed.
  const scratch = mkdtempSync(join(temporaryFolder, "objects-"));
  mkdirSync(join(scratch, "pack"));
  const [checksum] = await git
    .borrowing(source)
    .with({ env: { GIT_OBJECT_DIRECTORY: scratch } })
    .lines(["pack-objects", "--quiet", "--delta-base-offset", join(scratch, "pack", "pack")], {
      input: Buffer.from(`${objects.join("\n")}\n`, "latin1"),
    });
  const name = `pack-${checksum}`;
  if (isPromisor) writeFileSync(join(destination.packFolder, `${name}.promisor`), "");
  await installPack(join(scratch, "pack", name), destination);
  rmSync(scratch, { recursive: true });
  return name;
}

/** The index goes last, since it is what git looks for. */
async function installPack(staged: string, destination: ObjectFolder): Promise<void> {
  mkdirSync(destination.packFolder, { recursive: true });
  for (const ending of [".pack", ".idx"]) {
    await shareFile(staged + ending, join(destination.packFolder, basename(staged) + ending));
    rmSync(staged + ending);
  }
  await syncPath(destination.packFolder);
  destination.refresh();
}

/** Merges small packs once there are many, which also turns a file's versions into deltas. */
export async function compact(store: Store, temporaryFolder: string): Promise<void> {
  if (smallPacks(store.objects).length <= COMPACT_ABOVE_PACKS) return;
  const lock = await tryLock(join(store.path, "compact.lock"));
  if (lock === undefined) return;
  try {
    const git = store.git.with({ lock: lock.fd });
    // A pack whose index lists nothing is damaged, and may yet be repaired.
    const merged = withoutLargeTail(smallPacks(store.objects))
      .map((path) => ({ path, oids: oidsIn(`${path}.idx`, store) }))
      .filter(({ oids }) => oids.length > 0);
    if (merged.length === 0) return;
    const objects = merged.flatMap(({ oids }) => oids);
    const name = await copyIntoPack({
      git,
      objects,
      source: store.objects.path,
      destination: store.objects,
      temporaryFolder,
    });
    for (const { path } of merged.filter(({ path }) => basename(path) !== name)) {
      for (const ending of [".idx", ".pack"]) rmSync(path + ending);
    }
    await git.run(["pack-refs", "--all"]);
  } finally {
    lock.release();
  }
}

function smallPacks(objects: ObjectFolder): { path: string; size: number }[] {
  return objects
    .describePacks()
    .filter(({ isKept, isPromisor }) => !isKept && !isPromisor)
    .map(({ name }) => join(objects.packFolder, name))
    .map((path) => ({ path, size: statSync(`${path}.pack`, { throwIfNoEntry: false })?.size ?? Infinity }))
    .filter(({ size }) => size <= LARGEST_COMPACTED)
    .sort((a, b) => a.size - b.size);
}

/** A pack that outweighs all smaller ones stays, so that each object is copied only a few times. */
function withoutLargeTail(packs: readonly { path: string; size: number }[]): string[] {
  let total = 0;
  let count = 0;
  for (const [at, { size }] of packs.entries()) {
    if (size <= total) count = at + 1;
    total += size;
  }
  return packs.slice(0, count).map(({ path }) => path);
}

function oidsIn(indexFile: string, store: Store): Oid[] {
  const index = new PackIndex(indexFile, store.format);
  const oids = index.oids();
  index.close();
  return oids;
}
