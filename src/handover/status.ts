import type { Capture } from "../checkpoints/capture.js";
import type { LockedWorkspace } from "../checkpoints/locked-workspace.js";
import type { Session } from "../checkpoints/session.js";
import { CoppiceError } from "../core/errors.js";
import { type OperationOptions, throwIfAborted } from "../core/pace.js";
import { type GitLocation, gitAt } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import { handoverRef, recordOf, settlePush } from "./exchanges.js";
import { workOf } from "./form/form.js";
import { readPresent, surveyPresent } from "./form/read.js";
import { forPushing, type Workbench, withWorkbench } from "./form/workbench.js";
import { findUnread } from "./outgoing.js";
import type { HandoverStatus } from "./public.js";

/** What the remote that the workspace was sent to holds now. */
export interface RemoteView {
  readonly remote: string;
  readonly isReachable: boolean;
  readonly tip?: Oid;
}

const PATIENCE_MS = 5000;

/** Asks without the lock. A workspace that was never sent or received asks nobody. */
export async function viewRemote(
  session: Session,
  { signal, onProgress }: OperationOptions,
): Promise<RemoteView | undefined> {
  const asked = await session.locked({ signal, onProgress }, async (held) => {
    const { state } = held.ledger;
    const remote = [held.config.handover.remote, ...Object.keys(state.handover?.remotes ?? {})].find((name) => {
      const { last, pushing } = recordOf(state, name);
      return last ?? pushing;
    });
    return remote === undefined ? undefined : (await withWorkbench(held, { remote }, forPushing)).remote;
  });
  if (asked === undefined) return undefined;
  const remote = asked.name;
  const timeUp = AbortSignal.timeout(PATIENCE_MS);
  const git = gitAt(session.locate() as GitLocation).with({
    signal: signal ? AbortSignal.any([signal, timeUp]) : timeUp,
  });
  try {
    const [tip] = await asked.through(git).tips(handoverRef(session.name));
    return { remote, isReachable: true, tip };
  } catch (error) {
    throwIfAborted(signal);
    if (timeUp.aborted || error instanceof CoppiceError) return { remote, isReachable: false };
    throw error;
  }
}

/** Undefined for a workspace without an anchor, which cannot be sent. */
export async function describeHandover(
  held: LockedWorkspace,
  present: Capture,
  view: RemoteView | undefined,
): Promise<HandoverStatus | undefined> {
  if (held.ledger.state.anchor === undefined) return undefined;
  const { remote = held.config.handover.remote, tip } = view ?? {};
  const { last } = await settlePush(held, remote, tip);
  if (view?.isReachable === false) return { kind: "unknown", remote, unsent: true };
  if (last !== undefined && tip === undefined) return { kind: "vanished", remote, unsent: true };
  return withWorkbench(held, { remote }, async (bench) => {
    const hasUnread = (await findUnread(bench, present)).length > 0;
    if (last === undefined)
      return { kind: "never-sent", remote, unsent: hasUnread || (await holdsOwnWork(bench, present)) };
    const unsent = hasUnread || (await nameWork(bench, present)) !== last.work;
    return { kind: tip !== last.commit ? "overtaken" : unsent ? "unsent" : "sent", remote, unsent };
  });
}

/** A file that its filter refuses cannot have been sent. */
async function nameWork(bench: Workbench, present: Capture): Promise<string | undefined> {
  try {
    return workOf(await readPresent(bench, present, { namesOnly: true }));
  } catch (error) {
    if (error instanceof CoppiceError && error.code === "refused") return undefined;
    throw error;
  }
}

/** It runs no filter, so that `status` stays quick for those who never send. */
async function holdsOwnWork(bench: Workbench, present: Capture): Promise<boolean> {
  const { git, anchor } = present.snapshot;
  const commit = git?.head.commit;
  const { staged, changes } = await surveyPresent(bench, present);
  if (changes.length > 0 || staged !== (await bench.objects.treeOf(commit))) return true;
  if (commit === undefined || commit === anchor) return false;
  return (await bench.git.lines(["rev-list", "-1", commit, "--not", "--remotes", "--"])).length > 0;
}
