import { renameSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError } from "../../core/errors.js";
import { type BytePath, named } from "../../core/paths.js";
import { writeSynced } from "../../files/durable.js";
import type { Oid } from "../../git/objects.js";
import { type Paused, writePaused } from "../../git/paused.js";
import { reinstate } from "../../store/transfer.js";
import { type Capture, capture, type GitState } from "../capture.js";
import { type Checkout, endsOf, type LockedWorkspace } from "../locked-workspace.js";
import { type Notice, type UndoRecord, type WorkspaceState, withNotice } from "../state.js";
import { postRestored } from "../turns/inbox.js";
import { type HeadPlan, isUntouched, moveHead, type Stranded } from "./head-plan.js";
import { stagedIndexOf, withIndexLock } from "./index-lock.js";
import type { Line } from "./line.js";
import type { Blocked, Step } from "./steps.js";
import { FileWriter } from "./write-files.js";
import { buildIndex } from "./write-index.js";

/** A whole change to a workspace, written down before its first change. */
export interface Journal {
  readonly token: string;
  readonly steps: readonly Step[];
  readonly git?: { readonly from: GitState; readonly to: GitState; readonly head?: HeadPlan };
  /** The anchor afterwards. */
  readonly anchor?: Oid;
  readonly line?: Line;
  /** Present if the change takes ignore rules away. */
  readonly exposed?: readonly BytePath[];
  readonly notice?: Notice;
  readonly undo: UndoRecord;
}

export interface Outcome {
  readonly blocked: readonly Blocked[];
  /** False if HEAD or the index had changed since the plan, and so was left alone. */
  readonly isGitRestored: boolean;
}

/** Carries out a journal that has just been committed. If it cannot begin, nothing changes. */
export async function carryOut(held: LockedWorkspace, journal: Journal, present: Capture): Promise<Outcome> {
  const finish = await begin(held, journal, present, "give-up").catch(async (error) => {
    const plan = journal.git?.head;
    if (!plan || (await isUntouched(held.checkout as Checkout, plan)))
      await held.ledger.commit({ ...held.ledger.state, journal: undefined });
    throw error;
  });
  const outcome = await finish();
  await held.ledger.commit(closed(held.ledger.state, journal, outcome));
  return outcome;
}

/** Finishes what a process that died has left half done, and leaves a notice. */
export function recover(held: LockedWorkspace, journal: Journal): Promise<void> {
  return withIndexLock(held, async () => {
    new FileWriter(held, journal.steps, journal.token).removeTemporaries();
    const finish = await begin(held, journal, await capture(held, { full: true }), "go-on");
    const outcome = await finish();
    const { operation, previous } = journal.undo;
    const exceptions =
      outcome.blocked.length > 0 || !outcome.isGitRestored ? ", except for what had changed again since" : "";
    await held.ledger.commit(
      withNotice(closed(held.ledger.state, journal, outcome), {
        kind: "recovered",
        message: `An interrupted ${operation} has now been finished${exceptions}. Checkpoint ${previous} holds the state before it; \`coppice undo\` goes back there.`,
        paths: outcome.blocked.map(({ path }) => named(path)),
      }),
    );
  });
}

/** Does all that may well fail, and moves HEAD last. What it returns is mere renames. */
async function begin(
  held: LockedWorkspace,
  journal: Journal,
  present: Capture,
  ifHeadHasMoved: "give-up" | "go-on",
): Promise<() => Promise<Outcome>> {
  const writer = new FileWriter(held, journal.steps, journal.token);
  try {
    await writer.stage();
    const finishGit = await beginGit(held, journal, present);
    if (finishGit === undefined && ifHeadHasMoved === "give-up") {
      throw new CoppiceError("busy", `HEAD moved during the ${journal.undo.operation}, so nothing was changed.`, {
        hint: "Run the command again.",
      });
    }
    held.pace.ignoreCancellation();
    return async () => ({ blocked: await writer.finish(), isGitRestored: (await finishGit?.()) ?? false });
  } catch (error) {
    writer.abandon();
    throw error;
  }
}

/**
 * Prepares the index and moves HEAD. What it returns puts the index and a paused operation in place.
 * It returns nothing if HEAD is no longer where the plan found it.
 */
async function beginGit(
  held: LockedWorkspace,
  { git: plan, anchor, undo }: Journal,
  present: Capture,
): Promise<(() => Promise<boolean>) | undefined> {
  const { checkout, objects } = held;
  const now = present.snapshot.git;
  if (plan === undefined || checkout === undefined || now === undefined) return async () => true;
  const { from, to } = plan;
  const newIndex =
    now.index === from.index && now.index !== to.index
      ? await buildIndex(objects, present.repository.currentIndex(), now.index, to.index)
      : undefined;
  const paused = to.paused && (await objects.readJson<Paused>(to.paused.oid));

  const commits = [to.head.commit, anchor, ...(paused?.commits ?? [])].filter((oid) => oid !== undefined);
  await reinstate(endsOf(held, checkout), { commits, others: newIndex?.blobs ?? [] }, present.commits);
  if (newIndex) await writeSynced(stagedIndexOf(checkout), newIndex.bytes);
  if (plan.head && !(await moveHead(checkout, plan.head, undo.operation))) return undefined;

  return async () => {
    if (newIndex) renameSync(stagedIndexOf(checkout), join(checkout.gitDir, "index"));
    const hasIndex = newIndex !== undefined || now.index === to.index;
    if (hasIndex && from.paused?.oid !== to.paused?.oid) await writePaused(checkout, checkout.git, paused);
    return hasIndex;
  };
}

function closed(state: WorkspaceState, journal: Journal, { isGitRestored, blocked }: Outcome): WorkspaceState {
  const { undo, anchor, line, notice, git, exposed = state.exposed } = journal;
  const ended = postRestored({ ...state, journal: undefined, undo, exposed }, undo.operation, journal.steps, blocked);
  if (!isGitRestored) return ended;
  const { allocation, handover } = line ?? state;
  const notices = notice ? [notice] : (git?.head?.stranded ?? []).map((stranded) => noticeOf(undo, stranded));
  return notices.reduce(withNotice, { ...ended, anchor, allocation, handover });
}

function noticeOf({ operation }: UndoRecord, { ref, commits }: Stranded): Notice {
  const left = commits === 1 ? "The commit it left is" : `The ${commits} commits it left are`;
  return { kind: "stranded", message: `HEAD was moved by \`coppice ${operation}\`. ${left} on ${ref}.` };
}
