import { randomBytes } from "node:crypto";
import { CoppiceError } from "../../core/errors.js";
import { ancestorsOf, type BytePath, byPath, type NamedPath, named } from "../../core/paths.js";
import { isContent, sameEntry } from "../../files/entry.js";
import { sameHead } from "../../git/head.js";
import { type Capture, capture, type Snapshot } from "../capture.js";
import { addEntryList, type EntryList } from "../entry-list.js";
import { describeHead, type HeadInfo } from "../history.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import { draftCheckpoint } from "../records.js";
import type { Notice, Operation, Scope } from "../state.js";
import { findExposed } from "./exposed.js";
import { type HeadRules, planHead, type Stranded } from "./head-plan.js";
import { withIndexLock } from "./index-lock.js";
import { carryOut, type Journal } from "./journal.js";
import { type Line, lineOf } from "./line.js";
import type { Blocked, FilePlan, Step } from "./steps.js";
import type { Left, LeftReason, Wishes } from "./wishes.js";

export interface Request extends FilePlan, HeadRules, Wishes {
  readonly operation: Operation;
  readonly scope: Scope;
  /** The state whose HEAD, index, paused operation and anchor come back, if the scope is "all". */
  readonly target?: Pick<Snapshot, "git" | "anchor">;
  readonly dryRun?: boolean;
  /** What else becomes true in the same step, even if a later process has to finish it. */
  readonly conclude?: (stranded: readonly Stranded[]) => Conclusion;
}

export interface Conclusion {
  readonly line?: Line;
  /** In place of the usual notices of stranded commits. */
  readonly notice?: Notice;
}

export interface ChangeReport {
  /** The checkpoint that holds the state before. A dry run takes none. */
  readonly previous?: number;
  readonly files: readonly (NamedPath & { readonly action: "created" | "replaced" | "deleted" })[];
  /** What the target lacks, and stays on purpose. */
  readonly left: readonly (NamedPath & { readonly reason: LeftReason })[];
  /** What could not be put back. */
  readonly blocked: readonly (NamedPath & { readonly reason: Blocked["reason"] })[];
  /** Submodules and nested repositories whose files are back, but whose `.git` is gone. */
  readonly withoutGit: readonly NamedPath[];
  readonly indexChanged: boolean;
  readonly head?: { readonly from: HeadInfo; readonly to: HeadInfo };
  readonly stranded: readonly Stranded[];
  /** The first of `stranded`. */
  readonly strandedRef?: string;
}

/** "partial" means that some paths are `blocked`. */
export type Applied<Done extends string> = ChangeReport & { readonly kind: Done | "partial" | "dry-run" };

/** Gives `work` the present state, by default from a full scan, while git is kept from changing it. */
export function withPresent<T>(
  held: LockedWorkspace,
  dryRun: boolean | undefined,
  work: (present: Capture) => Promise<T>,
  { full } = { full: true },
): Promise<T> {
  held.objects.expectReads();
  const run = async () => work(await capture(held, { full }));
  return dryRun ? run() : withIndexLock(held, run);
}

/** The one way in which Coppice changes a workspace: save the present, write a journal, then act. */
export async function apply<Done extends string>(
  held: LockedWorkspace,
  present: Capture,
  given: Request,
  done: Done,
): Promise<Applied<Done>> {
  const { operation, scope, steps, target } = given;
  const exposed = await findExposed(held, present, given.wanted);
  const request = { ...given, left: withExposed(given.left, exposed), blocked: given.blocked.concat(given.lost ?? []) };
  const git = await planGit(held, present, request);
  if (request.dryRun) return { kind: "dry-run", ...report(request, git, request.blocked) };

  const { objects, ledger } = held;
  const uncovered = steps.filter(({ path, before }) => before && !sameEntry(before, present.nodes.entry(path)));
  const displaced = uncovered.length > 0 ? addEntryList(objects, befores(uncovered)) : undefined;
  const draft = draftCheckpoint(held, present, { reason: `before-${operation}`, displaced });
  const { line, notice } = request.conclude?.(git?.head?.stranded ?? []) ?? {};
  const journal: Journal = {
    token: randomBytes(4).toString("hex"),
    steps,
    git,
    anchor: git ? target?.anchor : ledger.state.anchor,
    line,
    exposed,
    notice,
    undo: {
      operation,
      scope,
      previous: draft.id,
      replaced: addEntryList(objects, befores(steps)),
      head: git?.to.head,
      line: line && lineOf(ledger.state),
    },
  };
  await ledger.commit({ ...draft.state, journal }, draft.refs);

  const outcome = await carryOut(held, journal, present);
  if (!outcome.isGitRestored) {
    throw new CoppiceError("busy", `The index changed during the ${operation}, so it was left alone.`, {
      hint: `Checkpoint ${draft.id} holds the state before. Run the command again to finish.`,
    });
  }
  const blocked = [...request.blocked, ...outcome.blocked];
  return { kind: blocked.length > 0 ? "partial" : done, previous: draft.id, ...report(request, git, blocked) };
}

async function planGit(held: LockedWorkspace, present: Capture, request: Request): Promise<Journal["git"]> {
  const { scope, target } = request;
  const [from, to] = [present.snapshot.git, target?.git];
  if (scope !== "all" || !held.checkout || !from || !to) return undefined;
  return { from, to, head: await planHead(held, held.checkout, from, to, request) };
}

function withExposed(left: readonly Left[], exposed: readonly BytePath[] = []): Left[] {
  const listed = new Set(left.flatMap(({ path }) => [path, ...ancestorsOf(path)]));
  return [
    ...left,
    ...exposed.filter((path) => !listed.has(path)).map((path) => ({ path, reason: "private" }) as const),
  ];
}

function befores(steps: readonly Step[]): EntryList {
  return new Map(steps.map(({ path, before }) => [path, before]));
}

function report(request: Request, git: Journal["git"], blocked: readonly Blocked[]): ChangeReport {
  const { steps, left, withoutGit = [] } = request;
  const unchanged = new Set(blocked.map(({ path }) => path));
  const changed = new Set(steps.map(({ path }) => path));
  const withNames = <T extends { path: string }>(items: readonly T[]) =>
    items.toSorted(byPath).map((item) => ({ ...item, ...named(item.path) }));
  const files = steps
    .filter(({ path, before, after }) => (isContent(before) || isContent(after)) && !unchanged.has(path))
    .map(
      ({ path, before, after }) =>
        ({ path, action: !isContent(after) ? "deleted" : isContent(before) ? "replaced" : "created" }) as const,
    );
  const stranded = git?.head?.stranded ?? [];
  const head = git?.head?.branches.length || !sameHead(git?.head?.from, git?.head?.to) ? git?.head : undefined;
  return {
    files: withNames(files),
    left: withNames(left.filter(({ path }) => !changed.has(path) && !unchanged.has(path))),
    blocked: withNames(blocked),
    withoutGit: withoutGit.map(named),
    indexChanged: git?.from.index !== git?.to.index,
    head: head && { from: describeHead(head.from), to: describeHead(head.to) },
    stranded,
    strandedRef: stranded[0]?.ref,
  };
}
