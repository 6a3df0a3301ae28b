import type { Checkout, LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { readHead, shortBranch } from "../git/head.js";
import { findOtherCheckout } from "../git/worktrees.js";
import type { ProjectContext } from "./context.js";
import { findTargets, judgeIn, judgeLanding } from "./landed.js";
import type { WorkspaceEntry } from "./registry.js";

/** The tip of the workspace's branch, if deleting that provably loses nothing. */
export async function findLandedBranch(context: ProjectContext, held: LockedWorkspace, entry: WorkspaceEntry) {
  const checkout = held.checkout as Checkout;
  const head = await readHead(checkout, checkout.git);
  if (entry.type === "clone" || head.branch === undefined || head.commit === undefined) return undefined;
  const targets = await findTargets(context);
  if (targets.some(({ ref }) => ref === head.branch) || (await findOtherCheckout(checkout, head.branch)))
    return undefined;
  const { anchor, ownsBranch } = held.ledger.state;
  const landing = await judgeLanding(await judgeIn(context, checkout, head, targets), head, anchor);
  const isOurs = ownsBranch && shortBranch(head.branch) === entry.name;
  return landing === "landed" || (landing === "empty" && isOurs) ? head.commit : undefined;
}
