import type { BytePath } from "../core/paths.js";
import type { Capture, Snapshot } from "./capture.js";
import { compare } from "./compare.js";
import type { EntryList } from "./entry-list.js";
import type { LockedWorkspace } from "./locked-workspace.js";
import { type Applied, apply, withPresent } from "./restore/apply.js";
import { withIndexLock } from "./restore/index-lock.js";
import { planSteps } from "./restore/steps.js";

/**
 * Makes a workspace equal to a snapshot from anywhere: its files, index, commit and anchor. HEAD
 * goes on `branch`, a full ref name, or is detached without one. Unlike a restore, it spares no
 * file that a checkpoint covers. `known` is a full capture of a folder that nothing else writes to.
 */
export function becomeCheckpoint(
  held: LockedWorkspace,
  snapshot: Snapshot,
  branch: BytePath | undefined,
  known?: Capture,
): Promise<Applied<"restored">> {
  const git = snapshot.git && {
    ...snapshot.git,
    head: { branch, commit: snapshot.git.head.commit },
    // A paused rebase would end by moving a branch that is not this workspace's.
    paused: snapshot.git.paused?.rebasing ? undefined : snapshot.git.paused,
  };
  const become = async (present: Capture) => {
    const wanted: EntryList = new Map();
    for (const { path, after } of await compare(held.objects, present.snapshot.files, snapshot.files))
      if (after?.kind !== "skipped") wanted.set(path, after);
    const plan = await planSteps(held, wanted);
    const request = { ...plan, operation: "restore", scope: "all", left: [], mayMoveHead: true } as const;
    return apply(held, present, { ...request, target: { ...snapshot, git } }, "restored");
  };
  return known ? withIndexLock(held, () => become(known)) : withPresent(held, false, become);
}
