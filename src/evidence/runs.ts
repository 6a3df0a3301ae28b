import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError, ifExists } from "../core/errors.js";
import { onDisk, toBytePath, toText } from "../core/paths.js";
import { syncPath } from "../files/durable.js";
import type { Store } from "../store/store.js";
import { measure, readInside, syncBelow } from "./copy.js";
import { listFiles } from "./list-files.js";
import { type EvidenceFile, MANIFEST, type Manifest, updateManifest, workerOf } from "./manifest.js";

export interface Run {
  readonly id: string;
  readonly folder: string;
}

const RUN_ID = /^(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)-(\d{3})[0-9a-f]{3}$/;

export function runsFolder(store: Pick<Store, "path">): string {
  return join(store.path, "runs");
}

/** An id is the time in UTC, to the millisecond, and three random digits. */
export async function createRun(store: Pick<Store, "path">): Promise<Run> {
  const [day, ...time] = new Date().toISOString().replace(/[-:Z]/g, "").split(/[T.]/);
  const id = `${day}-${time.join("-")}${randomBytes(2).toString("hex").slice(1)}`;
  const folder = join(runsFolder(store), id);
  if (mkdirSync(runsFolder(store), { recursive: true })) await syncPath(store.path);
  mkdirSync(folder);
  await syncPath(runsFolder(store));
  return { id, folder };
}

export function timeOfRun(id: string): string {
  return id.replace(RUN_ID, "$1-$2-$3T$4:$5:$6.$7Z");
}

/** Newest first. */
export function listRunIds(store: Store): string[] {
  const names = ifExists(() => readdirSync(runsFolder(store))) ?? [];
  return names
    .filter((name) => RUN_ID.test(name))
    .sort()
    .reverse();
}

/** `name` is a run's id, its folder, or "latest". */
export function findRun(store: Store | undefined, name: string): Run {
  const runs = store ? listRunIds(store).map((id) => ({ id, folder: join(runsFolder(store), id) })) : [];
  const run = name === "latest" ? runs[0] : runs.find(({ id, folder }) => name === id || name === folder);
  if (run) return run;
  throw new CoppiceError("not-found", name === "latest" ? "There is no test run yet." : `There is no run "${name}".`, {
    hint: "`coppice test` makes a run, and `coppice evidence list` shows those that are kept.",
  });
}

/** Syncs the run's own files, such as its report and receipt, and enters them in the manifest as they are now. */
export function sealRun(folder: string): Promise<void> {
  return updateManifest(folder, async (manifest) => {
    const sealed = await withOwnFiles(folder, manifest);
    await syncBelow(
      folder,
      sealed.files.filter(({ worker }) => worker === undefined),
    );
    return sealed;
  });
}

export async function withOwnFiles(folder: string, manifest: Manifest): Promise<Manifest> {
  const root = toBytePath(realpathSync.native(folder));
  const own: EvidenceFile[] = [];
  for await (const { path, type } of listFiles(root, (inside) => workerOf(`${inside}/`) === undefined)) {
    if (type !== "file" || path === MANIFEST) continue;
    own.push({ path: toText(path), ...(await measure(readInside(onDisk(root, path)))) });
  }
  return { ...manifest, files: [...manifest.files.filter(({ worker }) => worker !== undefined), ...own] };
}
