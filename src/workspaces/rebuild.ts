import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { markComeback } from "../checkpoints/comeback.js";
import { readPublished } from "../checkpoints/records.js";
import { newestId } from "../checkpoints/state.js";
import { CoppiceError } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { toBytePath, toText } from "../core/paths.js";
import { type Head, readHead, resolveCommit, shortBranch } from "../git/head.js";
import { type GitLocation, gitAt, locateGitDir } from "../git/location.js";
import type { WaitOptions } from "../store/lock.js";
import type { Move } from "../store/moves.js";
import type { Store } from "../store/store.js";
import { copyDependencies, type DependencyState } from "./carry.js";
import { bringIntoProject, prepareCheckout } from "./checkout.js";
import type { ProjectContext } from "./context.js";
import { refreshMirror } from "./mirror.js";
import { isOccupied, listBranchesNear } from "./plan.js";
import { repositoryOf, type WorkspaceEntry } from "./registry.js";
import { markSetupPending } from "./scripts.js";
import type { Prepared } from "./spares.js";
import { Staging } from "./staging.js";
import { populateAsBefore } from "./submodules.js";

export interface Comeback {
  /** The checkpoint that it came back at. Absent if it never had one, or came back from its archive alone. */
  readonly checkpoint?: number;
  /** Null where HEAD is detached. */
  readonly branch: string | null;
  /** The branch that it was on, if that has moved on or is checked out elsewhere, and so was left alone. */
  readonly leftBranch?: string;
  /** Where the files went that had been made in its place since it was deleted. */
  readonly setAside?: string;
  readonly dependencies: DependencyState;
}

export interface BranchPlan {
  /** HEAD can go back on its branch without moving that. */
  readonly isAttached: boolean;
  readonly moves: readonly Move[];
}

export function describeComeback(head: Head, isAttached: boolean): Pick<Comeback, "branch" | "leftBranch"> {
  const branch = head.branch && shortBranch(head.branch);
  return isAttached ? { branch: branch ?? null } : { branch: null, leftBranch: branch };
}

/** A branch that has gone is made again. */
export async function planBranch(
  repository: GitLocation,
  { branch, commit }: Head,
  ownPath?: string,
): Promise<BranchPlan> {
  if (branch === undefined || commit === undefined) return { isAttached: true, moves: [] };
  const name = shortBranch(branch);
  const { same, clash } = await listBranchesNear(repository, name);
  if (same) return { isAttached: same.tip === commit && (same.checkout ?? ownPath) === ownPath, moves: [] };
  return { isAttached: !clash, moves: clash ? [] : [{ kind: "branch", repository, ref: toText(branch), commit }] };
}

/** Makes the folder of a workspace that was deleted by hand again, at its last checkpoint. */
export async function rebuildMissing(
  context: ProjectContext,
  store: Store,
  entry: WorkspaceEntry,
  options: WaitOptions,
  { withDependencies = false } = {},
): Promise<Comeback> {
  const { name, path } = entry;
  const state = await context.withLedger(name, options, async ({ ledger }) => ledger.state);
  const { anchor } = state;
  const last = { workspace: name, id: newestId(state) ?? 0 };
  const snapshot =
    last.id === 0 ? undefined : (await readPublished(await context.publish(last, options), last)).snapshot;
  const registered =
    entry.registration === undefined ? undefined : locateGitDir(entry.registration, entry.registration);
  const ref = `refs/heads/${name}`;
  const head =
    snapshot?.git?.head ??
    (registered
      ? await readHead(registered, gitAt(registered))
      : { branch: toBytePath(ref), commit: (await resolveCommit(gitAt(context.repository), ref)) ?? anchor });
  if (head.commit === undefined)
    throw new CoppiceError("not-found", `"${name}" has no checkpoint or commit to come back at.`, {
      hint: "Run `git worktree prune` to give it up.",
    });
  if (snapshot) await bringIntoProject(context, { commits: [head.commit], others: [] }, undefined, options);

  const mirror = entry.type === "clone" ? await refreshMirror(context, store, options) : undefined;
  const prepared = registered
    ? await checkOutAgain(context, store, entry, registered, options)
    : await prepareCheckout(context, store, { name, commit: head.commit, mirror }, options);
  const { staging } = prepared;
  const setAside = isOccupied(path) ? `${path}~${Date.now()}` : undefined;
  const { isAttached, dependencies } = await staging.orDiscard(async () => {
    const plan = await planBranch(staging.location, head, path);
    const request = {
      source: context.source,
      destination: staging.path,
      finalPath: path,
      earlier: prepared.copies,
      pace: new Pace(options),
    };
    const dependencies = withDependencies ? (await copyDependencies(context, request)).state : "none";
    const moves: Move[] = plan.moves.map((move) => ({ ...move, repository: repositoryOf(context, entry) }));
    if (!registered && plan.isAttached && head.branch)
      moves.push(...(await staging.attachHead(entry, toText(head.branch))));
    if (snapshot) moves.push(markComeback(store, last, plan.isAttached ? head.branch : undefined));
    if (setAside) renameSync(path, setAside);
    await staging.moveTo(
      entry,
      "recover",
      [...moves, markSetupPending(store, name, context.config.setup ? dependencies : undefined)],
      options,
    );
    return { ...plan, dependencies };
  });

  context.dropSession(name);
  // Taking the lock brings the folder to its checkpoint.
  await context.session(name).locked({ ...options, signal: undefined }, async () => {});
  return { checkpoint: snapshot && last.id, setAside, dependencies, ...describeComeback(head, isAttached) };
}

/** Git still has the worktree's HEAD, index and submodules, which may be newer than any checkpoint. */
async function checkOutAgain(
  context: ProjectContext,
  store: Store,
  entry: WorkspaceEntry,
  { gitDir }: GitLocation,
  options: WaitOptions,
): Promise<Prepared> {
  const staging = await Staging.create(context, store, entry.name);
  return staging.orDiscard(async () => {
    mkdirSync(staging.path);
    writeFileSync(join(staging.path, ".git"), `gitdir: ${gitDir}\n`);
    await staging.git.online().run(["checkout-index", "--all", "--force", "--quiet"], { accept: [0, 1] });
    return { staging, submodules: await populateAsBefore(staging.location, context.source, options) };
  });
}
