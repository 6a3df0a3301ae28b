import { CoppiceError } from "../../core/errors.js";
import { type BytePath, byPath, type NamedPath, named } from "../../core/paths.js";
import { Selection } from "../../core/selection.js";
import { type Entry, isContent, sameEntry } from "../../files/entry.js";
import type { Capture } from "../capture.js";
import { type Change, compare } from "../compare.js";
import { findRenames } from "../diff.js";
import type { EntryList } from "../entry-list.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import { CONFLICT, mergeEntry } from "../merge.js";
import type { CheckpointName } from "../records.js";
import { readTurn, type TurnChanges } from "../turns/changes.js";
import { type Applied, apply, withPresent } from "./apply.js";
import { inspect } from "./disk.js";
import { planSteps } from "./steps.js";
import { describeSpared, findSpared } from "./wishes.js";

export type RevertResult = { readonly id: number; readonly conflicts: readonly NamedPath[] } & (
  | Applied<"reverted">
  | { readonly kind: "conflict" }
);

/** Takes a turn's own edits back out of the working files, and keeps whatever came after. */
export async function revert(
  held: LockedWorkspace,
  name: CheckpointName,
  selection: Selection,
  dryRun: boolean | undefined,
): Promise<RevertResult> {
  const turn = await readTurn(held, name, selection);
  if (turn.facts.overlapped && selection === Selection.everything) {
    throw new CoppiceError("refused", `Turn ${name.id} overlapped another, so its diff may hold that turn's edits.`, {
      hint: `See them with \`coppice diff --turn ${name.id}\`, then name the paths: coppice revert ${name.id} -- PATH…`,
    });
  }
  const backwards = turn.own.map(({ path, before, after }) => ({ path, before: after, after: before }));
  if (selection !== Selection.everything && !backwards.some(({ path }) => selection.includes(path))) {
    throw new CoppiceError("not-found", `Turn ${name.id} changed none of those paths.`, {
      hint: `\`coppice diff --turn ${name.id} --stat\` lists what it changed.`,
    });
  }
  return withPresent(held, dryRun, async (present) => {
    // A file that only came into view during the turn, as its ignore rule went, is not the turn's.
    const spared = await findSpared(held, present, turn.start.files, backwards);
    // A folder on the way to a selected path comes back with the mode that it had.
    const isWanted = ({ path, before, after }: Change) =>
      selection.includes(path) || (!before && after?.kind === "folder");
    const changes = backwards.filter((change) => isWanted(change) && !spared.has(change.path));
    const unsaved = changes.flatMap(({ path, before, after }) =>
      [before, after].flatMap((side) => (side?.kind === "skipped" ? { path, reason: side.reason } : [])),
    );
    const saved = changes.filter(({ path }) => !unsaved.some((other) => other.path === path));
    const { wanted, found, conflicts } = await mergeAll(held, await followRenames(held, present, turn, saved));
    const plan = await planSteps(held, wanted);
    // Anything else that the plan would replace is later work that is in the way.
    const inTheWay = plan.steps.filter(
      ({ path, before, after }) => before && !sameEntry(before, after) && !sameEntry(before, found.get(path)),
    );
    const paths = [...new Set([...conflicts, ...[...inTheWay, ...plan.blocked].map(({ path }) => path)])];
    if (paths.length > 0) return { kind: "conflict", id: name.id, conflicts: paths.map(named).sort(byPath) };

    const request = {
      ...plan,
      blocked: unsaved,
      operation: "revert",
      scope: "paths",
      left: describeSpared(backwards, spared),
      dryRun,
    } as const;
    return { ...(await apply(held, present, request, "reverted")), id: name.id, conflicts: [] };
  });
}

async function mergeAll(held: LockedWorkspace, changes: readonly Change[]) {
  const wanted: EntryList = new Map();
  const found = new Map<BytePath, Entry | undefined>();
  const conflicts: BytePath[] = [];
  for (const { path, before: base, after: theirs } of changes) {
    const ours = await inspect(held, path);
    found.set(path, ours);
    const merged = await mergeEntry(held, { base, ours, theirs });
    const isAboutFolders = [base, ours, theirs].every((entry) => entry === undefined || entry.kind === "folder");
    if (merged !== CONFLICT && merged?.kind !== "skipped") wanted.set(path, merged);
    else if (!isAboutFolders) conflicts.push(path);
  }
  return { wanted, found, conflicts };
}

/** An edit to a file that has been renamed since is taken back under the new name. */
async function followRenames(
  held: LockedWorkspace,
  present: Capture,
  turn: TurnChanges,
  changes: readonly Change[],
): Promise<Change[]> {
  const since = await compare(held.objects, turn.end.files, present.snapshot.files);
  const gone = new Set(since.filter(({ after }) => after === undefined).map(({ path }) => path));
  const isLostEdit = ({ path, before, after }: Change) => gone.has(path) && isContent(before) && isContent(after);
  if (!changes.some(isLostEdit)) return [...changes];
  const renames = await findRenames(held, since);
  const taken = new Set(changes.map(({ path }) => path));
  return changes.map((change) => {
    const path = isLostEdit(change) ? renames.get(change.path) : undefined;
    return path === undefined || taken.has(path) ? change : { ...change, path };
  });
}
