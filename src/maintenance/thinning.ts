import type { WorkspaceState } from "../checkpoints/state.js";
import { type Config, DAY_MS, MIB } from "../core/config.js";
import type { Pace } from "../core/pace.js";
import { toBytePath } from "../core/paths.js";
import { measureTree } from "../files/tree.js";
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
  readonly pace: Pace;
}

/** A file takes room from the first checkpoint that holds it, and frees it only when the last has gone too. */
interface Weights {
  readonly heldFirst: ReadonlyMap<Stored, number>;
  readonly heldLast: ReadonlyMap<Stored, number>;
}

const WEEK_MS = 7 * DAY_MS;
/** What a dropped checkpoint shared with a kept one shows only afterwards. */
const ROUNDS = 5;

/** Which checkpoints go, and why. It changes nothing. */
export async function planThinning(request: ThinningRequest): Promise<Map<Stored, DropReason>> {
  const { config, checkpoints, states } = request;
  const drops = new Map<Stored, DropReason>();
  const histories = new Map<string, Stored[]>();
  for (const stored of checkpoints)
    if (!histories.get(stored.workspace)?.push(stored)) histories.set(stored.workspace, [stored]);
  // A turn's diff needs its start, which may be the end of the turn before.
  const startsOf = (turns: readonly Stored[]) => {
    const names = new Set(turns.map(({ workspace, record }) => `${workspace}@${record.turn?.start}`));
    return checkpoints.filter(({ workspace, record }) => names.has(`${workspace}@${record.id}`));
  };
  const onlyCopies = checkpoints.filter((stored) => isOnlyCopy(stored, states.get(stored.workspace)));
  const staying = new Set([...onlyCopies, ...startsOf(onlyCopies)]);
  const mayGo = (stored: Stored) => !drops.has(stored) && !staying.has(stored);
  const drop = (candidates: readonly Stored[], reason: DropReason) => {
    const going = new Set(candidates);
    for (const start of startsOf(checkpoints.filter((stored) => mayGo(stored) && !going.has(stored))))
      going.delete(start);
    for (const stored of going) drops.set(stored, reason);
  };

  const oldest = Date.now() - config.store.keepDays * DAY_MS;
  const weekOf = (stored: Stored | undefined) => Math.floor(Date.parse(stored?.record.time ?? "") / WEEK_MS);
  const isSpent = (stored: Stored, at: number, history: readonly Stored[]) =>
    isInternal(stored) || (Date.parse(stored.record.time) < oldest && weekOf(stored) === weekOf(history[at + 1]));
  drop([...histories.values()].flatMap((history) => history.filter(isSpent)).filter(mayGo), "age");

  const budget = config.store.budgetMib * MIB;
  if ((await measureTree(toBytePath(request.store.objects.path), request.pace)) <= budget) return drops;
  for (let round = 0; round < ROUNDS; round++) {
    const loose = checkpoints.filter(mayGo);
    const heldLast = await weigh(request, [...staying, ...loose.toReversed()]);
    const total = sum([...heldLast.values()]);
    const excess = total - aimFor(budget, sum([...staying].map((stored) => heldLast.get(stored) ?? 0)));
    if (total <= budget || excess <= 0) break;
    const heldFirst = await weigh(request, [...staying, ...loose]);
    const candidates = [...histories.values()].map((history) => history.filter(mayGo));
    const before = drops.size;
    drop(pickHeaviest(candidates, { heldFirst, heldLast }, excess), "budget");
    if (drops.size === before) break;
  }
  return drops;
}

/**
 * Going well under the budget spares the next turns a `gc` each. Where what must stay takes most of
 * it, or more, history still gets some room: dropping every small checkpoint would gain next to nothing.
 */
function aimFor(budget: number, staying: number): number {
  return staying < budget ? Math.max(0.75 * budget, (staying + budget) / 2) : staying + budget / 4;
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
function pickHeaviest(histories: readonly Stored[][], { heldFirst, heldLast }: Weights, excess: number): Stored[] {
  const weightOf = (history: readonly Stored[]) => sum(history.map((stored) => heldLast.get(stored) ?? 0));
  const picked: Stored[] = [];
  let freed = 0;
  for (const history of histories.toSorted((a, b) => weightOf(b) - weightOf(a))) {
    let negligible = Math.min(excess, weightOf(history)) / 100;
    for (const stored of history) {
      negligible -= heldFirst.get(stored) ?? 0;
      if (negligible >= 0) continue;
      if (freed >= excess) {
        // The last one that was picked would stay as the start of this turn, and its bytes with it.
        const last = picked.at(-1);
        const startsAtLast = last?.workspace === stored.workspace && last.record.id === stored.record.turn?.start;
        return startsAtLast ? [...picked, stored] : picked;
      }
      picked.push(stored);
      freed += heldLast.get(stored) ?? 0;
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
