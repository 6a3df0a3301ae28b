import type { BytePath } from "../core/paths.js";
import type { Selection } from "../core/selection.js";
import type { ObjectSource } from "../files/manifest.js";
import { IndexFlag } from "../git/index-file.js";
import { layerFlags } from "../git/index-trees.js";
import type { Snapshot } from "./capture.js";
import { type Change, compare, TreeReader } from "./compare.js";

/** What really changed between two states. A path that was skipped, or outside a sparse checkout, did not. */
export async function visibleChanges(
  source: ObjectSource,
  from: Snapshot,
  to: Snapshot,
  selection: Selection,
): Promise<Change[]> {
  const changes = await compare(source, from.files, to.files, selection);
  const [wasSparse, isSparse] = [sparseTest(source, from), sparseTest(source, to)];
  const visible = [];
  for (const change of changes) {
    const { path, before, after } = change;
    if (before?.kind === "skipped" || after?.kind === "skipped") continue;
    if ((before === undefined && (await wasSparse(path))) || (after === undefined && (await isSparse(path)))) continue;
    visible.push(change);
  }
  return visible;
}

function sparseTest(source: ObjectSource, { git }: Snapshot): (path: BytePath) => Promise<boolean> {
  const index = git && new TreeReader(source, { tree: git.index });
  return async (path) => {
    for (const layer of (await index?.listing(""))?.folders.keys() ?? []) {
      if (layerFlags(layer) & IndexFlag.skipWorktree && (await index?.entry(`${layer}/${path}`))) return true;
    }
    return false;
  };
}
