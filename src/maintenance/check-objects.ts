import { createReadStream, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { listRecorded, statCacheOf } from "../checkpoints/ledger-access.js";
import { withStore } from "../checkpoints/session.js";
import { Pace } from "../core/pace.js";
import { ObjectFolder } from "../git/object-folder.js";
import { ObjectReader } from "../git/object-reader.js";
import type { Oid } from "../git/objects.js";
import { PackIndex } from "../git/pack.js";
import { adoptObjects } from "../store/adopt.js";
import type { WaitOptions } from "../store/lock.js";
import { copyIntoPack } from "../store/packs.js";
import type { Store } from "../store/store.js";
import { listOwnFiles } from "../store/usage.js";
import { archiveOf, listRemovals } from "../workspaces/archive.js";
import type { ProjectContext } from "../workspaces/context.js";
import { findUnreadable, inflates } from "../workspaces/read-back.js";
import type { Problem } from "./doctor.js";
import { listRefs, nameOfRef, publishAll } from "./inventory.js";

const MOST_NAMED = 20;

/** Reads back the store's own files, then every checkpoint. */
export async function* checkObjects(
  context: ProjectContext,
  store: Store,
  options: WaitOptions,
): AsyncIterable<Problem> {
  const suspects = await withStore(context, options, async () => {
    // A busy workspace is reported by the check of its journal.
    await publishAll(store, options).catch(() => {});
    const found = [];
    for (const { path } of listOwnFiles(store)) if (!(await isWhole(store, path)) && existsSync(path)) found.push(path);
    return found;
  });
  for (const path of suspects)
    yield { area: "store", message: `${path} is damaged.`, repair: () => setAside(context, store, path, options) };

  const unreadable = await withStore(context, options, async () => findUnreadable(store, await listRefs(store)));
  const names = unreadable.map(nameOfRef).map(({ workspace, id }) => `${workspace}@${id}`);
  if (names.length === 0) return;
  const some = names.slice(0, MOST_NAMED).join(" ") + (names.length > MOST_NAMED ? " …" : "");
  yield {
    area: "store",
    message: `${names.length} checkpoint(s) cannot be read in full: ${some}`,
    hint: "If `git fsck` finds damage in the project, repair that first. A new checkpoint heals those whose content is still on disk; `coppice gc --forget NAME@ID…` gives up the rest.",
  };
  for (const removal of listRemovals(context.layout)) {
    const name = `${removal.entry.name}@${removal.checkpoint}`;
    const { files, sifted } = archiveOf(context.layout, removal);
    if (!names.includes(name) || existsSync(sifted)) continue;
    const hint = `Recover it before you forget ${name}, which would delete them.`;
    yield { area: "store", message: `The files of ${name} are still in ${files}.`, hint };
  }
}

async function isWhole({ git }: Store, path: string): Promise<boolean> {
  if (!path.endsWith(".pack")) return inflates(path);
  return (await git.run(["verify-pack", path], { accept: "any" })).exitCode === 0;
}

/**
 * While a damaged file is there, new checkpoints would count on what it claims to hold. What can
 * still be read is copied out, the project gives what it has, and the file is kept in `damaged/`.
 */
function setAside(context: ProjectContext, store: Store, path: string, options: WaitOptions): Promise<void> {
  return store.replacingObjects({ ...options, lockTimeoutMs: undefined }, async () => {
    const pace = new Pace();
    const isPack = path.endsWith(".pack");
    if (isPack) await salvage(store, path, pace);
    for (const name of listRecorded(store)) rmSync(statCacheOf(store, name), { force: true });
    const folder = join(store.path, "damaged");
    mkdirSync(folder, { recursive: true });
    for (const file of isPack ? [indexOf(path), path] : [path]) renameSync(file, join(folder, basename(file)));
    if (context.layout.opened)
      await store.mirrorBoundaries(await adoptObjects(context.repository.commonDir, store.objects, pace));
  });
}

/** Reading a pack from its start gives all before the damage, and its index leads to what lies after. */
async function salvage(store: Store, pack: string, pace: Pace): Promise<void> {
  mkdirSync(store.scratchFolder, { recursive: true });
  const scratch = mkdtempSync(join(store.scratchFolder, "salvage-"));
  const saved = new ObjectFolder(join(scratch, "objects"), store.format);
  try {
    mkdirSync(saved.path);
    const unpack = store.git
      .with({ env: { GIT_OBJECT_DIRECTORY: saved.path }, config: { "core.fsync": "none" } })
      .start(["unpack-objects", "-q"]);
    unpack.stdout.resume();
    // Git stops reading at the damage.
    await pipeline(createReadStream(pack), unpack.stdin).catch(() => {});
    await unpack.finish("any");
    await adoptObjects(scratch, store.objects, pace);

    const index = new PackIndex(indexOf(pack), store.format);
    const rest = index.oids().filter((oid) => !saved.has(oid));
    index.close();
    const objects = await readableAmong(store, rest);
    const request = { git: store.git, source: store.objects.path, destination: store.objects };
    if (objects.length > 0) await copyIntoPack({ ...request, objects, temporaryFolder: scratch });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function readableAmong({ git }: Store, oids: readonly Oid[]): Promise<Oid[]> {
  const readable = [];
  const reader = new ObjectReader(git);
  for (const oid of oids) {
    // Git may die of a damaged object; a closed reader starts another.
    if (await reader.stream(oid, () => {}).catch(() => reader.close())) readable.push(oid);
  }
  await reader.close();
  return readable;
}

function indexOf(pack: string): string {
  return pack.replace(/pack$/, "idx");
}
