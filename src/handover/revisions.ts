import { type Checkout, endsOf, type LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { CoppiceError } from "../core/errors.js";
import { resolveCommit } from "../git/head.js";
import { gitAt } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import type { Git } from "../git/run.js";
import { keepAlive, reinstate } from "../store/transfer.js";
import type { ProjectContext } from "../workspaces/context.js";

/** The project's own checkout, whichever folder it was opened through. */
export function projectCheckout(context: ProjectContext): Checkout {
  const location = context.mainRepository;
  return { ...location, git: gitAt(location) };
}

export async function resolveBase(git: Git, revision: string): Promise<Oid> {
  const commit = await resolveCommit(git, revision);
  if (commit !== undefined) return commit;
  throw new CoppiceError("not-found", `"${revision}" names no commit.`, {
    hint: "Give a branch, a tag or a commit id.",
  });
}

/** A workspace that is a clone has objects of its own. They cross through the store, which both share. */
export async function copyCommit(held: LockedWorkspace, commit: Oid, from: Checkout, to: Checkout): Promise<void> {
  if (from.commonDir === to.commonDir) return;
  await keepAlive(endsOf(held, from), { commits: [commit], others: [] });
  await reinstate(endsOf(held, to), { commits: [commit], others: [] }, []);
}
