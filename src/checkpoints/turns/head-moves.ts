import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { ifExists } from "../../core/errors.js";
import { resolveCommit } from "../../git/head.js";
import type { GitLocation } from "../../git/location.js";
import type { Oid } from "../../git/objects.js";
import type { Git } from "../../git/run.js";
import type { GitState } from "../capture.js";
import type { Checkout } from "../locked-workspace.js";
import type { OpenTurn } from "./facts.js";

/** Changes that git brought into the working files, as the two commits that they lie between. */
export interface Move {
  readonly from: Oid | undefined;
  readonly to: Oid;
}

interface LogEntry {
  readonly oid: Oid;
  readonly seconds: number;
  readonly action: string;
}

/** Git opens each reflog entry with the command's name, and never translates it. */
const BRINGS_CHANGES = /^(checkout|pull|merge|rebase|initial pull)\b/;
const CONCLUDES_MERGE = /^commit \(merge\)/;
const REBASE_STEP = /^(?:pull|rebase)[^(]*\((start|continue|finish)\):/;
const MOST_ENTRIES = 2000;

/** Marks a moment in HEAD's reflog. Undefined where that is no file. */
export function measureReflog({ gitDir }: GitLocation): number | undefined {
  return statSync(join(gitDir, "logs", "HEAD"), { throwIfNoEntry: false })?.size;
}

/** What pulls, merges, rebases and branch switches have done since a turn began, oldest first. */
export async function findIncomingMoves(checkout: Checkout, turn: OpenTurn, end: GitState): Promise<Move[]> {
  const start = turn.snapshot.git;
  const [from, to] = [start?.head.commit, end.head.commit];
  const moves = to === undefined || to === from ? [] : await traceHead(checkout, turn, { from, to }, end.head.branch);
  const isNewMerge = end.paused?.operation === "merge" && start?.paused?.operation !== "merge";
  return isNewMerge ? [...moves, ...(await mergedSide(checkout.git, "HEAD", "MERGE_HEAD"))] : moves;
}

async function traceHead(checkout: Checkout, turn: OpenTurn, whole: Move, branch: string | undefined): Promise<Move[]> {
  const { git } = checkout;
  const { from, to } = whole;
  const entries = await readReflog(git);
  const count = from === undefined ? entries.length : countSince(checkout, turn, entries, from);
  if (count < 0 || entries[0]?.oid !== to) return guess(git, from, to, branch);
  return movesAmong(git, entries.slice(0, count).reverse(), from);
}

/** Newest first. */
async function readReflog(git: Git): Promise<LogEntry[]> {
  const format = ["-z", "--no-show-signature", "--date=unix", "--format=%H %gd %gs"];
  const args = ["log", "--walk-reflogs", ...format, `--max-count=${MOST_ENTRIES}`, "HEAD", "--"];
  return (await git.fields(args, { accept: "any" })).map((line) => {
    const [, oid = "", seconds, action = ""] = /^(\w+) \S+\{(\d+)\} (.*)$/s.exec(line) ?? [];
    return { oid, seconds: Number(seconds), action };
  });
}

/** How many entries came after the turn began with HEAD at `from`, or -1. It may have passed `from` again since. */
function countSince({ gitDir }: GitLocation, turn: OpenTurn, entries: readonly LogEntry[], from: Oid): number {
  const log = turn.reflogSize === undefined ? undefined : ifExists(() => readFileSync(join(gitDir, "logs", "HEAD")));
  const added = log && log.toString("latin1", turn.reflogSize).split("\n").length - 1;
  if (added && entries[added]?.oid === from) return added;
  // In a reftable, or once git has pruned the log, the oldest visit that the turn's time allows counts.
  const began = Math.floor(Date.parse(turn.startedAt) / 1000);
  const firstOlder = entries.findIndex(({ seconds }) => seconds < began);
  const oids = entries.map(({ oid }) => oid);
  return Math.max(oids.indexOf(from), oids.lastIndexOf(from, firstOlder));
}

async function movesAmong(git: Git, entries: readonly LogEntry[], from: Oid | undefined): Promise<Move[]> {
  let moves: Move[] = [];
  let rebase: { tip: Oid; onto: Oid; earlier: Move[]; wasResolved?: boolean } | undefined;
  let [at, isInRun] = [from, false];
  for (const { oid, action } of entries) {
    const step = REBASE_STEP.exec(action)?.[1];
    if (step === "start" && at) rebase = { tip: at, onto: oid, earlier: [...moves] };
    if (step === "continue" && rebase) rebase.wasResolved = true;
    const bringsChanges = BRINGS_CHANGES.test(action) && step !== "continue";
    // A rebase takes commits away and puts them back: only the sum of such a run is news.
    if (bringsChanges) moves.push({ from: isInRun ? moves.pop()?.from : at, to: oid });
    else if (CONCLUDES_MERGE.test(action)) moves.push(...(await mergedSide(git, `${oid}^1`, `${oid}^2`)));
    [at, isInRun] = [oid, bringsChanges];
    if (step !== "finish" || rebase === undefined) continue;
    // Where conflicts were resolved or the branch only rewritten, that sum holds the turn's own work.
    const [side] = await mergedSide(git, rebase.tip, rebase.onto);
    const isRewrite = side?.from === rebase.onto && rebase.tip !== rebase.onto;
    if (side && (rebase.wasResolved || isRewrite)) [moves, isInRun] = [[...rebase.earlier, side], false];
    rebase = undefined;
  }
  return moves;
}

/** Without a reflog, a commit that another branch also holds is taken to have come from there. */
async function guess(git: Git, from: Oid | undefined, to: Oid, branch: string | undefined): Promise<Move[]> {
  const holders = await git.lines([
    "for-each-ref",
    "--format=%(refname)",
    "--contains",
    to,
    "refs/heads",
    "refs/remotes",
  ]);
  return holders.some((ref) => ref !== branch) ? [{ from, to }] : [];
}

/** What the other side of a merge brings. How its conflicts were resolved remains the turn's own edit. */
async function mergedSide(git: Git, ours: string, theirs: string): Promise<Move[]> {
  const [[from], to] = await Promise.all([
    git.lines(["merge-base", ours, theirs], { accept: "any" }),
    resolveCommit(git, theirs),
  ]);
  return to === undefined ? [] : [{ from, to }];
}
