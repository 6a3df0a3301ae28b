import { type LockedWorkspace, workspaceKey } from "../checkpoints/locked-workspace.js";
import type { HandoverState, RemoteRecord } from "../checkpoints/restore/line.js";
import { type Notice, type WorkspaceState, withNotice } from "../checkpoints/state.js";
import type { Oid } from "../git/objects.js";
import type { Workbench } from "./form/workbench.js";
import { type Parcel, unpackParcel } from "./parcel.js";

const MOST_BRANCH_TIPS = 8;

export function handoverRef(workspace: string): string {
  return `refs/coppice/handover/${refNameOf(workspace)}`;
}

/** Names a hand-over in this repository while it is being fetched. */
export function incomingRef(workspace: string): string {
  return `refs/coppice/incoming/${refNameOf(workspace)}`;
}

/** Another tool's worktree may have a name that git forbids in a ref. */
function refNameOf(workspace: string): string {
  const percentEncode = (letter: string) => `%${letter.charCodeAt(0).toString(16).toUpperCase()}`;
  return workspaceKey(workspace).replace(/[*~]|\.(?=\.|lock$|$)/g, percentEncode);
}

export function recordOf({ handover }: WorkspaceState, remote: string): RemoteRecord {
  return handover?.remotes?.[remote] ?? {};
}

export function withRecord(handover: HandoverState | undefined, remote: string, record: RemoteRecord): HandoverState {
  return { ...handover, remotes: { ...handover?.remotes, [remote]: record } };
}

export function withBranchTips(handover: HandoverState | undefined, tips: readonly Oid[]): HandoverState {
  const older = (handover?.branchTips ?? []).filter((tip) => !tips.includes(tip));
  return { ...handover, branchTips: [...older, ...tips].slice(-MOST_BRANCH_TIPS) };
}

export function saveRecord({ ledger }: LockedWorkspace, remote: string, record: RemoteRecord): Promise<void> {
  return ledger.commit({ ...ledger.state, handover: withRecord(ledger.state.handover, remote, record) });
}

/** No ref holds the last hand-over here, so git may have pruned it. */
export async function readLastParcel({ held, remote, objects }: Workbench): Promise<Parcel | undefined> {
  const { last } = recordOf(held.ledger.state, remote.name);
  return last && objects.isInRepository(last.commit) ? unpackParcel(await objects.commit(last.commit)) : undefined;
}

/** The same news is not stored again before it has been read. */
export function withNews(state: WorkspaceState, notice: Notice): WorkspaceState {
  return state.notices.some(({ message }) => message === notice.message) ? state : withNotice(state, notice);
}

/** Learns from the remote's tip whether a push that was cut off has arrived. One that has not may still be under way. */
export async function settlePush(held: LockedWorkspace, remote: string, tip: Oid | undefined): Promise<RemoteRecord> {
  const { state } = held.ledger;
  const { pushing } = recordOf(state, remote);
  if (pushing !== undefined && pushing.commit === tip) {
    const message = `A send to ${remote} was interrupted, but had arrived.`;
    const handover = withRecord(state.handover, remote, { last: pushing });
    await held.ledger.commit(withNotice({ ...state, handover }, { kind: "recovered", message }));
  }
  return recordOf(held.ledger.state, remote);
}
