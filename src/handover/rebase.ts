import { randomUUID } from "node:crypto";
import { apply, withPresent } from "../checkpoints/restore/apply.js";
import type { Line } from "../checkpoints/restore/line.js";
import { CoppiceError } from "../core/errors.js";
import { named } from "../core/paths.js";
import { readHead, resolveCommit } from "../git/head.js";
import type { Oid } from "../git/objects.js";
import type { ProjectContext } from "../workspaces/context.js";
import {
  proveAnchor,
  readSettledHead,
  requireAnchor,
  requireOnAnchor,
  short,
  unknownAncestry,
  wordUnknown,
} from "./anchor.js";
import { become } from "./form/become.js";
import { carryEdits } from "./form/carry.js";
import { withHere } from "./form/here.js";
import { atWorkbench, type Workbench } from "./form/workbench.js";
import type { RebaseOptions, RebaseResult } from "./public.js";
import { replay } from "./replay.js";
import { copyCommit, projectCheckout, resolveBase } from "./revisions.js";

const NOTHING_REPLAYED = { replayed: 0, dropped: 0, conflicts: [] };

/** Moves the work and the anchor to a new base, or with `adopt` only the anchor. */
export function rebase(context: ProjectContext, name: string, options: RebaseOptions): Promise<RebaseResult> {
  return atWorkbench(context, name, options, async (bench) =>
    (options.adopt ? adopt : moveWork)(bench, await findBase(context, bench, options.onto), options.dryRun),
  );
}

async function moveWork(bench: Workbench, onto: Oid, dryRun: boolean | undefined): Promise<RebaseResult> {
  const head = await readSettledHead(bench, "any");
  const anchor = requireAnchor(bench);
  const tip = await requireOnAnchor(bench, anchor, head);
  const facts = { ...NOTHING_REPLAYED, anchor: onto, previousAnchor: anchor };
  if (onto === anchor) return { kind: "unchanged", ...facts };

  bench.settings.expect();
  const commits = await replay(bench, { anchor, head: tip, onto });
  if (commits.kind === "conflict")
    return { kind: "conflict", ...facts, conflicts: commits.paths.map(named), conflictingCommit: commits.commit };

  return withHere(bench, { head, dryRun, trustsWatcher: true }, async (here) => {
    const edits = await carryEdits(bench, here.local, commits.head);
    if (edits.kind === "conflict") return { kind: "conflict", ...facts, conflicts: edits.paths.map(named) };
    const message = `The workspace was rebased from ${short(anchor)} onto ${short(onto)}, uncommitted edits included.`;
    const conclude = () => ({ notice: { kind: "rebased", message } }) as const;
    if (!dryRun) await bench.objects.publish({ commits: [commits.head] });
    const move = { operation: "rebase", dryRun, superseded: tip, conclude } as const;
    const moved = await become(bench, here, { ...edits.result, anchor: onto }, move);
    const { replayed, dropped } = commits;
    return { ...facts, ...moved, replayed, dropped, kind: moved.kind === "moved" ? "rebased" : moved.kind };
  });
}

async function adopt(bench: Workbench, base: Oid, dryRun: boolean | undefined): Promise<RebaseResult> {
  const { held } = bench;
  const head = await readSettledHead(bench, "rebase");
  const proof = await proveAnchor(bench, base, head);
  if (proof.kind === "unknown") throw unknownAncestry(wordUnknown("HEAD", base, proof.reason));
  if (proof.kind === "no") {
    throw new CoppiceError("refused", `HEAD does not contain ${short(base)}, so that cannot be its anchor.`, {
      hint: `Name the commit that the work starts from; \`git merge-base HEAD ${short(base)}\` shows where the two meet.`,
    });
  }
  const { anchor, allocation = randomUUID(), handover } = held.ledger.state;
  const facts = { ...NOTHING_REPLAYED, anchor: base, previousAnchor: anchor ?? null };
  if (base === anchor) return { kind: "unchanged", ...facts };
  const line: Line = { allocation, handover: handover && { ...handover, warning: undefined } };
  return withPresent(held, dryRun, async (present) => {
    const target = { git: present.snapshot.git, anchor: base };
    const noFiles = { wanted: new Map(), steps: [], blocked: [], left: [] };
    const request = { ...noFiles, operation: "rebase", scope: "all", target, dryRun } as const;
    return { ...facts, ...(await apply(held, present, { ...request, conclude: () => ({ line }) }, "adopted")) };
  });
}

/** A name means what it means in the workspace. A clone may know it only through the project. */
async function findBase(
  context: ProjectContext,
  { held, checkout }: Workbench,
  revision: string | undefined,
): Promise<Oid> {
  const project = projectCheckout(context);
  const own = revision === undefined ? undefined : await resolveCommit(checkout.git, revision);
  if (own !== undefined) return own;
  const usual = revision === undefined ? (await readHead(project, project.git)).commit : undefined;
  const base = usual ?? (await resolveBase(project.git, revision ?? "HEAD"));
  await copyCommit(held, base, project, checkout);
  return base;
}
