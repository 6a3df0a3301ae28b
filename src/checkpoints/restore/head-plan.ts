import { CoppiceError } from "../../core/errors.js";
import { type BytePath, toBuffer, toBytePath, toText } from "../../core/paths.js";
import { type Head, readHead, resolveCommit, sameHead, shortBranch } from "../../git/head.js";
import type { Oid } from "../../git/objects.js";
import type { Git } from "../../git/run.js";
import { findOtherCheckout } from "../../git/worktrees.js";
import type { GitState } from "../capture.js";
import { type Checkout, type LockedWorkspace, ROOT_WORKSPACE } from "../locked-workspace.js";
import type { Operation } from "../state.js";

export interface Stranded {
  readonly ref: string;
  readonly commit: Oid;
  /** How many commits it holds that the restored HEAD does not. */
  readonly commits: number;
}

interface BranchMove {
  readonly branch: BytePath;
  readonly from: Oid | undefined;
  readonly to: Oid | undefined;
}

export interface HeadPlan {
  readonly from: Head;
  readonly to: Head;
  readonly branches: readonly BranchMove[];
  readonly stranded: readonly Stranded[];
}

export interface HeadRules {
  /** Allows moving HEAD in `root`, and moving a branch back past pushed commits. */
  readonly mayMoveHead?: boolean;
  /** The target is another workspace's, whose branch moves only where HEAD may. */
  readonly isBorrowed?: boolean;
  /** The uncommitted edits, as a commit on top of HEAD. It is stranded in HEAD's place. */
  readonly edits?: Oid;
  /** A commit whose work lives on in the target in another shape, and so is not stranded. */
  readonly superseded?: Oid;
}

const USE_FILES = "--files to restore only the working files";

/** How HEAD and its branch must move, if at all. It refuses moves that need the user's word. */
export async function planHead(
  held: LockedWorkspace,
  checkout: Checkout,
  present: GitState,
  target: GitState,
  { mayMoveHead: isAllowed = false, isBorrowed, edits, superseded }: HeadRules,
): Promise<HeadPlan | undefined> {
  const branches = await findBranchMoves(checkout.git, present.head, target);
  if (branches.length === 0 && sameHead(present.head, target.head) && edits === undefined) return undefined;
  const refuse = (why: string) =>
    new CoppiceError("refused", why, { hint: `Pass --head to move it anyway, or ${USE_FILES}.` });
  if (held.name === ROOT_WORKSPACE && !isAllowed) {
    throw refuse(
      `This would move HEAD in the project's own checkout, from ${describeHead(present.head)} to ${describeHead(target.head)}; that needs --head or --files.`,
    );
  }
  const entered = target.head.branch === present.head.branch ? undefined : target.head.branch;
  for (const branch of new Set([entered, ...branches.map((move) => move.branch)]))
    if (branch !== undefined) await requireFree(checkout, branch);
  const foreign = branches.find(({ branch, from }) => branch !== present.head.branch && from !== undefined);
  if (foreign && isBorrowed && !isAllowed)
    throw refuse(
      `This would move another workspace's branch, "${shortBranch(foreign.branch)}"; that needs --head or --files.`,
    );

  // The project may have pruned the target's commits; the store has them.
  const git = checkout.git.borrowing(held.store.objects.path);
  const kept = [target.head.commit, superseded, ...branches.map(({ to }) => to)].filter((oid) => oid !== undefined);
  const leftBehind = new Map<Oid, number>();
  const tips = [...branches.map(({ from }) => from), present.head.commit];
  for (const tip of new Set(tips.map((tip) => (tip === present.head.commit ? (edits ?? tip) : tip)))) {
    if (tip === undefined || kept.includes(tip)) continue;
    await held.objects.pack();
    const count = await countCommits(git, tip, kept);
    if (count === 0) continue;
    leftBehind.set(tip, count);
    const move = branches.find(({ from }) => from === tip);
    if (move && !isAllowed && (await hasPushedWork(git, tip, kept, held.ledger.state.anchor))) {
      throw refuse(
        `This would move branch "${shortBranch(move.branch)}" back past commits that are already pushed; that needs --head or --files.`,
      );
    }
  }
  return {
    from: present.head,
    to: target.head,
    branches,
    stranded: await nameStranded(checkout.git, held.name, leftBehind),
  };
}

async function findBranchMoves(git: Git, head: Head, target: GitState): Promise<BranchMove[]> {
  const moves = [];
  const rebasing = target.paused?.rebasing;
  for (const { branch, commit } of rebasing && rebasing.branch !== target.head.branch
    ? [target.head, rebasing]
    : [target.head]) {
    if (branch === undefined) continue;
    const from = await tipOf(git, branch, head);
    if (from !== commit) moves.push({ branch, from, to: commit });
  }
  return moves;
}

async function tipOf(git: Git, branch: BytePath, head: Head): Promise<Oid | undefined> {
  return branch === head.branch ? head.commit : resolveCommit(git, toText(branch));
}

async function requireFree(checkout: Checkout, branch: BytePath): Promise<void> {
  const folder = await findOtherCheckout(checkout, branch);
  if (folder === undefined) return;
  throw new CoppiceError("refused", `Branch "${shortBranch(branch)}" is checked out in ${folder}.`, {
    hint: `Switch that folder to another branch. A restore also takes ${USE_FILES}.`,
  });
}

/** What a rebase brought in lies behind the anchor. It is pushed, but it is not this workspace's work. */
async function hasPushedWork(git: Git, tip: Oid, kept: readonly Oid[], anchor: Oid | undefined): Promise<boolean> {
  const notOwn = anchor === undefined ? kept : [...kept, anchor];
  return (await countCommits(git, tip, [...notOwn, "--remotes"])) < (await countCommits(git, tip, notOwn));
}

export async function countCommits(git: Git, tip: Oid, excluded: readonly string[]): Promise<number> {
  const [count] = await git.lines(["rev-list", "--count", tip, "--not", ...excluded, "--"]);
  return Number(count);
}

/** `tips` gives the number of commits that each holds. A tip that is stranded already keeps its ref. */
export async function nameStranded(git: Git, workspace: string, tips: ReadonlyMap<Oid, number>): Promise<Stranded[]> {
  if (tips.size === 0) return [];
  const prefix = `refs/coppice/stranded/${workspace}/`;
  const lines = await git.lines(["for-each-ref", "--format=%(objectname) %(refname:lstrip=-1)", `${prefix}*`]);
  const existing = lines.map((line) => line.split(" "));
  let last = existing.reduce((highest, [, number]) => Math.max(highest, Number(number) || 0), 0);
  return [...tips].map(([commit, commits]) => ({
    ref: prefix + (existing.find(([oid]) => oid === commit)?.[1] ?? ++last),
    commit,
    commits,
  }));
}

/** Moves what still stands where the plan found it, and answers whether that was everything. */
export async function moveHead({ git, ...location }: Checkout, plan: HeadPlan, operation: Operation): Promise<boolean> {
  const head = await readHead(location, git);
  const tips = await Promise.all(plan.branches.map(({ branch }) => tipOf(git, branch, head)));
  const headIsKnown = [plan.from, plan.to].some((end) =>
    head.branch === undefined ? sameHead(head, end) : head.branch === end.branch,
  );
  if (!headIsKnown || plan.branches.some(({ from, to }, at) => tips[at] !== from && tips[at] !== to)) return false;

  // One transaction: no branch moves unless what it leaves behind is safe.
  const commands = [
    ...plan.stranded.map(({ ref, commit }) => `update ${toBytePath(ref)} ${commit}\n`),
    ...plan.branches
      .filter(({ to }, at) => tips[at] !== to)
      .map(({ branch, from, to }) =>
        from === undefined
          ? `create ${branch} ${to}\n`
          : to === undefined
            ? `delete ${branch} ${from}\n`
            : `update ${branch} ${to} ${from}\n`,
      ),
  ];
  const reason = ["-m", `coppice: ${operation}`];
  if (commands.length > 0) await git.run(["update-ref", ...reason, "--stdin"], { input: toBuffer(commands.join("")) });
  if (plan.to.branch === undefined)
    await git.run(["update-ref", ...reason, "--no-deref", "HEAD", plan.to.commit as Oid]);
  else if (plan.to.branch !== head.branch) await git.run(["symbolic-ref", ...reason, "HEAD", toText(plan.to.branch)]);
  return true;
}

/** Whether the plan has moved nothing yet, so that it can still be given up. */
export async function isUntouched({ git, ...location }: Checkout, plan: HeadPlan): Promise<boolean> {
  const head = await readHead(location, git);
  const tips = await Promise.all(plan.branches.map(({ branch }) => tipOf(git, branch, head)));
  const hasArrived = !sameHead(plan.from, plan.to) && sameHead(head, plan.to);
  return !hasArrived && plan.branches.every(({ to }, at) => tips[at] !== to);
}

function describeHead({ branch, commit }: Head): string {
  const at = commit?.slice(0, 10) ?? "no commit";
  return branch === undefined ? at : `${shortBranch(branch)} (${at})`;
}
