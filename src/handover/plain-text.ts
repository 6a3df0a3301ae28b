import type { Capture } from "../checkpoints/capture.js";
import { CoppiceError } from "../core/errors.js";
import { type BytePath, toText } from "../core/paths.js";
import type { Oid } from "../git/objects.js";
import { readLastParcel } from "./exchanges.js";
import { findDrivers } from "./form/conversions.js";
import type { Form } from "./form/form.js";
import { findIndexed } from "./form/read.js";
import { diffTrees, findInTree, isFile } from "./form/trees.js";
import type { Workbench } from "./form/workbench.js";

/** An uncommitted version of a file that today's attributes give a filter. */
export interface FilteredVersion {
  readonly path: BytePath;
  readonly oid: Oid;
  readonly driver: string;
  readonly isStaged: boolean;
}

/** Those that are neither in the form's HEAD nor in the `known` form. */
export async function findFilteredVersions(
  bench: Workbench,
  form: Form,
  known: Form | undefined,
): Promise<FilteredVersion[]> {
  const { objects } = bench;
  const headTree = await objects.treeOf(form.head.commit);
  const versions = [];
  for (const tree of new Set([form.staged, form.files]))
    for (const { path, before, after } of await diffTrees(objects, headTree, tree))
      if (isFile(after) && after.oid !== before?.oid)
        versions.push({ path, oid: after.oid, isStaged: tree === form.staged });
  const drivers = await findDrivers(bench, [...new Set(versions.map(({ path }) => path))]);
  const trees = known ? [known.staged, known.files] : [];
  const found = [];
  for (const version of versions) {
    const driver = drivers.get(version.path);
    const others = driver && (await Promise.all(trees.map((tree) => findInTree(objects, tree, version.path))));
    if (others && !others.some((leaf) => leaf?.oid === version.oid)) found.push({ ...version, driver });
  }
  return found;
}

/**
 * Refuses work that would leave without having passed its filter. Git stages a file as it is where the
 * filter is not set up, and never looks again at one that was staged before its rule came.
 */
export async function requireFiltered(bench: Workbench, present: Capture, local: Form): Promise<void> {
  const { filters, objects, settings } = bench;
  // What the remote has held already cannot leak to it.
  const versions = await findFilteredVersions(bench, local, (await readLastParcel(bench))?.form);
  if (versions.length === 0) return;
  const drivers = await settings.drivers("clean");
  const unserved = versions.find(({ driver }) => !drivers.includes(driver));
  if (unserved) {
    const { path, driver } = unserved;
    const message = `"${toText(path)}" needs the filter "${driver}", which is not set up here, so it would leave as it is.`;
    throw new CoppiceError("refused", message, {
      hint: `Set that filter up. If the file may leave as it is, run \`git config filter.${driver}.clean cat\`.`,
    });
  }

  const asOnDisk = new Map<BytePath, Oid>();
  for (const { path, oid, isStaged } of versions)
    if (isStaged && (await findInTree(objects, present.snapshot.files.tree, path))?.oid === oid)
      asOnDisk.set(path, oid);
  const paths = [...asOnDisk.keys()];
  const cleaned = await filters.clean({
    paths,
    indexed: await findIndexed(bench, local.staged, paths),
    namesOnly: true,
  });
  const plain = paths.find((path) => cleaned.get(path)?.oid !== asOnDisk.get(path));
  if (plain === undefined) return;
  throw new CoppiceError("refused", `"${toText(plain)}" was staged without its filter, so it would leave as it is.`, {
    hint: "Stage it again with `git add --renormalize`.",
  });
}
