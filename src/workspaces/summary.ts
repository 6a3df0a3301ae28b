import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Activity, type CheckpointInfo, describeActivity, describeCheckpoint } from "../checkpoints/history.js";
import { recordsFolder } from "../checkpoints/ledger-access.js";
import type { LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { findCheckpoint } from "../checkpoints/records.js";
import { newestId } from "../checkpoints/state.js";
import { CoppiceError } from "../core/errors.js";
import { type OperationOptions, Pace } from "../core/pace.js";
import type { BytePath } from "../core/paths.js";
import { type Head, readHead } from "../git/head.js";
import { type GitLocation, gitAt } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import type { ProjectContext } from "./context.js";
import { type Judge, judgeIn, judgeLanding, type Landing, type Target } from "./landed.js";
import {
  askGit,
  countLines,
  type Edits,
  type SharedTrees,
  type Survey,
  sumUp,
  surveyEdits,
  type Tally,
} from "./uncommitted.js";

/** A plain folder has only turns. */
export interface Summary extends Partial<Activity> {
  readonly head?: Head;
  readonly anchor?: Oid;
  readonly lastTurn?: CheckpointInfo;
  readonly edits?: Edits;
  readonly commits?: Commits;
}

/** What was learned under the lock, if there are records and the lock was free. */
interface Recorded extends Partial<Activity> {
  readonly anchor?: Oid;
  readonly lastTurn?: CheckpointInfo;
  readonly survey?: Survey;
}

interface Commits {
  /** Against the main line, where there is one. */
  readonly ahead?: number;
  readonly behind?: number;
  readonly landing: Landing;
  /** What its own commits have changed, unless they have landed. */
  readonly paths: readonly BytePath[];
}

/** The answers that took git, each with what it was an answer to. It is only a cache. */
interface Memo {
  tally?: Tally;
  commits?: { readonly key: string; readonly value: Commits };
  lastTurn?: { readonly key: number; readonly value?: CheckpointInfo };
}

/** A list does not wait for a long operation in one workspace. */
const PATIENCE_MS = 1000;
const MOST_CHECKPOINTS_SEARCHED = 200;

/** Starts no git for a workspace that is as it was last time. */
export async function summarize(
  context: ProjectContext,
  name: string,
  { targets, trees }: { readonly targets: readonly Target[]; readonly trees: SharedTrees },
  options: OperationOptions,
): Promise<Summary> {
  const session = context.session(name);
  const location = session.locate();
  const store = session.hasRecords ? context.findStore() : undefined;
  const file = store && join(recordsFolder(store, name), "summary.json");
  const before = readMemo(file);
  const memo = { ...before };
  const read = async (held: LockedWorkspace): Promise<Recorded> => {
    const { state } = held.ledger;
    if (memo.lastTurn?.key !== state.lastId)
      memo.lastTurn = { key: state.lastId, value: await findLastTurn(held, memo) };
    return {
      survey: location && session.isWarm ? await surveyEdits(held, trees, memo.tally) : undefined,
      anchor: state.anchor,
      lastTurn: newestId(state) ? memo.lastTurn?.value : undefined,
      ...describeActivity(state),
    };
  };
  const recorded: Recorded =
    (store && (await unlessBusy(session.locked({ ...options, lockTimeoutMs: PATIENCE_MS }, read)))) ?? {};
  const work = location && (await describeWork(context, location, targets, recorded, memo, new Pace(options)));
  if (file && Object.entries(memo).some(([part, value]) => value !== before[part as keyof Memo])) writeMemo(file, memo);
  return { anchor: recorded.anchor, runningTurns: recorded.runningTurns, lastTurn: recorded.lastTurn, ...work };
}

async function describeWork(
  context: ProjectContext,
  location: GitLocation,
  targets: readonly Target[],
  { survey, anchor }: Recorded,
  memo: Memo,
  pace: Pace,
): Promise<Pick<Summary, "head" | "edits" | "commits">> {
  const head = await readHead(location, gitAt(location));
  const tally = await countLines(location, head.commit, survey ?? (await askGit(location)), pace);
  if (survey && JSON.stringify(tally.of) !== JSON.stringify(memo.tally?.of)) memo.tally = tally;
  const judge = await judgeIn(context, location, head, targets);
  const key = JSON.stringify([head.commit, anchor, judge.targets]);
  if (memo.commits?.key !== key) memo.commits = { key, value: await describeCommits(judge, head, anchor) };
  return { head, edits: sumUp(tally), commits: memo.commits.value };
}

async function findLastTurn(held: LockedWorkspace, { lastTurn }: Memo): Promise<CheckpointInfo | undefined> {
  const { lastId, inheritedId = 0 } = held.ledger.state;
  const known = lastTurn && lastTurn.key < lastId && lastTurn.key > inheritedId ? lastTurn : undefined;
  for (let id = lastId; id > Math.max(known?.key ?? inheritedId, lastId - MOST_CHECKPOINTS_SEARCHED); id--) {
    const record = await findCheckpoint(held, { workspace: held.name, id });
    if (record?.turn) return describeCheckpoint(record);
  }
  return known?.value;
}

async function describeCommits(judge: Judge, head: Head, anchor: Oid | undefined): Promise<Commits> {
  const { commit } = head;
  const { git, targets } = judge;
  const main = targets[0]?.commit;
  if (commit === undefined || main === undefined) return { landing: "unlanded", paths: [] };
  const [landing, [counts = "0\t0"]] = await Promise.all([
    judgeLanding(judge, head, anchor),
    main === commit ? [] : git.lines(["rev-list", "--left-right", "--count", `${main}...${commit}`, "--"]),
  ]);
  const [behind, ahead] = counts.split("\t").map(Number);
  // Once the main line has been merged in, the anchor would count its changes too.
  const hasMerges =
    landing === "unlanded" &&
    anchor &&
    (await git.lines(["rev-list", "-1", "--merges", commit, `^${anchor}`], { accept: "any" })).length > 0;
  const range = ["--merge-base", hasMerges || !anchor ? main : anchor, commit];
  const paths =
    landing === "unlanded"
      ? await git.fields(["diff-tree", "-r", "-z", "--name-only", ...range], { accept: "any" })
      : [];
  return { ahead, behind, landing, paths };
}

async function unlessBusy<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error) =>
    error instanceof CoppiceError && error.code === "busy" ? undefined : Promise.reject(error),
  );
}

function readMemo(file: string | undefined): Memo {
  try {
    return file ? JSON.parse(readFileSync(file, "utf8")) : {};
  } catch {
    return {};
  }
}

function writeMemo(file: string, memo: Memo): void {
  try {
    writeFileSync(`${file}~`, JSON.stringify(memo));
    renameSync(`${file}~`, file);
  } catch {}
}
