import { join } from "node:path";
import type { Checkout, LockedWorkspace } from "../checkpoints/locked-workspace.js";
import type { BytePath } from "../core/paths.js";
import { readHead, shortBranch } from "../git/head.js";
import { readLine } from "../git/location.js";
import { usesReftable } from "../git/register-worktree.js";
import { checkoutsOf, listWorktrees } from "../git/worktrees.js";
import type { ProjectContext } from "./context.js";
import { findTargets, judgeIn, judgeLanding } from "./landed.js";
import type { WorkspaceEntry } from "./registry.js";

/** The tip of the workspace's branch, if deleting that provably loses nothing. */
export async function findLandedBranch(context: ProjectContext, held: LockedWorkspace, entry: WorkspaceEntry) {
  const checkout = held.checkout as Checkout;
  const head = await readHead(checkout, checkout.git);
  if (entry.type === "clone" || head.branch === undefined || head.commit === undefined) return undefined;
  const targets = await findTargets(context);
  if (targets.some(({ ref }) => ref === head.branch) || (await isSharedCheckout(checkout, head.branch)))
    return undefined;
  const { anchor, ownsBranch } = held.ledger.state;
  const landing = await judgeLanding(await judgeIn(context, checkout, head, targets), head, anchor);
  const isOurs = ownsBranch && shortBranch(head.branch) === entry.name;
  return landing === "landed" || (landing === "empty" && isOurs) ? head.commit : undefined;
}

/** `git worktree add --force` lets two worktrees be on one branch. */
async function isSharedCheckout(checkout: Checkout, branch: BytePath): Promise<boolean> {
  if (usesReftable(checkout)) return (await checkoutsOf(checkout.git, branch)).length > 1;
  return (
    listWorktrees(checkout).filter(
      ({ registration }) => readLine(join(registration, "HEAD"), "latin1") === `ref: ${branch}`,
    ).length > 1
  );
}
