import { CoppiceError } from "../core/errors.js";
import { named, toText } from "../core/paths.js";
import { surelyContains } from "../git/ancestry.js";
import { type Head, shortBranch } from "../git/head.js";
import type { Oid } from "../git/objects.js";
import type { Remote } from "../git/remote.js";
import type { ProjectContext } from "../workspaces/context.js";
import {
  prove,
  proveAnchor,
  readSettledHead,
  realign,
  requireAnchor,
  requireOnAnchor,
  short,
  unknownAncestry,
  wordUnknown,
} from "./anchor.js";
import { checkCommit, checkMessage, commitEdits, findEdits, saveBeforeCommit, uncommitted } from "./commit-edits.js";
import { withBranchTips, withNews } from "./exchanges.js";
import { atWorkbench, forPushing, together, type Workbench } from "./form/workbench.js";
import { listLeft } from "./outgoing.js";
import type { SubmitOptions, SubmitResult } from "./public.js";
import { openPullRequest } from "./pull-request.js";
import { makeReceipt } from "./receipt.js";
import { strandRemoteTip } from "./stranding.js";

/** Publishes the branch. The lock is free while the user's hooks run, in the commit and in the push. */
export async function submit(context: ProjectContext, name: string, options: SubmitOptions): Promise<SubmitResult> {
  const { message, dryRun, signal } = options;
  checkMessage(message);
  const { edits, ref, tip, remote } = await atWorkbench(context, name, options, async (bench) =>
    inspect(await forPushing(bench), options),
  );
  if (edits.paths.length > 0 && !dryRun) await commitEdits(edits, message as string);

  const { submitted, strandedRef } = await atWorkbench(context, name, options, async (bench) => {
    const { ledger } = bench.held;
    const head = await readSettledHead(bench, "any");
    const anchor = requireAnchor(bench);
    const commit = await requireOnAnchor(bench, anchor, head);
    if (head.branch !== edits.local.head.branch)
      throw new CoppiceError("busy", "HEAD changed branch during the submit.", { hint: "Run the command again." });
    await checkCommit(bench, edits, commit);
    const isLost = tip !== undefined && !(await livesOnIn(bench, tip, commit));
    const strandedRef = isLost ? await strandRemoteTip(bench, ref, tip, dryRun) : undefined;
    // Noted before the push, so that a later submit knows the tip for its own even if this one dies.
    if (!dryRun && ledger.state.handover?.branchTips?.at(-1) !== commit)
      await ledger.commit({ ...ledger.state, handover: withBranchTips(ledger.state.handover, [commit]) });
    return { submitted: { ...(await bench.objects.commit(commit)), base: anchor, head: commit }, strandedRef };
  });

  const withHooks = remote.through(edits.git);
  const pushing = dryRun || tip === submitted.head ? undefined : withHooks.swap(ref, { from: tip, to: submitted.head });
  const [pushed, receipt] = await together(pushing, makeReceipt(edits.git, submitted));
  const branch = shortBranch(edits.local.head.branch as string);
  if (pushed === "overtaken") throw overtaken(remote, branch);
  const left = listLeft(edits.present, edits.local, edits).filter(({ reason }) => reason !== "ignored");
  const facts = { remote: remote.name, branch, receipt, committed: edits.paths.map(named), left, strandedRef };
  if (dryRun) return { kind: "dry-run", ...facts };
  const request = { git: edits.git, folder: context.session(name).path, branch, receipt, signal };
  const pullRequest = options.pr ? await openPullRequest(request) : undefined;
  return { kind: pushed ? "submitted" : "unchanged", ...facts, pullRequest };
}

/** Makes every refusal that can be made before anything is committed. */
async function inspect(bench: Workbench, options: SubmitOptions) {
  const { held, remote } = bench;
  const head = await readSettledHead(bench, "any");
  const anchor = requireAnchor(bench);
  await requireProof(bench, anchor, head, options.dryRun);
  if (head.branch === undefined) {
    throw new CoppiceError("refused", "HEAD is detached, so there is no branch to submit.", {
      hint: "Put it on one with `git switch -C NAME`.",
    });
  }
  const ref = toText(head.branch);
  const [[tip], edits] = await together(remote.tips(ref), findEdits(bench));
  if (tip !== undefined) await claimBranch(bench, { tip, anchor, head }, options);
  if (edits.paths.length > 0 && options.message === undefined) throw uncommitted(held.name, edits);
  if (!options.dryRun) await saveBeforeCommit(bench, edits);
  return { edits, ref, tip, remote };
}

/** Whoever submits may not know that their work has been moved away, so the first submit after that tells them. */
async function requireProof(bench: Workbench, anchor: Oid, head: Head, dryRun: boolean | undefined): Promise<void> {
  const { ledger } = bench.held;
  const proof = await proveAnchor(bench, anchor, head);
  if (proof.kind === "unknown") {
    const message = wordUnknown("HEAD", anchor, proof.reason);
    if (!dryRun) await ledger.commit(withNews(ledger.state, { kind: "ancestry-unknown", message }));
    throw unknownAncestry(message);
  }
  if (proof.kind === "no" && dryRun) await requireOnAnchor(bench, anchor, head);
  if (proof.kind === "no") await realign(bench, anchor, head, false);
  const { warning, ...handover } = ledger.state.handover ?? {};
  if (warning === undefined) return;
  if (!dryRun) await ledger.commit({ ...ledger.state, handover });
  throw new CoppiceError("refused", `Nothing was submitted. ${warning.message}`, {
    hint: "Check that the workspace holds the work that you mean, then submit again.",
  });
}

/** Fetches the remote's tip, and refuses one that is not this line's to replace. */
async function claimBranch(
  bench: Workbench,
  { tip, anchor, head }: { tip: Oid; anchor: Oid; head: Head },
  { replace }: SubmitOptions,
): Promise<void> {
  const { held, remote, objects } = bench;
  const isOwn = tip === head.commit || held.ledger.state.handover?.branchTips?.includes(tip);
  if (!isOwn || !objects.isInRepository(tip)) await remote.fetch(tip);
  if (isOwn || (await surelyContains(remote, head.commit as Oid, tip))) return;
  const branch = shortBranch(head.branch as string);
  const proof = await prove(bench, anchor, tip);
  if (proof.kind === "unknown") throw unknownAncestry(wordUnknown("the remote branch", anchor, proof.reason));
  if (proof.kind === "yes") throw overtaken(remote, branch);
  if (replace) return;
  const message = `Branch "${branch}" on ${remote.name}, at ${short(tip)}, comes from another line of history.`;
  throw new CoppiceError("conflict", message, {
    hint: "--replace keeps that tip on a stranded ref, and then overwrites it.",
  });
}

/** Whether `commit` has each commit of `tip`, or as after a rebase one with the same patch. */
async function livesOnIn({ remote, git }: Workbench, tip: Oid, commit: Oid): Promise<boolean> {
  if (await surelyContains(remote, commit, tip)) return true;
  const lacking = ["rev-list", "--cherry-pick", "--right-only", "--max-count=1", `${commit}...${tip}`, "--"];
  return (await git.lines(lacking)).length === 0;
}

function overtaken(remote: Remote, branch: string): CoppiceError {
  return new CoppiceError("conflict", `Branch "${branch}" on ${remote.name} has commits that this workspace lacks.`, {
    hint: `Take them in with \`git pull --rebase ${remote.name} ${branch}\`, then submit again.`,
  });
}
