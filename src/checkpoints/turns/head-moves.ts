import { resolveCommit } from "../../git/head.js";
import type { Oid } from "../../git/objects.js";
import type { Git } from "../../git/run.js";
import type { GitState } from "../capture.js";

/** Changes that git brought into the working files, as the two commits that they lie between. */
export interface Move {
  readonly from: Oid | undefined;
  readonly to: Oid;
}

/** Git opens each reflog entry with the command's name, and never translates it. */
const BRINGS_CHANGES = /^(checkout|pull|merge|rebase|initial pull)\b/;
const CONCLUDES_MERGE = /^commit \(merge\)/;
const MOST_ENTRIES = 2000;

/** What pulls, merges, rebases and branch switches did between two states, oldest first. */
export async function findIncomingMoves(git: Git, start: GitState, end: GitState, startedAt: string): Promise<Move[]> {
  const [from, to] = [start.head.commit, end.head.commit];
  const moves =
    to === undefined || to === from
      ? []
      : ((await readReflog(git, from, to, startedAt)) ?? (await guess(git, from, to, end.head.branch)));
  const isNewMerge = end.paused?.operation === "merge" && start.paused?.operation !== "merge";
  return isNewMerge ? [...moves, ...(await mergedSide(git, "HEAD", "MERGE_HEAD"))] : moves;
}

/** Undefined where the reflog does not lead from the one commit to the other. */
async function readReflog(git: Git, from: Oid | undefined, to: Oid, startedAt: string): Promise<Move[] | undefined> {
  const args = [
    "log",
    "--walk-reflogs",
    "--no-show-signature",
    "-z",
    "--date=unix",
    "--format=%H %gd %gs",
    `--max-count=${MOST_ENTRIES}`,
    "HEAD",
    "--",
  ];
  const entries = (await git.fields(args, { accept: "any" })).map((line) => {
    const [, oid = "", seconds, action = ""] = /^(\w+) \S+\{(\d+)\} (.*)$/s.exec(line) ?? [];
    return { oid, seconds: Number(seconds), action };
  });
  const count = from === undefined ? entries.length : countSince(entries, from, startedAt);
  if (count < 0 || entries[0]?.oid !== to) return undefined;

  const moves: Move[] = [];
  let at = from;
  let isInRun = false;
  for (const { oid, action } of entries.slice(0, count).reverse()) {
    const bringsChanges = BRINGS_CHANGES.test(action);
    // A rebase takes commits away and puts them back: only the sum of such a run is news.
    if (bringsChanges) moves.push({ from: isInRun ? moves.pop()?.from : at, to: oid });
    else if (CONCLUDES_MERGE.test(action)) moves.push(...(await mergedSide(git, `${oid}^1`, `${oid}^2`)));
    isInRun = bringsChanges;
    at = oid;
  }
  return moves;
}

/**
 * How many entries came after HEAD stood at `from`, or -1. A turn may pass `from` again, as when it
 * commits on a new branch, goes back and merges, so the oldest visit that its time allows counts.
 */
function countSince(entries: readonly { oid: Oid; seconds: number }[], from: Oid, startedAt: string): number {
  const began = Math.floor(Date.parse(startedAt) / 1000);
  const firstOlder = entries.findIndex(({ seconds }) => seconds < began);
  const oids = entries.map(({ oid }) => oid);
  return Math.max(oids.indexOf(from), oids.lastIndexOf(from, firstOlder));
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
