import { chmodSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import type { Pace } from "../core/pace.js";
import { type BytePath, childOf, onDisk } from "../core/paths.js";
import { type Content, isContent, OWNER_ACCESS } from "../files/entry.js";
import { listFolder, type StoredFolder } from "../files/manifest.js";
import { look } from "../files/read.js";
import { listNames, openUp } from "../files/tree.js";
import type { ObjectPool } from "../store/object-pool.js";

const WRITTEN_AT_ONCE = 32;
const TEMPORARY = /^\.coppice-fill-\d+\.tmp$/;

/** Writes whatever of a stored folder is absent below `root`. It replaces nothing, so it can be repeated. */
export async function fillIn(
  root: BytePath,
  stored: StoredFolder,
  objects: ObjectPool,
  pace: Pace,
  path = "",
): Promise<void> {
  const { entries, folders } = await listFolder(objects, stored);
  const present = new Set(listNames(onDisk(root, path)).map(({ name }) => name));
  for (const name of present) if (TEMPORARY.test(name) && !entries.has(name)) rmSync(onDisk(root, childOf(path, name)));

  const write = async ([name, { kind, oid, mode }]: [BytePath, Content], at: number) => {
    const temporary = onDisk(root, childOf(path, `.coppice-fill-${at}.tmp`));
    if (kind === "link") symlinkSync(await objects.read(oid), temporary);
    else await objects.writeTo(temporary, oid, mode);
    renameSync(temporary, onDisk(root, childOf(path, name)));
  };
  const absent = [...entries].filter(
    (pair): pair is [BytePath, Content] => isContent(pair[1]) && !present.has(pair[0]),
  );
  while (absent.length > 0) {
    const batch = absent.splice(-WRITTEN_AT_ONCE).map(write);
    await Promise.allSettled(batch);
    await Promise.all(batch);
    await pace.step("writing", batch.length);
  }

  for (const [name, folder] of folders) {
    const [child, entry] = [childOf(path, name), entries.get(name)];
    const stats = look(onDisk(root, child));
    if (stats === undefined) mkdirSync(onDisk(root, child), OWNER_ACCESS);
    else if (stats !== "unreadable" && stats.isDirectory()) openUp(onDisk(root, child), stats);
    else continue;
    await fillIn(root, folder, objects, pace, child);
    if (entry?.kind === "folder") chmodSync(onDisk(root, child), entry.mode);
  }
}
