import { endsOf } from "../checkpoints/locked-workspace.js";
import type { Applied } from "../checkpoints/restore/apply.js";
import { countCommits, type Stranded } from "../checkpoints/restore/head-plan.js";
import { lineOf } from "../checkpoints/restore/line.js";
import type { Config } from "../core/config.js";
import { CoppiceError } from "../core/errors.js";
import { toBytePath, toText } from "../core/paths.js";
import { type Proof, proveAncestry, type UnknownReason } from "../git/ancestry.js";
import { type Head, readHead, resolveCommit } from "../git/head.js";
import type { Oid } from "../git/objects.js";
import { readPaused } from "../git/paused.js";
import type { Remote } from "../git/remote.js";
import { reinstate } from "../store/transfer.js";
import { withNews } from "./exchanges.js";
import { become } from "./form/become.js";
import { cleanForm } from "./form/form.js";
import { withHere } from "./form/here.js";
import type { Workbench } from "./form/workbench.js";
import { commitOfEdits } from "./stranding.js";

export type Prover = (ancestor: Oid, descendant: Oid) => Promise<Proof>;

export type Realignment = Applied<"moved"> & { readonly unpushed: number; readonly message: string };

const WHY_UNKNOWN: Record<UnknownReason, string> = {
  "missing-object": "the repository lacks a commit",
  "remote-unreachable": "the clone is shallow, and the remote could not be reached for more history",
  "remote-shallow": "the clone is shallow, and the remote has no more history",
  "timed-out": "the clone is shallow, and fetching more history took too long",
};

export const ADOPT_HINT = "`coppice rebase --adopt REF` makes REF the anchor";

/** Proves ancestry, with more history from `remote` and then from the usual remote if that is needed. */
export function proverFor(remote: Remote, { handover }: Config, signal: AbortSignal | undefined): Prover {
  const deepening = { remotes: [remote.name, handover.remote], timeoutMs: handover.deepenSeconds * 1000, signal };
  return (ancestor, descendant) => proveAncestry(remote, ancestor, descendant, deepening);
}

export function prove({ remote, held, signal }: Workbench, ancestor: Oid, descendant: Oid): Promise<Proof> {
  return proverFor(remote, held.config, signal)(ancestor, descendant);
}

/** Whether HEAD still contains the anchor. */
export async function proveAnchor(bench: Workbench, anchor: Oid, { commit }: Head): Promise<Proof> {
  if (commit === undefined) return { kind: "no" };
  // Once HEAD has left the anchor, git may prune it; the store has it.
  if (!bench.objects.isInRepository(anchor))
    await reinstate(endsOf(bench.held, bench.checkout), { commits: [anchor], others: [] }, []);
  return prove(bench, anchor, commit);
}

export function requireAnchor({ held }: Workbench): Oid {
  const { anchor } = held.ledger.state;
  if (anchor !== undefined) return anchor;
  throw new CoppiceError("refused", `Workspace "${held.name}" has no anchor: nothing says where its work begins.`, {
    hint: `${ADOPT_HINT}.`,
  });
}

/** For commands that never realign. */
export async function requireOnAnchor(bench: Workbench, anchor: Oid, head: Head): Promise<Oid> {
  const proof = await proveAnchor(bench, anchor, head);
  if (proof.kind === "yes") return head.commit as Oid;
  if (proof.kind === "unknown") throw unknownAncestry(wordUnknown("HEAD", anchor, proof.reason));
  const { name } = bench.held;
  throw new CoppiceError("refused", `HEAD of "${name}" has left its anchor ${short(anchor)}.`, {
    hint: `After a rebase by hand, ${ADOPT_HINT}. Otherwise \`coppice receive ${name}\` keeps this work on a stranded ref and goes back to the anchor.`,
  });
}

export function wordUnknown(subject: string, anchor: Oid, reason: UnknownReason): string {
  return `It cannot be proved whether ${subject} contains ${short(anchor)}: ${WHY_UNKNOWN[reason]}. Nothing was moved.`;
}

export function unknownAncestry(message: string): CoppiceError {
  return new CoppiceError("unreachable", message, {
    hint: "Try again when a remote with the whole history can be reached, or run `git fetch --unshallow`.",
  });
}

/** Stores the notice, and has the next `submit` refuse with it. */
export function warnOfUnknown({ held: { ledger } }: Workbench, message: string): Promise<void> {
  const notice = { kind: "ancestry-unknown", message } as const;
  const { handover } = ledger.state;
  const warning = handover?.warning?.kind === "realigned" ? handover.warning : notice;
  return ledger.commit(withNews({ ...ledger.state, handover: { ...handover, warning } }, notice));
}

/** HEAD, unless one of these operations is paused. */
export async function readSettledHead({ checkout, held }: Workbench, refuses: "rebase" | "any"): Promise<Head> {
  const operation = (await readPaused(checkout, checkout.git))?.operation;
  const isRefused = refuses === "any" || operation === "rebase" || operation === "am";
  if (operation === undefined || !isRefused) return readHead(checkout, checkout.git);
  throw pausedOperation(held.name, operation);
}

export function pausedOperation(workspace: string, operation: string): CoppiceError {
  return new CoppiceError(
    "refused",
    `${operation === "am" ? "An" : "A"} ${operation} is paused in workspace "${workspace}".`,
    {
      hint: `Finish it with \`git ${operation} --continue\`, or give it up with \`git ${operation} --abort\`.`,
    },
  );
}

/** Takes a workspace whose HEAD has provably left the anchor back to it, and strands all that was there. */
export async function realign(
  bench: Workbench,
  anchor: Oid,
  head: Head,
  dryRun: boolean | undefined,
): Promise<Realignment> {
  const home = await findHome(bench, anchor, head);
  const unpushed = head.commit === undefined ? 0 : await countCommits(bench.git, head.commit, ["--remotes", anchor]);
  const word = ([stranded]: readonly Stranded[]) =>
    `HEAD had left the anchor ${short(anchor)}, so the workspace went back to ${home.commit === anchor ? "it" : "its own branch"}.` +
    (stranded
      ? ` What was there, uncommitted edits included, is on ${stranded.ref} (commits that no remote has: ${unpushed}). Nothing was replayed.`
      : "");
  return withHere(bench, { head, dryRun }, async (here) => {
    const moved = await become(bench, here, await cleanForm(bench.objects, home, anchor), {
      operation: "realign",
      dryRun,
      edits: await commitOfEdits(bench, here.local),
      conclude(stranded) {
        const notice = { kind: "realigned", message: word(stranded) } as const;
        const { allocation, handover } = lineOf(bench.held.ledger.state);
        return { notice, line: { allocation, handover: { ...handover, warning: notice } } };
      },
    });
    return { ...moved, unpushed, message: word(moved.stranded) };
  });
}

/** The workspace's own branch is the one that moves, never another that HEAD has strayed onto. */
async function findHome(bench: Workbench, anchor: Oid, head: Head): Promise<Head> {
  const own = await findOwnBranch(bench, head);
  if (own === undefined)
    return { branch: (await hasHeld(bench, head, anchor)) ? head.branch : undefined, commit: anchor };
  const isSound = own.branch !== head.branch && (await prove(bench, anchor, own.commit as Oid)).kind !== "no";
  return isSound ? own : { branch: own.branch, commit: anchor };
}

/** The branch that has the workspace's name, if there is one. */
export async function findOwnBranch({ git, held }: Workbench, head: Head): Promise<Head | undefined> {
  const ref = `refs/heads/${held.name}`;
  const commit = head.branch === toBytePath(ref) ? head.commit : await resolveCommit(git, ref);
  return commit === undefined ? undefined : { branch: toBytePath(ref), commit };
}

/** Whether HEAD's branch has ever contained the anchor, as far as its reflog tells. An unborn one has nothing to lose. */
async function hasHeld({ git }: Workbench, { branch, commit }: Head, anchor: Oid): Promise<boolean> {
  if (branch === undefined || commit === undefined) return true;
  const tips = await git.lines(["rev-list", "--walk-reflogs", "--max-count=200", toText(branch), "--"]);
  const [base] = tips.length === 0 ? [] : await git.lines(["merge-base", anchor, ...tips], { accept: "any" });
  return base === anchor;
}

export function short(commit: Oid): string {
  return commit.slice(0, 10);
}
