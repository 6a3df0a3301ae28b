import type { WorkspaceState } from "../checkpoints/state.js";
import { type Config, DAY_MS, MIB } from "../core/config.js";
import type { ObjectFolder } from "../git/object-folder.js";
import type { Store } from "../store/store.js";
import type { Stored } from "./inventory.js";

export type DropReason = "age" | "budget" | "forgotten";

export interface ThinningRequest {
  readonly store: Store;
  readonly config: Config;
  readonly checkpoints: readonly Stored[];
  readonly states: ReadonlyMap<string, WorkspaceState>;
  /** The objects that the project has too, which cost nothing. */
  readonly shared: ObjectFolder;
}

const WEEK_MS = 7 * DAY_MS;
/** Going well under the budget spares the next turns a `gc` each. */
const SHARE_OF_BUDGET_AIMED_AT = 0.75;
/** What a dropped checkpoint shared with a kept one shows only afterwards. */
const ROUNDS = 5;

/** Which checkpoints go, and why. It changes nothing. */
export async function planThinning(request: ThinningRequest): Promise<Map<Stored, DropReason>> {
  const { config, checkpoints, states } = request;
  const drops = new Map<Stored, DropReason>();
  const histories = new Map<string, Stored[]>();
  for (const stored of checkpoints)
    if (!histories.get(stored.workspace)?.push(stored)) histories.set(stored.workspace, [stored]);
  const mayGo = (stored: Stored) => !drops.has(stored) && !isOnlyCopy(stored, states.get(stored.workspace));
  const drop = (candidates: readonly Stored[], reason: DropReason) => {
    for (const stored of candidates) drops.set(stored, reason);
    // A turn's diff needs its start, which may be the end of the turn before.
    const starts = new Set(
      checkpoints.flatMap((kept) =>
        kept.record.turn && !drops.has(kept) ? [`${kept.workspace}@${kept.record.turn.start}`] : [],
      ),
    );
    for (const stored of candidates) if (starts.has(`${stored.workspace}@${stored.record.id}`)) drops.delete(stored);
  };

  const oldest = Date.now() - config.store.keepDays * DAY_MS;
  const weekOf = (stored: Stored | undefined) => Math.floor(Date.parse(stored?.record.time ?? "") / WEEK_MS);
  const isSpent = (stored: Stored, at: number, history: readonly Stored[]) =>
    isInternal(stored) || (Date.parse(stored.record.time) < oldest && weekOf(stored) === weekOf(history[at + 1]));
  drop([...histories.values()].flatMap((history) => history.filter(isSpent)).filter(mayGo), "age");

  const budget = config.store.budgetMib * MIB;
  for (let round = 0; round < ROUNDS; round++) {
    const left = checkpoints.filter((stored) => !drops.has(stored)).reverse();
    const weights = await weigh(request, [...left.filter((stored) => !mayGo(stored)), ...left.filter(mayGo)]);
    const total = sum([...weights.values()]);
    if (total <= budget) break;
    const candidates = [...histories.values()].map((history) => history.filter(mayGo));
    const before = drops.size;
    drop(pickHeaviest(candidates, weights, total - budget * SHARE_OF_BUDGET_AIMED_AT), "budget");
    if (drops.size === before) break;
  }
  return drops;
}

/** A workspace's newest state, a state that something replaced, and what an open turn or `undo` will need. */
function isOnlyCopy(stored: Stored, state: WorkspaceState | undefined): boolean {
  if (state === undefined) return true;
  const { lastId, pinned = [], undo, journal, turns } = state;
  const { id, reason } = stored.record;
  const needed = [...pinned, undo?.previous, journal?.undo.previous, ...turns.map(({ start }) => start)];
  return id >= lastId || needed.includes(id) || (reason.startsWith("before-") && !isInternal(stored));
}

/** Test workers and their kin, whose history is nobody's work. */
function isInternal({ workspace }: Stored): boolean {
  return workspace.startsWith(".");
}

/** The oldest checkpoints of the workspaces that take the most room, from where they began to take it. */
function pickHeaviest(histories: readonly Stored[][], weights: ReadonlyMap<Stored, number>, excess: number): Stored[] {
  const weightOf = (stored: Stored) => weights.get(stored) ?? 0;
  const picked = [];
  let freed = 0;
  for (const history of histories.toSorted((a, b) => sum(b.map(weightOf)) - sum(a.map(weightOf)))) {
    let negligible = Math.min(excess, sum(history.map(weightOf))) / 100;
    for (const stored of history) {
      negligible -= weightOf(stored);
      if (negligible >= 0 || freed >= excess) continue;
      picked.push(stored);
      freed += weightOf(stored);
    }
  }
  return picked;
}

/** The bytes on disk that each checkpoint adds to those before it in `order`. */
async function weigh({ store, shared }: ThinningRequest, order: readonly Stored[]): Promise<Map<Stored, number>> {
  const byTree = new Map(order.toReversed().map((stored) => [stored.tree, stored]));
  const list = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing", "--stdin"];
  const all = await store.git.lines(list, { input: order.map(({ tree }) => `${tree}\n`).join("") });
  const own = all.filter((oid) => !shared.has(oid));
  const sizes = await store.git.lines(["cat-file", "--buffer", "--batch-check=%(objectsize:disk)"], {
    input: own.map((oid) => `${oid}\n`).join(""),
  });
  const weights = new Map<Stored, number>();
  let owner: Stored | undefined;
  for (const [at, oid] of own.entries()) {
    owner = byTree.get(oid) ?? owner;
    if (owner) weights.set(owner, (weights.get(owner) ?? 0) + (Number(sizes[at]) || 0));
  }
  return weights;
}

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
