import { ancestorsOf, type BytePath, nameOf } from "../../core/paths.js";
import { isContent } from "../../files/entry.js";
import { IGNORE_FILE } from "../../files/ignore-rules.js";
import type { Capture } from "../capture.js";
import { TreeReader } from "../compare.js";
import { editFolder } from "../edit-folder.js";
import type { EntryList } from "../entry-list.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import { descendantsOf } from "./disk.js";
import { ignoredBack } from "./past-rules.js";

/** Tells the files that were ignored until Coppice took their rule away. Nobody has chosen to publish those. */
export function exposureOf({ ledger }: LockedWorkspace): (path: BytePath) => boolean {
  const exposed = new Set(ledger.state.exposed);
  return (path) => exposed.size > 0 && [path, ...ancestorsOf(path)].some((at) => exposed.has(at));
}

/** All that is exposed once `wanted` has been written. Undefined if that is as before. */
export async function findExposed(
  held: LockedWorkspace,
  present: Capture,
  wanted: EntryList,
): Promise<BytePath[] | undefined> {
  const before = held.ledger.state.exposed ?? [];
  const remaining = before.filter((path) => present.nodes.entry(path));
  const written = new Set([...wanted].flatMap(([path, entry]) => (entry ? [path, ...ancestorsOf(path)] : [])));
  // What arrives is work, even in a folder that was ignored.
  const unwritten = (path: BytePath) =>
    written.has(path) ? filesIn(held, path, wanted).filter((file) => !written.has(file)) : [path];
  const after = [...new Set([...remaining, ...(await findUnignored(held, present, wanted))].flatMap(unwritten))];
  return after.join("\0") === before.join("\0") ? undefined : after;
}

async function findUnignored(held: LockedWorkspace, present: Capture, wanted: EntryList): Promise<BytePath[]> {
  const ignored = [...wanted.keys()].some((path) => nameOf(path) === IGNORE_FILE) ? present.nodes.ignored() : [];
  if (ignored.length === 0) return [];
  const files = new TreeReader(held.objects, await editFolder(held.objects, present.snapshot.files, wanted));
  const still = await ignoredBack(held, files, present.repository.facts.settings?.ignoreCase ?? false, ignored);
  return ignored.map(({ path }) => path).filter((path) => !still.has(path));
}

function filesIn({ root }: LockedWorkspace, folder: BytePath, wanted: EntryList): BytePath[] {
  if (isContent(wanted.get(folder))) return [];
  return [...descendantsOf(root, folder)].filter(({ kind }) => kind === "file").map(({ path }) => path);
}
