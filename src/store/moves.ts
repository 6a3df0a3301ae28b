import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ifExists } from "../core/errors.js";
import { replaceFile, syncPath } from "../files/durable.js";
import { resolveCommit } from "../git/head.js";
import { type GitLocation, gitAt } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import type { WaitOptions } from "./lock.js";
import type { Store } from "./store.js";

export type Move =
  | { readonly kind: "rename"; readonly from: string; readonly to: string }
  /** Without content, the file is deleted. */
  | { readonly kind: "write"; readonly path: string; readonly content?: string }
  /** A branch that has moved on from `commit`, or that git cannot lock, stays. */
  | { readonly kind: "unbranch"; readonly repository: GitLocation; readonly ref: string; readonly commit: Oid }
  | { readonly kind: "branch"; readonly repository: GitLocation; readonly ref: string; readonly commit: Oid };

/** Puts a workspace's folder in its place, or takes it away. It has happened once its folder is renamed. */
export interface MovePlan {
  readonly operation: "new" | "remove" | "recover";
  readonly workspace: string;
  readonly folder: { readonly from: string; readonly to: string };
  readonly rest: readonly Move[];
}

/** Does all of the plan or none of it, even across a crash. It gives the moves that were passed over. */
export function carryOutMoves(store: Store, plan: MovePlan, options: WaitOptions): Promise<Move[]> {
  return store.exclusively(options, async () => {
    await finishMoves(store);
    await replaceFile(journalOf(store), JSON.stringify(plan), join(store.path, "store.tmp"));
    const moves: Move[] = [{ kind: "rename", ...plan.folder }, ...plan.rest];
    const reversals: ((() => unknown) | undefined)[] = [];
    try {
      for (const move of moves) reversals.push(await perform(move));
      await syncAll(moves);
    } catch (error) {
      for (const reverse of reversals.reverse()) await reverse?.();
      rmSync(journalOf(store));
      throw error;
    }
    rmSync(journalOf(store));
    return moves.filter((_, at) => reversals[at] === undefined);
  });
}

export function hasUnfinishedMoves(store: Store): boolean {
  return existsSync(journalOf(store));
}

/** Finishes the plan of a process that died, and gives it. Call it only under the store's lock. */
export async function finishMoves(store: Store): Promise<MovePlan | undefined> {
  if (!hasUnfinishedMoves(store)) return undefined;
  const plan: MovePlan = JSON.parse(readFileSync(journalOf(store), "utf8"));
  const hasHappened = !existsSync(plan.folder.from) && existsSync(plan.folder.to);
  if (hasHappened) {
    for (const move of plan.rest) if (!(await isDone(move))) await perform(move);
    await syncAll(plan.rest);
  }
  rmSync(journalOf(store));
  return hasHappened ? plan : undefined;
}

/** Gives what reverses the move, unless it was passed over. */
async function perform(move: Move): Promise<(() => unknown) | undefined> {
  if (move.kind === "branch") {
    const git = gitAt(move.repository);
    await git.run(["update-ref", "-m", "coppice: create", move.ref, move.commit, ""]);
    return () => git.run(["update-ref", "-d", move.ref, move.commit]);
  }
  if (move.kind === "unbranch") {
    const git = gitAt(move.repository);
    const { exitCode } = await git.run(["update-ref", "-d", move.ref, move.commit], { accept: "any" });
    return exitCode === 0 ? () => git.run(["update-ref", move.ref, move.commit, ""]) : undefined;
  }
  if (move.kind === "rename") {
    mkdirSync(dirname(move.to), { recursive: true });
    renameSync(move.from, move.to);
    return () => renameSync(move.to, move.from);
  }
  const before = ifExists(() => readFileSync(move.path, "utf8"));
  if (before !== move.content) write(move.path, move.content);
  return () => write(move.path, before);
}

async function isDone(move: Move): Promise<boolean> {
  if (move.kind === "branch") return (await resolveCommit(gitAt(move.repository), move.ref)) !== undefined;
  return move.kind === "rename" && (!existsSync(move.from) || existsSync(move.to));
}

function write(path: string, content: string | undefined): void {
  if (content === undefined) {
    rmSync(path, { force: true });
    return;
  }
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(`${path}~`, content);
    renameSync(`${path}~`, path);
  } finally {
    rmSync(`${path}~`, { force: true });
  }
}

async function syncAll(moves: readonly Move[]): Promise<void> {
  const paths = moves.flatMap((move) =>
    move.kind === "rename" ? [dirname(move.to)] : move.kind === "write" ? [move.path, dirname(move.path)] : [],
  );
  await Promise.all([...new Set(paths)].filter(existsSync).map(syncPath));
}

function journalOf(store: Store): string {
  return join(store.path, "moves.json");
}
