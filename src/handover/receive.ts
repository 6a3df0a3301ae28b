import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { capture } from "../checkpoints/capture.js";
import { workspaceKey } from "../checkpoints/locked-workspace.js";
import { CoppiceError } from "../core/errors.js";
import type { Head } from "../git/head.js";
import { gitAt, objectFormatOf } from "../git/location.js";
import { decodeCommit, type Oid } from "../git/objects.js";
import { Remote } from "../git/remote.js";
import { withLock } from "../store/lock.js";
import type { ProjectContext } from "../workspaces/context.js";
import { createWorkspace } from "../workspaces/create.js";
import { requireWorkspaceName } from "../workspaces/names.js";
import {
  type Prover,
  proveAnchor,
  proverFor,
  readSettledHead,
  realign,
  short,
  warnOfUnknown,
  wordUnknown,
} from "./anchor.js";
import { recordOf, settlePush, withNews } from "./exchanges.js";
import { withObjectsOf } from "./form/objects.js";
import { readPresent } from "./form/read.js";
import { safeChanges } from "./form/safety.js";
import { atWorkbench, together, type Workbench } from "./form/workbench.js";
import { fetchOffer, listOffer, type Offer } from "./offer.js";
import type { ReceiveOptions, ReceiveResult } from "./public.js";
import { resolveBase } from "./revisions.js";
import { compareWithKnown, type Decision, transfer } from "./transfer.js";

/** Takes the remote's work under this name, and makes the workspace if there is none. */
export async function receive(context: ProjectContext, name: string, options: ReceiveOptions): Promise<ReceiveResult> {
  void context.repository;
  const { remote = context.config.handover.remote, dryRun } = options;
  const decision = await (context.findWorkspace(name)
    ? receiveHere(context, name, options)
    : receiveAsNew(context, name, options));
  const facts = { ...decision, name, path: context.findWorkspace(name)?.path ?? null, remote };
  const moves = decision.kind === "transferred" || decision.kind === "realigned";
  if (moves && dryRun) return { ...facts, kind: "dry-run", outcome: decision.kind };
  return decision.blocked?.length ? { ...facts, kind: "partial", outcome: decision.kind } : facts;
}

function receiveHere(
  context: ProjectContext,
  name: string,
  options: ReceiveOptions,
  fetched?: Offer,
): Promise<Decision> {
  return atWorkbench(context, name, options, async (bench) => {
    const { ledger } = bench.held;
    const decision = await decide(bench, options, fetched);
    const { kind, message } = decision;
    if (kind === "ancestry-unknown" && !options.dryRun) await warnOfUnknown(bench, message);
    if (kind === "remote-predates-allocation" && !options.dryRun)
      await ledger.commit(withNews(ledger.state, { kind, message }));
    return { ...decision, anchor: decision.anchor ?? ledger.state.anchor };
  });
}

/** The first row that fits is the result. `fetched` is what a new workspace was just made for. */
async function decide(bench: Workbench, { dryRun }: ReceiveOptions, fetched: Offer | undefined): Promise<Decision> {
  const { held, remote, objects } = bench;
  const head = await readSettledHead(bench, "rebase");
  const repair = await checkAnchor(bench, head, dryRun);
  if (repair) return repair;
  const request = { head, dryRun, isNew: fetched !== undefined };
  if (fetched) return transfer(bench, fetched, request);

  const offer = await unlessUnreachable(async () => {
    const earlier = recordOf(held.ledger.state, remote.name).last?.commit;
    const known = earlier && !dryRun && objects.isInRepository(earlier) ? earlier : undefined;
    const [listed] = await together(listOffer(remote, held.name, known), known && readAhead(bench));
    if (listed === undefined) return noRemoteWork(remote, held.name);
    const { last } = await settlePush(held, remote.name, listed.commit);
    const isKnown = listed.commit === last?.commit || held.ledger.state.handover?.branchTips?.includes(listed.commit);
    if (isKnown) return compareWithKnown(bench, listed, head);
    return fetchOffer(remote, listed, objects);
  });
  if ("kind" in offer) return offer;
  const { anchor, allocation } = held.ledger.state;
  const movesAnchor = offer.source === "hand-over" && (anchor === undefined || offer.label.allocation === allocation);
  const needed = movesAnchor ? offer.form.anchor : anchor;
  const refusal = needed && (await checkOffer(proverFor(remote, held.config, bench.signal), offer, needed));
  return refusal || transfer(bench, offer, { ...request, movesAnchor });
}

/** Does, while the remote answers, what a transfer will need. Whatever fails here is met again there. */
async function readAhead(bench: Workbench): Promise<void> {
  const { held, settings } = bench;
  settings.expect();
  held.objects.expectReads();
  if (!held.scanner.isWatching) return;
  await capture(held, { full: false })
    .then((present) => readPresent(bench, present))
    .catch(() => {});
}

async function checkAnchor(bench: Workbench, head: Head, dryRun: boolean | undefined): Promise<Decision | undefined> {
  const { anchor } = bench.held.ledger.state;
  if (anchor === undefined) return undefined;
  const proof = await proveAnchor(bench, anchor, head);
  if (proof.kind === "yes") return undefined;
  if (proof.kind === "unknown")
    return { kind: "ancestry-unknown", reason: proof.reason, message: wordUnknown("HEAD", anchor, proof.reason) };
  return { ...(await realign(bench, anchor, head, dryRun)), kind: "realigned" };
}

/** Nothing, if the offer provably contains the anchor. */
async function checkOffer(prove: Prover, { source, head }: Offer, anchor: Oid): Promise<Decision | undefined> {
  const proof = await prove(anchor, head);
  if (proof.kind === "yes") return undefined;
  if (proof.kind === "unknown") {
    const message = wordUnknown(`the remote ${source}`, anchor, proof.reason);
    return { kind: "ancestry-unknown", source, reason: proof.reason, message };
  }
  const message = `The remote ${source}, at ${short(head)}, does not contain the anchor ${short(anchor)}: it comes from another line of history. Nothing was moved.`;
  return { kind: "remote-predates-allocation", source, message };
}

/** Nothing is made unless there is something sound to put in it. */
async function receiveAsNew(context: ProjectContext, name: string, options: ReceiveOptions): Promise<Decision> {
  requireWorkspaceName(name);
  const { signal, onProgress, dryRun } = options;
  const fetchAndCreate = async (lock?: number): Promise<Decision | Offer | undefined> => {
    if (context.findWorkspace(name)) return undefined;
    const found = await unlessUnreachable(() => findFirstOffer(context, name, options, lock));
    if ("kind" in found) return found;
    const { offer, anchor } = found;
    const message = `Workspace "${name}" would be made from the remote ${offer.source}.`;
    if (dryRun) return { kind: "transferred", source: offer.source, created: true, anchor, message };
    const { kind } = await createWorkspace(context, name, { base: anchor, setup: false, signal, onProgress });
    return kind === "created" ? offer : undefined;
  };
  const locked = async () => {
    const locks = join((await context.requireStore(options)).path, "receiving");
    mkdirSync(locks, { recursive: true });
    const file = join(locks, workspaceKey(name));
    return withLock(file, `Workspace "${name}"`, context.waiting(options), ({ fd }) => fetchAndCreate(fd));
  };
  const outcome = await (dryRun ? fetchAndCreate() : locked());
  if (outcome && "kind" in outcome) return outcome;
  return { ...(await receiveHere(context, name, options, outcome)), created: outcome !== undefined };
}

/** Fetches and checks the work for a workspace that does not exist yet. */
async function findFirstOffer(
  { repository, config }: ProjectContext,
  name: string,
  { remote: remoteName = config.handover.remote, base = "HEAD", signal }: ReceiveOptions,
  lock: number | undefined,
): Promise<Decision | { offer: Offer; anchor: Oid }> {
  const remote = new Remote({ ...repository, git: gitAt(repository).with({ lock, signal }) }, remoteName);
  const listed = await listOffer(remote, name);
  if (listed === undefined) return noRemoteWork(remote, name);
  return withObjectsOf(remote.git, objectFormatOf(repository), async (objects) => {
    const treeOf = async (commit: Oid) => decodeCommit(await objects.read(commit)).tree;
    const offer = await fetchOffer(remote, listed, objects);
    const anchor = offer.source === "hand-over" ? offer.form.anchor : await resolveBase(remote.git, base);
    const refusal = await checkOffer(proverFor(remote, config, signal), offer, anchor);
    if (refusal) return refusal;
    const trees = offer.source === "hand-over" ? [offer.form.files, offer.form.staged] : [await treeOf(offer.head)];
    for (const tree of trees) await safeChanges(objects, await treeOf(anchor), tree);
    return { offer, anchor };
  });
}

async function unlessUnreachable<T>(work: () => Promise<T>): Promise<T | Decision> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof CoppiceError && error.code === "unreachable")
      return { kind: "unreachable", message: error.message };
    throw error;
  }
}

function noRemoteWork(remote: Remote, name: string): Decision {
  return { kind: "no-remote-work", message: `${remote.name} has no hand-over and no branch named "${name}".` };
}
