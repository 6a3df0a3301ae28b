import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { workspaceKey } from "../checkpoints/locked-workspace.js";
import { CoppiceError } from "../core/errors.js";
import type { Head } from "../git/head.js";
import { gitAt } from "../git/location.js";
import type { Oid } from "../git/objects.js";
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
import { settlePush, withNews } from "./exchanges.js";
import { atWorkbench, type Workbench } from "./form/workbench.js";
import { fetchOffer, listOffer, type Offer } from "./offer.js";
import type { ReceiveOptions, ReceiveResult } from "./public.js";
import { resolveBase } from "./revisions.js";
import { compareWithKnown, type Decision, fromMove, transfer } from "./transfer.js";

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
    const listed = await listOffer(remote, held.name);
    if (listed === undefined) return noRemoteWork(remote, held.name);
    const { last } = await settlePush(held, remote.name, listed.commit);
    const isKnown = listed.commit === last?.commit || held.ledger.state.handover?.branchTips?.includes(listed.commit);
    if (isKnown) return compareWithKnown(bench, listed, head);
    return fetchOffer(remote, listed, objects, last?.commit);
  });
  if ("kind" in offer) return offer;
  const { anchor, allocation } = held.ledger.state;
  const movesAnchor = offer.source === "hand-over" && (anchor === undefined || offer.label.allocation === allocation);
  const needed = movesAnchor ? offer.form.anchor : anchor;
  const refusal = needed && (await checkOffer(proverFor(remote, held.config, bench.signal), offer, needed));
  return refusal || transfer(bench, offer, { ...request, movesAnchor });
}

async function checkAnchor(bench: Workbench, head: Head, dryRun: boolean | undefined): Promise<Decision | undefined> {
  const { anchor } = bench.held.ledger.state;
  if (anchor === undefined) return undefined;
  const proof = await proveAnchor(bench, anchor, head);
  if (proof.kind === "yes") return undefined;
  if (proof.kind === "unknown")
    return { kind: "ancestry-unknown", reason: proof.reason, message: wordUnknown("HEAD", anchor, proof.reason) };
  const realignment = await realign(bench, anchor, head, dryRun);
  return { ...fromMove(realignment), kind: "realigned" };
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

/** Nothing is made unless there is something to put in it. */
async function receiveAsNew(context: ProjectContext, name: string, options: ReceiveOptions): Promise<Decision> {
  requireWorkspaceName(name);
  const { repository, config } = context;
  const { signal, onProgress, dryRun } = options;
  const fetchAndCreate = async (lock?: number): Promise<Decision | Offer | undefined> => {
    if (context.findWorkspace(name)) return undefined;
    const git = gitAt(repository).with({ lock, signal });
    const remote = new Remote({ git, commonDir: repository.commonDir }, options.remote ?? config.handover.remote);
    const offer = await unlessUnreachable(async () => {
      const listed = await listOffer(remote, name);
      return listed ? fetchOffer(remote, listed) : noRemoteWork(remote, name);
    });
    if ("kind" in offer) return offer;
    const anchor = offer.source === "hand-over" ? offer.form.anchor : await resolveBase(git, options.base ?? "HEAD");
    const refusal = await checkOffer(proverFor(remote, config, signal), offer, anchor);
    if (refusal) return refusal;
    const message = `Workspace "${name}" would be made from the remote ${offer.source}.`;
    if (dryRun) return { kind: "transferred", source: offer.source, created: true, anchor, message };
    const { kind } = await createWorkspace(context, name, { base: anchor, setup: false, signal, onProgress });
    return kind === "created" ? offer : undefined;
  };
  const locked = async () => {
    const locks = join((await context.requireStore(options)).path, "receiving");
    mkdirSync(locks, { recursive: true });
    const waiting = { lockTimeoutMs: context.options.lockTimeoutMs, signal, onProgress };
    return withLock(join(locks, workspaceKey(name)), `Workspace "${name}"`, waiting, ({ fd }) => fetchAndCreate(fd));
  };
  const outcome = await (dryRun ? fetchAndCreate() : locked());
  if (outcome && "kind" in outcome) return outcome;
  return { ...(await receiveHere(context, name, options, outcome)), created: outcome !== undefined };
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
