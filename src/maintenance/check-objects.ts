import { createReadStream, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { listRecorded, statCacheOf, withLedger } from "../checkpoints/ledger-access.js";
import { refPrefix } from "../checkpoints/records.js";
import { withStore } from "../checkpoints/session.js";
import type { WorkspaceState } from "../checkpoints/state.js";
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
  const { states, suspects } = await withStore(context, options, async () => {
    // A busy workspace is reported by the check of its journal.
    const states = await publishAll(store, options).catch(() => new Map<string, WorkspaceState>());
    const suspects = [];
    for (const { path } of listOwnFiles(store))
      if (!(await isWhole(store, path)) && existsSync(path)) suspects.push(path);
    return { states, suspects };
  });
  for (const path of suspects)
    yield { area: "store", message: `${path} is damaged.`, repair: () => setAside(context, store, path, options) };

  const { refs, lost } = await withStore(context, options, async () => {
    const refs = await listRefs(store);
    return { refs: new Set(refs), lost: new Set(await findUnreadable(store, refs)) };
  });
  if (lost.size > 0) yield describeLost([...lost]);
  for (const [name, { lastId, lastSnapshot }] of states) {
    if (lastSnapshot === undefined || !lost.has(refPrefix(name) + lastId)) continue;
    const message = `A checkpoint of "${name}" without new edits would count on the damaged ${name}@${lastId}.`;
    yield { area: "store", message, repair: () => startOver(store, name, options) };
  }
  for (const removal of listRemovals(context.layout)) {
    const { entry, checkpoint } = removal;
    const ref = refPrefix(entry.name) + checkpoint;
    // A workspace that was busy may have it in its log alone.
    if (!lost.has(ref) && (refs.has(ref) || states.size === 0)) continue;
    const { files, sifting, sifted } = archiveOf(context.layout, removal);
    const name = `${entry.name}@${checkpoint}`;
    const hint = [sifting, sifted].some(existsSync)
      ? "It holds what no checkpoint covered. Take what you need before you forget it."
      : `It is whole: \`coppice recover ${name}\` brings it back, while forgetting it would delete it.`;
    yield { area: "store", message: `The archive in ${files} has lost its checkpoint, ${name}.`, hint };
  }
}

function describeLost(refs: readonly string[]): Problem {
  const names = refs.map(nameOfRef).map(({ workspace, id }) => `${workspace}@${id}`);
  const some = names.slice(0, MOST_NAMED).join(" ") + (names.length > MOST_NAMED ? " …" : "");
  return {
    area: "store",
    message: `${names.length} checkpoint(s) cannot be read in full: ${some}`,
    hint: "If `git fsck` finds damage in the project, repair that first. A new checkpoint heals those whose content is still on disk; `coppice gc --forget NAME@ID…` gives up the rest.",
  };
}

/** Makes the next checkpoint a new one that reads every file, in whichever process it is taken. */
function startOver(store: Store, name: string, options: WaitOptions): Promise<void> {
  return store.replacingObjects(options, () =>
    withLedger(store, name, options, ({ ledger }) => {
      rmSync(statCacheOf(store, name), { force: true });
      return ledger.commit({ ...ledger.state, lastSnapshot: undefined });
    }),
  );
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
