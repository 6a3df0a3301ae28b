import { CoppiceError } from "../../core/errors.js";
import { ancestorsOf, type BytePath, onDisk, toText } from "../../core/paths.js";
import type { Selection } from "../../core/selection.js";
import { isSkippedFile } from "../../files/entry.js";
import type { StoredFolder } from "../../files/manifest.js";
import { look } from "../../files/read.js";
import type { Capture } from "../capture.js";
import { type Change, compare, isRepository, TreeReader } from "../compare.js";
import { type EntryList, readEntryList } from "../entry-list.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import type { CheckpointRecord } from "../records.js";
import type { Scope } from "../state.js";
import { sparseEntries } from "../visible-changes.js";
import { descendantsOf } from "./disk.js";
import { type Candidate, ignoredBack } from "./past-rules.js";
import type { Blocked } from "./steps.js";

export type LeftReason = "ignored" | "private" | "repository" | "skipped" | "sparse";

export interface Left {
  readonly path: BytePath;
  readonly reason: LeftReason;
}

/** What an operation wants at each path, and what it has chosen not to delete. */
export interface Wishes {
  readonly wanted: EntryList;
  readonly left: readonly Left[];
  /** The target's nested repositories that have no `.git` now, which no checkpoint holds. */
  readonly withoutGit?: readonly BytePath[];
  /** Files that the target had to skip, and that have gone since. */
  readonly lost?: readonly Blocked[];
}

const MOST_FILES_NAMED = 100;

export async function wishesToRestore(
  held: LockedWorkspace,
  present: Capture,
  target: CheckpointRecord,
  selection: Selection,
  scope: Scope,
): Promise<Wishes> {
  const { files } = target.snapshot;
  const changes = await compare(held.objects, present.snapshot.files, files, selection);
  const selected = changes.filter(({ path }) => selection.includes(path));
  const spared = await findSpared(held, present, files, changes);
  if (scope !== "all")
    for (const path of await outOfViewThen(held, present, target, selected)) spared.set(path, "sparse");
  const wanted: EntryList = new Map();
  for (const { path, after } of selected) if (after?.kind !== "skipped" && !spared.has(path)) wanted.set(path, after);
  for (const [path, entry] of await readEntryList(held.objects, target.displaced))
    if (selection.includes(path)) wanted.set(path, entry);
  await requireKnownPaths(held, present, target, selection, wanted);

  // A folder that must be made on the way to a selected path gets the mode that it had.
  const needed = new Set([...wanted].flatMap(([path, entry]) => (entry ? ancestorsOf(path) : [])));
  for (const { path, before, after } of changes)
    if (needed.has(path) && before?.kind !== "folder" && after?.kind === "folder") wanted.set(path, after);

  const left = [...describeSpared(selected, spared), ...(await ignoredOnlyNow(held, present, files, selection))];
  const withoutGit = selected.filter(({ before, after }) => isRepository(after) && !isRepository(before));
  const lost = selected.flatMap(({ path, before, after }) =>
    isSkippedFile(after) && !before && !look(onDisk(held.root, path)) ? { path, reason: after.reason } : [],
  );
  return { wanted, left, lost, withoutGit: withoutGit.map(({ path }) => path) };
}

/** The paths that `target` lacks and that must stay all the same, since it would not have held them. */
export async function findSpared(
  held: LockedWorkspace,
  present: Capture,
  target: StoredFolder,
  changes: readonly Change[],
): Promise<Map<BytePath, LeftReason>> {
  const laterRepositories = new Set(
    changes.filter(({ before, after }) => isRepository(before) && !isRepository(after)).map(({ path }) => path),
  );
  const spared = new Map<BytePath, LeftReason>();
  const candidates: Candidate[] = [];
  for (const { path, before, after } of changes) {
    if (before === undefined || after !== undefined) continue;
    if ([path, ...ancestorsOf(path)].some((folder) => laterRepositories.has(folder))) spared.set(path, "repository");
    else if (before.kind === "skipped") spared.set(path, "skipped");
    else if (before.kind !== "folder" && before.private) spared.set(path, "private");
    else candidates.push({ path, isFolder: before.kind === "folder" });
  }
  for (const path of await ignoredIn(held, present, target, candidates)) spared.set(path, "ignored");
  return spared;
}

/** While the index stays, deleting what the target's sparse checkout merely left out would be an edit. */
async function outOfViewThen(
  { objects }: LockedWorkspace,
  present: Capture,
  target: CheckpointRecord,
  changes: readonly Change[],
): Promise<BytePath[]> {
  const [then, now] = [sparseEntries(objects, target.snapshot), sparseEntries(objects, present.snapshot)];
  const paths = [];
  for (const { path, after } of changes) if (!after && (await then(path)) && !(await now(path))) paths.push(path);
  return paths;
}

/** Names files, and a nested repository as a whole. */
export function describeSpared(changes: readonly Change[], spared: ReadonlyMap<BytePath, LeftReason>): Left[] {
  return changes.flatMap(({ path, before }) => {
    const reason = spared.get(path);
    const isNamed =
      reason === "repository"
        ? !ancestorsOf(path).some((folder) => spared.get(folder) === "repository")
        : before?.kind !== "folder";
    return reason && isNamed ? [{ path, reason }] : [];
  });
}

/** What only today's rules ignore comes into view with the old rules, and the user should hear of it. */
async function ignoredOnlyNow(
  held: LockedWorkspace,
  present: Capture,
  target: StoredFolder,
  selection: Selection,
): Promise<Left[]> {
  if (present.snapshot.files.manifest === target.manifest) return [];
  const candidates = present.nodes
    .ignored()
    .filter(({ path }) => selection.includes(path) && present.nodes.entry(path) === undefined);
  const ignoredThen = await ignoredIn(held, present, target, candidates);
  const then = new TreeReader(held.objects, target);
  const left: Left[] = [];
  for (const { path, isFolder } of candidates.filter(({ path }) => !ignoredThen.has(path))) {
    for (const file of isFolder ? fewFilesBelow(held.root, path) : [path]) {
      if ((await then.entry(file)) === undefined) left.push({ path: file, reason: "ignored" });
    }
  }
  return left;
}

function ignoredIn(
  held: LockedWorkspace,
  present: Capture,
  target: StoredFolder,
  candidates: readonly Candidate[],
): Promise<Set<BytePath>> {
  const ignoreCase = present.repository.facts.settings?.ignoreCase ?? false;
  return ignoredBack(held, new TreeReader(held.objects, target), ignoreCase, candidates);
}

/** The files below a folder, or the folder itself where they are too many to list. */
function fewFilesBelow(root: BytePath, folder: BytePath): BytePath[] {
  const files = [];
  for (const { path, kind } of descendantsOf(root, folder))
    if (kind === "file" && files.push(path) > MOST_FILES_NAMED) return [folder];
  return files;
}

async function requireKnownPaths(
  held: LockedWorkspace,
  present: Capture,
  target: CheckpointRecord,
  selection: Selection,
  wanted: EntryList,
): Promise<void> {
  const then = new TreeReader(held.objects, target.snapshot.files);
  for (const path of selection.paths) {
    if (present.nodes.entry(path) || wanted.has(path) || (await then.entry(path))) continue;
    throw new CoppiceError(
      "not-found",
      `"${toText(path)}" is neither in checkpoint ${target.id} nor among the present files.`,
      {
        hint: "Paths are literal, and ignored files are not checkpointed.",
      },
    );
  }
}
