import { readdirSync } from "node:fs";
import { join } from "node:path";
import { MIB } from "../../core/config.js";
import { ifExists } from "../../core/errors.js";
import { ancestorsOf, type BytePath, childOf, nameOf, onDisk, toText } from "../../core/paths.js";
import { type Entry, isContent, PERMISSIONS } from "../../files/entry.js";
import { isUnreadable, look, readFile, skipped } from "../../files/read.js";
import { lookExactly } from "../../files/spelling.js";
import { looksSame } from "../../files/stamp.js";
import { locateCheckout } from "../../git/location.js";
import type { LockedWorkspace } from "../locked-workspace.js";

/** What is at `path` right now, read and stored whatever the stat cache says. It follows no link. */
export async function inspect(
  { root, objects, config, pace }: LockedWorkspace,
  path: BytePath,
): Promise<Entry | undefined> {
  const stats = hasRealAncestors(root, path) ? lookExactly(root, path) : undefined;
  if (stats === undefined) return undefined;
  if (stats === "unreadable") return skipped("unreadable").entry;
  if (stats.isDirectory()) return { kind: "folder", mode: stats.mode & PERMISSIONS };
  const reading = await readFile(onDisk(root, path), stats, {
    sink: objects,
    maxFileSize: config.maxFileMib * MIB,
    pace,
  });
  await objects.relieve();
  if (!isContent(reading?.entry)) return reading?.entry;
  // The caller may replace it next, and a large file takes long to read.
  const now = look(onDisk(root, path));
  return typeof now === "object" && looksSame(reading.stamp, now) ? reading.entry : skipped("changing").entry;
}

/** Whether a folder is the repository's git folder, or another of its workspaces. Neither is this one's to write in. */
export function isOffLimits({ root, checkout }: LockedWorkspace, folder: BytePath): boolean {
  const path = join(toText(root), toText(folder));
  return checkout !== undefined && [path, locateCheckout(path)?.commonDir].includes(checkout.commonDir);
}

/** False where anything above `path` is missing, or is a link or a file. */
export function hasRealAncestors(root: BytePath, path: BytePath): boolean {
  return ancestorsOf(path).every((folder) => {
    const stats = lookExactly(root, folder);
    return stats === "unreadable" || stats?.isDirectory();
  });
}

export interface Descendant {
  readonly path: BytePath;
  readonly kind: "file" | "folder" | "repository" | "unreadable";
}

/** Everything below a folder, ignored or not, parents first. It never enters a `.git`. */
export function* descendantsOf(root: BytePath, folder: BytePath): Generator<Descendant> {
  let names: BytePath[];
  try {
    names = ifExists(() => readdirSync(onDisk(root, folder), "latin1")) ?? [];
  } catch (error) {
    if (!isUnreadable(error)) throw error;
    yield { path: folder, kind: "unreadable" };
    return;
  }
  for (const path of names.map((name) => childOf(folder, name))) {
    const stats = look(onDisk(root, path));
    if (nameOf(path) === ".git") yield { path, kind: "repository" };
    else if (typeof stats !== "object" || !stats.isDirectory()) yield { path, kind: "file" };
    else {
      yield { path, kind: "folder" };
      yield* descendantsOf(root, path);
    }
  }
}
