import { existsSync } from "node:fs";
import { type Capture, capture, type Snapshot } from "../../checkpoints/capture.js";
import { type Change, compare, TreeReader } from "../../checkpoints/compare.js";
import { becomeCheckpoint } from "../../checkpoints/fork.js";
import type { LockedWorkspace } from "../../checkpoints/locked-workspace.js";
import { CoppiceError } from "../../core/errors.js";
import { ancestorsOf, type BytePath, childOf, nameOf, onDisk, parentOf, toText } from "../../core/paths.js";
import { CACHE_TAG, loadCoverage } from "../../files/coverage.js";
import { isContent, sameEntry } from "../../files/entry.js";
import { IGNORE_FILE } from "../../files/ignore-rules.js";
import { foldersOf } from "../../files/nodes.js";
import { deleteTree } from "../../files/tree.js";
import { matchIgnoreFiles } from "./ignore-files.js";

/** Makes a worker's folder equal to a checkpoint. Of all else, only caches stay. */
export async function resetFiles(held: LockedWorkspace, target: Snapshot): Promise<void> {
  const present = await capture(held, { full: true });
  const { files, git } = present.snapshot;
  const changes = await compare(held.objects, files, target.files);
  const tookCovered = await removeUncovered(held, present, changes);
  const differs = changes.some(({ before, after }) => after?.kind !== "skipped" && !sameEntry(before, after));
  const isEqual = !tookCovered && !differs && git?.index === target.git?.index && !target.git?.paused;
  const become = () => becomeCheckpoint(held, target, target.git?.head.branch, tookCovered ? undefined : present);
  const [blocked] = isEqual ? [] : (await become()).blocked;
  if (blocked === undefined) return matchIgnoreFiles(held, files, target.files);
  throw new CoppiceError("file-system", `${blocked.path} could not be put in place (${blocked.reason}).`, {
    hint: "Check that the folder beside the project may be written.",
  });
}

/** Deletes what tests have added to a worker's folder. Only call it once their evidence is safe. */
export async function removeAdditions(held: LockedWorkspace, present: Capture, target: Snapshot): Promise<void> {
  const changes = await compare(held.objects, present.snapshot.files, target.files);
  await removeUncovered(held, present, changes);
  for (const { path, after } of changes) if (after === undefined) await deleteTree(`${held.root}/${path}`, held.pace);
}

/** The files of `start` that git tracks, and that are no longer as they were. */
export async function findChangedSource(held: LockedWorkspace, start: Snapshot, now: Snapshot): Promise<string[]> {
  if (start.git === undefined) return [];
  const index = new TreeReader(held.objects, { tree: start.git.index });
  const isTracked = async (path: BytePath) => {
    for (const layer of (await index.listing(""))?.folders.keys() ?? []) {
      // A submodule is one entry, and stands for all of its files.
      for (const entry of [path, ...ancestorsOf(path)])
        if (isContent(await index.entry(`${layer}/${entry}`))) return true;
    }
    return false;
  };
  const changed = [];
  for (const { path, before } of await compare(held.objects, start.files, now.files))
    if (isContent(before) && (await isTracked(path))) changed.push(toText(path));
  return changed;
}

/**
 * Deletes what no restore would: ignored paths, special files and repositories. `changes` lead from
 * the capture to the target. It answers whether the capture is now out of date.
 */
async function removeUncovered(
  held: LockedWorkspace,
  { nodes }: Capture,
  changes: readonly Change[],
): Promise<boolean> {
  const { root, pace } = held;
  const { isCache } = await loadCoverage(root, held.config);
  const doomed = new Set(changes.flatMap(({ path, after }) => (after?.kind === "folder" ? [] : path)));
  const isWarmCache = (folder: BytePath) =>
    (isCache(folder) || existsSync(onDisk(root, childOf(folder, CACHE_TAG)))) && !doomed.has(parentOf(folder));
  const isRules = (file: BytePath) => nameOf(file) === IGNORE_FILE && !doomed.has(parentOf(file));

  const ignored = [];
  for (const { path, isFolder } of nodes.ignored())
    if (!(isFolder ? isWarmCache(path) : isContent(nodes.entry(path)) || isRules(path))) ignored.push(path);
  const repositories = foldersOf(nodes.top, (folder) => !folder.ignored)
    .filter(([path, { repository, unwatched, sealed }]) => path !== "" && (repository || unwatched || sealed))
    .map(([path]) => childOf(path, ".git"));
  const odd = [...repositories, ...nodes.skipped().map(({ path }) => path)];
  for (const path of [...ignored, ...odd]) await deleteTree(`${root}/${path}`, pace);
  return odd.length > 0 || ignored.some((path) => nodes.entry(path) !== undefined);
}
