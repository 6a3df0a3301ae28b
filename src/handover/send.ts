import { randomUUID } from "node:crypto";
import { capture } from "../checkpoints/capture.js";
import { draftCheckpoint } from "../checkpoints/records.js";
import type { Exchange } from "../checkpoints/restore/line.js";
import { CoppiceError, explain } from "../core/errors.js";
import type { OperationOptions } from "../core/pace.js";
import { named, nameOf } from "../core/paths.js";
import type { Oid } from "../git/objects.js";
import type { ProjectContext } from "../workspaces/context.js";
import { readSettledHead, requireAnchor, requireOnAnchor } from "./anchor.js";
import { handoverRef, readLastParcel, recordOf, saveRecord, settlePush, withNews, withRecord } from "./exchanges.js";
import { type Form, workOf } from "./form/form.js";
import type { Here } from "./form/here.js";
import { readPresent } from "./form/read.js";
import { diffTrees } from "./form/trees.js";
import { atWorkbench, forPushing, together, type Workbench } from "./form/workbench.js";
import { wrapHistory } from "./history.js";
import { checkNested } from "./nested.js";
import { findUnread, listLeft, prepareForPush, wrap } from "./outgoing.js";
import { type Label, openParcel, type Parcel } from "./parcel.js";
import { requireFiltered } from "./plain-text.js";
import type { SendOptions, SendResult } from "./public.js";
import { strandRemoteTip } from "./stranding.js";

/** What the remote holds, once it is known that this machine may replace it. */
interface Claim {
  readonly tip: Oid | undefined;
  /** Set if the tip is this line's own newest hand-over. */
  readonly last?: Exchange;
  readonly isForeign?: boolean;
}

type Pushed = Pick<SendResult, "kind" | "commit" | "checkpoint" | "history" | "strandedRef">;

/** A first receive fetches the whole chain, so it is kept short. */
const LONGEST_CHAIN = 64;

export async function send(context: ProjectContext, name: string, options: SendOptions): Promise<SendResult> {
  if (options.delete && options.history)
    throw new CoppiceError("usage", "--delete cannot be combined with --history.", { hint: "Leave one out." });
  const work = options.delete ? withdraw : sendWork;
  return atWorkbench(context, name, options, async (bench) => work(await forPushing(bench), options));
}

/** A turn has ended well whether or not this works, so a failure becomes a notice. */
export async function sendAfterTurn(context: ProjectContext, name: string, options: OperationOptions): Promise<void> {
  if (context.layout.opened === undefined) return;
  await atWorkbench(context, name, options, async (bench) => {
    const { ledger } = bench.held;
    if (ledger.state.anchor === undefined) return;
    const message = await sendWork(await forPushing(bench), {}).then(wordShortfall, (error) => {
      const { message, hint } = explain(error);
      return `The last turn was not sent. ${message} ${hint}`;
    });
    if (message) await ledger.commit(withNews(ledger.state, { kind: "not-sent", message }));
  }).catch((error) => {
    // Without the lock there can be no notice; `status` still shows the work as unsent.
    if (!["busy", "aborted"].includes(explain(error).code)) throw error;
  });
}

function wordShortfall({ kind }: SendResult): string | undefined {
  if (kind !== "partial") return undefined;
  return "The last turn was sent without a file that is unreadable or too large. `coppice send` names it.";
}

async function sendWork(bench: Workbench, options: SendOptions): Promise<SendResult> {
  const { held, remote } = bench;
  const ref = handoverRef(held.name);
  await readSettledHead(bench, "rebase");
  const anchor = requireAnchor(bench);
  const { last, pushing } = recordOf(held.ledger.state, remote.name);
  // After a send that went well, the push itself asks whether the remote still holds that one.
  const expected = pushing || options.dryRun || options.history ? undefined : last;
  held.objects.expectReads();
  const [asked, present] = await together(expected ? undefined : remote.tips(ref), capture(held, { full: true }));
  const local = await readPresent(bench, present, { namesOnly: options.dryRun });
  await requireOnAnchor(bench, anchor, local.head);
  await requireFiltered(bench, present, local);
  const unread = await findUnread(bench, present);
  const left = listLeft(present, local, { unread, submodules: await checkNested(bench, present, local, "all") });
  const work = workOf(local);
  const facts = { remote: remote.name, ref, untracked: local.untracked.map(named), left };

  const pushOver = (claim: Claim) => pushWork(bench, { present, local }, claim, options);
  let pushed =
    expected && expected.work !== work ? await pushOver({ tip: expected.commit, last: expected }) : undefined;
  if (pushed === undefined) {
    const [tip] = asked ?? (await remote.tips(ref));
    pushed = await pushOver(await claimRef(bench, tip, options, work));
  }
  if (pushed === undefined) throw overtaken(bench);
  return { ...facts, ...pushed, kind: pushed.kind !== "dry-run" && unread.length > 0 ? "partial" : pushed.kind };
}

/** Undefined if the remote does not hold what `claim` says. */
async function pushWork(bench: Workbench, here: Here, claim: Claim, options: SendOptions): Promise<Pushed | undefined> {
  const { held, remote } = bench;
  const { ledger } = held;
  const { tip, last } = claim;
  const ref = handoverRef(held.name);
  const work = workOf(here.local);
  const { commits: history = [], report } = options.history ? await wrapHistory(bench, here) : {};
  const previous = last && (await readLastParcel(bench));
  if (last?.work === work && (!options.history || `${history}` === `${previous?.label?.history}`))
    return { kind: "unchanged", commit: tip, history: report };

  const label: Label = {
    allocation: ledger.state.allocation ?? randomUUID(),
    thread: last?.thread ?? randomUUID(),
    serial: (last?.serial ?? 0) + 1,
    previous: previous && (await linkTo(bench, last.commit, previous, here.local)),
    branchTips: ledger.state.handover?.branchTips ?? [],
    history,
  };
  const commit = await wrap(bench, { form: here.local, label });
  const strandedRef = claim.isForeign ? await strandRemoteTip(bench, ref, tip as Oid, options.dryRun) : undefined;
  if (options.dryRun) return { kind: "dry-run", history: report, strandedRef };

  const draft = draftCheckpoint(held, here.present, { reason: "send" });
  const pushing = { commit, thread: label.thread, serial: label.serial, work };
  const handover = withRecord(draft.state.handover, remote.name, { last, pushing });
  // The intent is on disk before the push, so that a later command knows this commit for its own.
  const intent = { ...draft.state, allocation: label.allocation, handover };
  await together(prepareForPush(bench, commit), ledger.commit(intent, draft.refs));
  const negotiates = label.previous === undefined;
  if ((await remote.swap(ref, { from: tip, to: commit, negotiates })) === "overtaken") return undefined;
  await saveRecord(held, remote.name, { last: pushing });
  return { kind: "sent", commit, checkpoint: draft.id, history: report, strandedRef };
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

/** Refuses to replace a hand-over that this machine has not seen, unless it holds this very `work`. */
async function claimRef(bench: Workbench, tip: Oid | undefined, options: SendOptions, work?: string): Promise<Claim> {
  const { held, remote, objects, git } = bench;
  const { last } = await settlePush(held, remote.name, tip);
  if (tip === undefined) return { tip };
  if (tip === last?.commit) return { tip, last };
  await remote.fetch(tip);
  const { form, label } = (await openParcel(objects, git, tip)) ?? {};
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
  const message = `Another machine has sent "${held.name}" to ${remote.name} since this one last did.`;
  return new CoppiceError("conflict", message, {
    hint: `\`coppice receive ${held.name}\` takes that work, and keeps this machine's on a stranded ref.`,
  });
}

/** A chain ends at a commit, a deletion or a new attribute: what is ignored or filtered now must leave the remote. */
async function linkTo(
  { objects }: Workbench,
  commit: Oid,
  { form, label }: Parcel,
  next: Form,
): Promise<Label["previous"]> {
  const depth = (label?.previous?.depth ?? 0) + 1;
  if (depth > LONGEST_CHAIN || form.head.commit !== next.head.commit || label?.history.length) return undefined;
  for (const tree of ["files", "staged"] as const) {
    const changes = await diffTrees(objects, form[tree], next[tree]);
    if (changes.some(({ path, after }) => after === undefined || nameOf(path) === ".gitattributes")) return undefined;
  }
  return { commit, depth };
}
