import { ancestorsOf, type BytePath } from "../../core/paths.js";
import { type Entry, entryFromGit, gitModeOf, isContent, sameEntry } from "../../files/entry.js";
import { decodeCommit, type Oid } from "../../git/objects.js";
import { keepAlive } from "../../store/transfer.js";
import type { Capture } from "../capture.js";
import { type Change, compare } from "../compare.js";
import type { EntryList } from "../entry-list.js";
import { endsOf, type LockedWorkspace } from "../locked-workspace.js";
import { CONFLICT, mergeEntry } from "../merge.js";
import type { OpenTurn } from "./facts.js";
import { findIncomingMoves } from "./head-moves.js";

/** What each path that changed would be if the turn had only pulled and switched, and edited nothing. */
export async function findIncoming(held: LockedWorkspace, turn: OpenTurn, end: Capture): Promise<EntryList> {
  const { checkout, objects } = held;
  const start = turn.snapshot;
  const unedited: EntryList = new Map();
  if (!checkout || !start.git || !end.snapshot.git) return unedited;
  const moves = await findIncomingMoves(checkout, turn, end.snapshot.git);
  if (moves.length === 0) return unedited;

  const commits = moves.flatMap(({ from, to }) => (from ? [from, to] : [to]));
  await keepAlive(endsOf(held, checkout), { commits, others: [] });
  const treeOf = async (commit: Oid | undefined) =>
    commit ? { tree: decodeCommit(await objects.read(commit)).tree } : undefined;
  const brought: Map<BytePath, Change>[] = [];
  for (const { from, to } of moves) {
    const changes = await compare(objects, await treeOf(from), await treeOf(to));
    brought.push(new Map(changes.map((change) => [change.path, change])));
  }

  const edited = new Set<BytePath>();
  // Children first, so that a folder knows whether anything in it was edited.
  for (const change of (await compare(objects, start.files, end.snapshot.files)).reverse()) {
    const steps = brought.flatMap((changes) => changes.get(change.path) ?? []);
    const expected =
      steps.length === 0 || edited.has(change.path) ? change.before : await replay(held, end, change, steps);
    if (!sameEntry(expected, change.before) && expected?.kind !== "skipped") unedited.set(change.path, expected);
    if (!sameEntry(expected, change.after)) for (const folder of ancestorsOf(change.path)) edited.add(folder);
  }
  return unedited;
}

async function replay(
  held: LockedWorkspace,
  end: Capture,
  { path, before, after }: Change,
  steps: readonly Change[],
): Promise<Entry | undefined> {
  const last = steps.at(-1)?.after;
  if (last?.kind === "submodule") return after?.kind === "folder" ? after : before;
  if (isContent(last) && isContent(after) && after.oid !== last.oid && isCheckoutOf(end, path, last.oid)) return after;

  let expected = asGitSeesIt(before);
  for (const step of steps) {
    const isAtHand = [step.before, step.after].every((entry) => !isContent(entry) || held.objects.has(entry.oid));
    const merged =
      isAtHand || sameEntry(expected, step.before)
        ? await mergeEntry(held, { base: step.before, ours: expected, theirs: step.after })
        : CONFLICT;
    if (merged !== CONFLICT) expected = merged;
  }
  if (sameEntry(expected, asGitSeesIt(before)) || (isContent(expected) && !held.objects.has(expected.oid)))
    return before;
  if (sameEntry(expected, asGitSeesIt(after))) return after;
  const keepsMode = expected?.kind === "file" && after?.kind === "file" && gitModeOf(expected) === gitModeOf(after);
  return keepsMode ? { ...after, oid: (expected as typeof after).oid } : expected;
}

/** Filters and line endings make a file differ from its blob. The index knows if git wrote it so. */
function isCheckoutOf({ nodes, repository }: Capture, path: BytePath, blob: Oid): boolean {
  const file = nodes.file(path);
  return file?.kind === "file" && repository.currentIndex().oidIfUnmodified(path, file) === blob;
}

/** Without the permission bits, which a checkout sets by the umask. */
function asGitSeesIt(entry: Entry | undefined): Entry | undefined {
  return entry === undefined || entry.kind === "skipped"
    ? entry
    : entryFromGit(gitModeOf(entry), isContent(entry) ? entry.oid : "");
}
