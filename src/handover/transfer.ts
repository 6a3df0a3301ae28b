import { capture } from "../checkpoints/capture.js";
import type { Stranded } from "../checkpoints/restore/head-plan.js";
import type { Exchange, Line } from "../checkpoints/restore/line.js";
import { surelyContains } from "../git/ancestry.js";
import type { Head } from "../git/head.js";
import { findOwnBranch, short } from "./anchor.js";
import { recordOf, withBranchTips, withRecord } from "./exchanges.js";
import { become } from "./form/become.js";
import { cleanForm, type Form, hasEdits, workOf } from "./form/form.js";
import { withHere } from "./form/here.js";
import { readPresent } from "./form/read.js";
import type { Workbench } from "./form/workbench.js";
import { importHistory } from "./history.js";
import type { Listed, Offer } from "./offer.js";
import type { ReceiveOutcome, ReceiveResult } from "./public.js";
import { commitOfEdits } from "./stranding.js";

export type Decision = Omit<ReceiveResult, "kind" | "name" | "path" | "remote"> & { readonly kind: ReceiveOutcome };

export interface TransferRequest {
  readonly head: Head;
  readonly dryRun: boolean | undefined;
  /** The workspace was made for this offer a moment ago. */
  readonly isNew: boolean;
  readonly movesAnchor?: boolean;
}

/** For a tip that this workspace has pushed or taken before. */
export async function compareWithKnown(bench: Workbench, { source, commit }: Listed, head: Head): Promise<Decision> {
  const { held, objects, remote } = bench;
  const local = await readPresent(bench, await capture(held, { full: true }), { namesOnly: true });
  const isCurrent =
    source === "branch"
      ? head.commit === commit && !(await hasEdits(objects, local))
      : workOf(local) === recordOf(held.ledger.state, remote.name).last?.work;
  return nothingNew(bench, source, isCurrent);
}

/** Makes the workspace equal to an offer that has been proved, unless the offer brings nothing new. */
export async function transfer(bench: Workbench, offer: Offer, request: TransferRequest): Promise<Decision> {
  const { held, remote } = bench;
  const { head, dryRun, isNew } = request;
  const { source } = offer;
  const { last } = recordOf(held.ledger.state, remote.name);
  const takesAnchor = source === "hand-over" && (isNew || request.movesAnchor);
  const anchor = takesAnchor ? offer.form.anchor : held.ledger.state.anchor;
  const target = { ...(await formOf(bench, offer, head)), anchor };
  const line = lineAfter(bench, offer, target);
  const isOld = await bringsNothing(bench, offer, target, head, last);

  const decision = await withHere(bench, { head, dryRun, trustsWatcher: true }, async (here): Promise<Decision> => {
    const work = workOf(here.local);
    if (work === workOf(target) || isOld) {
      if (!dryRun) await held.ledger.commit({ ...held.ledger.state, ...line });
      if (isNew && work === workOf(target))
        return { kind: "transferred", source, message: wordTransfer(bench, offer, []) };
      return nothingNew(bench, source, work === workOf(target));
    }
    const isContinued = source === "hand-over" && work === last?.work && follows(offer.label, last);
    const isSafe = isContinued || (here.local.files === target.files && head.commit === target.head.commit);
    const moved = await become(bench, here, target, {
      operation: "receive",
      dryRun,
      edits: isSafe ? undefined : await commitOfEdits(bench, here.local),
      superseded: isContinued ? head.commit : undefined,
      conclude: (stranded) => ({
        line,
        notice: { kind: "transferred", message: wordTransfer(bench, offer, stranded) },
      }),
    });
    return {
      ...moved,
      kind: "transferred",
      source,
      anchor,
      message: wordTransfer(bench, offer, moved.stranded),
    };
  });
  if (dryRun || source === "branch" || offer.label.history.length === 0) return decision;
  return { ...decision, imported: await importHistory(bench, offer.label.history) };
}

/** A remote branch goes to the local one of its name, and not to another that HEAD happens to be on. */
async function formOf(bench: Workbench, offer: Offer, head: Head): Promise<Form> {
  if (offer.source === "hand-over") return offer.form;
  const { branch } = (await findOwnBranch(bench, head)) ?? head;
  return cleanForm(bench.objects, { branch, commit: offer.head }, undefined);
}

/** Whether the workspace has had all that the offer holds, though it has never seen this commit. */
async function bringsNothing(
  bench: Workbench,
  offer: Offer,
  target: Form,
  head: Head,
  last: Exchange | undefined,
): Promise<boolean> {
  if (offer.source === "hand-over") {
    if (last !== undefined) return workOf(target) === last.work;
    const isPlain = target.marks.length === 0 && !target.paused && !(await hasEdits(bench.objects, target));
    if (!isPlain || target.anchor !== bench.held.ledger.state.anchor || target.head.branch !== head.branch)
      return false;
  }
  return head.commit !== undefined && surelyContains(bench.remote, head.commit, offer.head);
}

/** Whether the sender had taken `last` before it sent, which compare-and-swap vouches for. */
function follows({ thread, serial }: Pick<Exchange, "thread" | "serial">, last: Exchange): boolean {
  return thread === last.thread && serial > last.serial;
}

/** The sender's id is inherited only with its anchor, since whoever has the id may move that. */
function lineAfter({ held, remote }: Workbench, offer: Offer, target: Form): Line {
  const { allocation, handover: before } = held.ledger.state;
  const handover = { ...before, warning: before?.warning?.kind === "realigned" ? before.warning : undefined };
  if (offer.source === "branch") return { allocation, handover: withBranchTips(handover, [offer.commit]) };
  const { label, commit, form } = offer;
  const last = { commit, thread: label.thread, serial: label.serial, work: workOf(target) };
  return {
    allocation: form.anchor === target.anchor ? label.allocation : allocation,
    handover: withRecord(withBranchTips(handover, label.branchTips), remote.name, { last }),
  };
}

function nothingNew({ remote }: Workbench, source: Listed["source"], isCurrent: boolean): Decision {
  return isCurrent
    ? { kind: "current", source, message: `The workspace equals the ${source} on ${remote.name}.` }
    : {
        kind: "local-work-preserved",
        source,
        message: `${remote.name} has nothing new, and the work here stays as it is.`,
      };
}

function wordTransfer({ remote }: Workbench, { source, head }: Offer, stranded: readonly Stranded[]): string {
  const kept = stranded.map(({ ref }) => ref).join(" and ");
  return `The workspace now equals the ${source} on ${remote.name}, at ${short(head)}.${kept && ` Work here had diverged, and is on ${kept}.`}`;
}
