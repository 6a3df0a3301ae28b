import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { listRecorded, statCacheOf } from "../checkpoints/ledger-access.js";
import { withStore } from "../checkpoints/session.js";
import { Pace } from "../core/pace.js";
import { adoptObjects } from "../store/adopt.js";
import type { WaitOptions } from "../store/lock.js";
import type { Store } from "../store/store.js";
import { listOwnFiles } from "../store/usage.js";
import { findUnreadable } from "../store/verify.js";
import type { ProjectContext } from "../workspaces/context.js";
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
    hint: "All others are whole. A new checkpoint heals those whose content is still on disk; `coppice gc --forget NAME@ID…` gives up the rest.",
  };
}

async function isWhole({ git }: Store, path: string): Promise<boolean> {
  const oid = basename(join(path, "..")) + basename(path);
  const args = path.endsWith(".pack") ? ["verify-pack", path] : ["cat-file", "--batch"];
  let start = "";
  const output = (chunk: Uint8Array) => {
    start ||= Buffer.from(chunk.subarray(0, 100)).toString("latin1");
  };
  const { exitCode } = await git.run(args, { input: `${oid}\n`, accept: "any", output });
  return exitCode === 0 && !start.startsWith(`${oid} missing`);
}

/**
 * While a damaged file is there, new checkpoints would count on what it claims to hold. What can
 * still be read is copied out, the project gives what it has, and the file is kept in `damaged/`.
 */
function setAside(context: ProjectContext, store: Store, path: string, options: WaitOptions): Promise<void> {
  return store.replacingObjects({ ...options, lockTimeoutMs: undefined }, async () => {
    const folder = join(store.path, "damaged");
    mkdirSync(folder, { recursive: true });
    for (const name of listRecorded(store)) rmSync(statCacheOf(store, name), { force: true });
    const isPack = path.endsWith(".pack");
    for (const file of isPack ? [path.replace(/pack$/, "idx"), path] : [path])
      renameSync(file, join(folder, basename(file)));
    if (isPack)
      await store.git.run(["unpack-objects", "-q", "-r"], {
        input: readFileSync(join(folder, basename(path))),
        accept: "any",
      });
    if (context.layout.opened)
      await store.mirrorBoundaries(await adoptObjects(context.repository.commonDir, store.objects, new Pace()));
  });
}
