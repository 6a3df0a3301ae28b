import { writeFileSync } from "node:fs";
import type { LockedWorkspace } from "../../checkpoints/locked-workspace.js";
import { type BytePath, childOf, onDisk } from "../../core/paths.js";
import { IGNORE_FILE } from "../../files/ignore-rules.js";
import { listFolder, type StoredFolder } from "../../files/manifest.js";
import { deleteTree } from "../../files/tree.js";

/**
 * A `.gitignore` that is itself ignored is no file of a checkpoint, which records only its rules.
 * Without it a worker would take dependencies and build output for source. `before` is what the
 * worker held until its other files were made equal to `target`.
 */
export async function matchIgnoreFiles(
  held: LockedWorkspace,
  before: StoredFolder | undefined,
  target: StoredFolder,
  folder: BytePath = "",
): Promise<void> {
  const { objects, root } = held;
  if (before?.manifest === target.manifest && (before?.tree === target.tree || target.manifest === undefined)) return;
  const [had, wanted] = await Promise.all([before && listFolder(objects, before), listFolder(objects, target)]);
  const isInPlace = had?.ignoreFile === wanted.ignoreFile && !had?.entries.has(IGNORE_FILE);
  if (!wanted.entries.has(IGNORE_FILE) && !isInPlace) {
    const path = childOf(folder, IGNORE_FILE);
    await deleteTree(`${root}/${path}`, held.pace);
    if (wanted.ignoreFile) writeFileSync(onDisk(root, path), await objects.read(wanted.ignoreFile), { flag: "wx" });
  }
  for (const [name, child] of wanted.folders)
    await matchIgnoreFiles(held, had?.folders.get(name), child, childOf(folder, name));
}
