import { randomUUID } from "node:crypto";
import { type Capture, capture } from "../checkpoints/capture.js";
import { draftCheckpoint } from "../checkpoints/records.js";
import type { Exchange } from "../checkpoints/restore/line.js";
import { CoppiceError, explain } from "../core/errors.js";
import type { OperationOptions } from "../core/pace.js";
import { named } from "../core/paths.js";
import type { Oid } from "../git/objects.js";
import type { ProjectContext } from "../workspaces/context.js";
import { readSettledHead, requireAnchor, requireOnAnchor } from "./anchor.js";
import { handoverRef, saveRecord, settlePush, withNews, withRecord } from "./exchanges.js";
import { type Form, workOf } from "./form/form.js";
import { hasUnreadFiles, readPresent } from "./form/read.js";
import { diffTrees } from "./form/trees.js";
import { atWorkbench, type Workbench } from "./form/workbench.js";
import { wrapHistory } from "./history.js";
import { checkNested } from "./nested.js";
import { listLeft, prepareForPush, wrap } from "./outgoing.js";
import { type Label, type Parcel, unpackParcel } from "./parcel.js";
import type { SendOptions, SendResult } from "./public.js";
import { strandRemoteTip } from "./stranding.js";

/** What the remote holds, once it is known that this machine may replace it. */
interface Claim {
  readonly tip: Oid | undefined;
  /** Set if the tip is this line's own newest hand-over. */
  readonly last?: Exchange;
  readonly isForeign?: boolean;
}

/** A first receive fetches the whole chain, so it is kept short. */
const LONGEST_CHAIN = 64;

export async function send(context: ProjectContext, name: string, options: SendOptions): Promise<SendResult> {
  if (options.delete && options.history)
    throw new CoppiceError("usage", "--delete cannot be combined with --history.", { hint: "Leave one out." });
  return atWorkbench(context, name, options, (bench) => (options.delete ? withdraw : sendWork)(bench, options));
}

/** A turn has ended well whether or not this works, so a failure becomes a notice. */
export async function sendAfterTurn(context: ProjectContext, name: string, options: OperationOptions): Promise<void> {
  if (context.layout.opened === undefined) return;
  await atWorkbench(context, name, options, async (bench) => {
    const { ledger } = bench.held;
    if (ledger.state.anchor === undefined) return;
    await sendWork(bench, {}).catch((error) => {
      const { message, hint } = explain(error);
      const notice = { kind: "not-sent", message: `The last turn was not sent. ${message} ${hint}` } as const;
      return ledger.commit(withNews(ledger.state, notice));
    });
  }).catch((error) => {
    // Without the lock there can be no notice; `status` still shows the work as unsent.
    if (!["busy", "aborted"].includes(explain(error).code)) throw error;
  });
}

async function sendWork(bench: Workbench, options: SendOptions): Promise<SendResult> {
  const { held, remote } = bench;
  const { dryRun } = options;
  const ref = handoverRef(held.name);
  await readSettledHead(bench, "rebase");
  const anchor = requireAnchor(bench);
  const [present, tip] = await readBothEnds(bench, ref);
  const local = await readPresent(bench, present, { namesOnly: dryRun });
  await requireOnAnchor(bench, anchor, local.head);
  const left = listLeft(present, local, await checkNested(bench, present, local, "all"));
  const isWhole = !hasUnreadFiles(present);
  const work = workOf(local);
  const claim = await claimRef(bench, tip, options, work);

  const draft = draftCheckpoint(held, present, { reason: "send" });
  const past = options.history ? await wrapHistory(bench, present) : undefined;
  const facts = { remote: remote.name, ref, untracked: local.untracked.map(named), left, history: past?.report };
  const previous = await readOwnParcel(bench, claim);
  const history = past?.commits ?? [];
  if (claim.last?.work === work && (!past || `${history}` === `${previous?.label?.history}`))
    return { kind: isWhole ? "unchanged" : "partial", ...facts, commit: tip };

  const label: Label = {
    allocation: held.ledger.state.allocation ?? randomUUID(),
    thread: claim.last?.thread ?? randomUUID(),
    serial: (claim.last?.serial ?? 0) + 1,
    previous: previous && (await linkTo(bench, tip as Oid, previous, local)),
    branchTips: held.ledger.state.handover?.branchTips ?? [],
    history,
  };
  const commit = await wrap(bench, { form: local, label });
  const strandedRef = claim.isForeign ? await strandRemoteTip(bench, ref, tip as Oid, dryRun) : undefined;
  if (dryRun) return { kind: "dry-run", ...facts, strandedRef };

  await prepareForPush(bench, commit);
  const pushing = { commit, thread: label.thread, serial: label.serial, work };
  const { lastId, lastSnapshot } = draft.state;
  const handover = withRecord(held.ledger.state.handover, remote.name, { last: claim.last, pushing });
  // The intent is on disk first, so that a later command knows this commit for its own.
  await held.ledger.commit(
    { ...held.ledger.state, lastId, lastSnapshot, allocation: label.allocation, handover },
    draft.refs,
  );
  const negotiates = label.previous === undefined;
  if ((await remote.swap(ref, { from: tip, to: commit, negotiates })) === "overtaken") throw overtaken(bench);
  await saveRecord(held, remote.name, { last: pushing });
  return { kind: isWhole ? "sent" : "partial", ...facts, commit, checkpoint: draft.id, strandedRef };
}

async function withdraw(bench: Workbench, options: SendOptions): Promise<SendResult> {
  const { held, remote } = bench;
  const ref = handoverRef(held.name);
  const facts = { remote: remote.name, ref, untracked: [], left: [] };
  const [tip] = await remote.tips(ref);
  if (tip === undefined) return { kind: "no-remote-work", ...facts };
  const { isForeign } = await claimRef(bench, tip, options);
  const strandedRef = isForeign ? await strandRemoteTip(bench, ref, tip, options.dryRun) : undefined;
  if (options.dryRun) return { kind: "dry-run", ...facts, commit: tip, strandedRef };
  if ((await remote.swap(ref, { from: tip, to: undefined })) === "overtaken") throw overtaken(bench);
  await saveRecord(held, remote.name, {});
  return { kind: "deleted", ...facts, strandedRef };
}

/** Scans while the remote answers. Both have ended when this does, since the lock must outlast them. */
async function readBothEnds({ held, remote }: Workbench, ref: string): Promise<[Capture, Oid | undefined]> {
  const both = [remote.tips(ref), capture(held, { full: true })] as const;
  await Promise.allSettled(both);
  const [[tip], present] = await Promise.all(both);
  return [present, tip];
}

/** Refuses to replace a hand-over that this machine has not seen, unless it holds this very `work`. */
async function claimRef(bench: Workbench, tip: Oid | undefined, options: SendOptions, work?: string): Promise<Claim> {
  const { held, remote, objects } = bench;
  const { last } = await settlePush(held, remote.name, tip);
  if (tip === undefined) return { tip };
  if (tip === last?.commit) return { tip, last };
  await remote.fetch(tip);
  const { form, label } = unpackParcel(await objects.commit(tip)) ?? {};
  if (form && label && workOf(form) === work) {
    const same = { commit: tip, thread: label.thread, serial: label.serial, work };
    if (!options.dryRun) await saveRecord(held, remote.name, { last: same });
    return { tip, last: same };
  }
  if (label && (label.allocation === held.ledger.state.allocation || label.thread === last?.thread))
    throw overtaken(bench);
  if (options.replace) return { tip, isForeign: true };
  throw new CoppiceError("conflict", `${remote.name} has a hand-over of "${held.name}" from another line of work.`, {
    hint: `\`coppice receive ${held.name}\` takes it, if it contains this workspace's anchor. --replace keeps it on a stranded ref, and then overwrites it.`,
  });
}

function overtaken({ held, remote }: Workbench): CoppiceError {
  return new CoppiceError(
    "conflict",
    `Another machine has sent "${held.name}" to ${remote.name} since this one last did.`,
    {
      hint: `\`coppice receive ${held.name}\` takes that work, and keeps this machine's on a stranded ref.`,
    },
  );
}

/** No ref holds the last hand-over here, so git may have pruned it. */
async function readOwnParcel({ objects }: Workbench, { last }: Claim): Promise<Parcel | undefined> {
  return last && objects.isInRepository(last.commit) ? unpackParcel(await objects.commit(last.commit)) : undefined;
}

/** A chain ends at a commit, and at any deletion: a file that is ignored from now on must not stay on the remote. */
async function linkTo(
  { objects }: Workbench,
  commit: Oid,
  { form, label }: Parcel,
  next: Form,
): Promise<Label["previous"]> {
  const depth = (label?.previous?.depth ?? 0) + 1;
  if (depth > LONGEST_CHAIN || form.head.commit !== next.head.commit || label?.history.length) return undefined;
  for (const tree of ["files", "staged"] as const)
    if ((await diffTrees(objects, form[tree], next[tree])).some(({ after }) => after === undefined)) return undefined;
  return { commit, depth };
}
