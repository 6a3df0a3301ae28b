import { capture } from "../checkpoints/capture.js";
import { readHistory } from "../checkpoints/history.js";
import { draftCheckpoint, readCheckpoint } from "../checkpoints/records.js";
import { CoppiceError } from "../core/errors.js";
import type { Oid } from "../git/objects.js";
import { snapshotOf } from "./form/become.js";
import { commitsOf } from "./form/form.js";
import type { Here } from "./form/here.js";
import { readPresent } from "./form/read.js";
import type { Workbench } from "./form/workbench.js";
import { canTravel, wrap } from "./outgoing.js";
import { openParcel, type PastCheckpoint } from "./parcel.js";
import { PastReader } from "./past.js";
import type { SendResult } from "./public.js";

const MOST_CHECKPOINTS = 200;

/** A parcel for each of the newest checkpoints, oldest first. */
export async function wrapHistory(
  bench: Workbench,
  here: Here,
): Promise<{ commits: Oid[]; report: SendResult["history"] }> {
  const { held } = bench;
  const { checkpoints } = await readHistory(held, { limit: MOST_CHECKPOINTS });
  const { lastId, inheritedId = 0 } = held.ledger.state;
  const reader = new PastReader(bench, here);
  const [commits, sent, withheld]: [Oid[], number[], number[]] = [[], [], []];
  for (const { id, time, reason, label, turn, head } of checkpoints.toReversed()) {
    // A send's own checkpoint would make each send differ from the one before.
    if (!head?.commit || id <= inheritedId || (reason === "send" && id === lastId)) continue;
    const form = await reader.read((await readCheckpoint(held, { workspace: held.name, id })).snapshot);
    if (form === undefined || !canTravel(form.paused)) {
      withheld.push(id);
      continue;
    }
    commits.push(await wrap(bench, { form, checkpoint: { id, time, reason, label, turn } }));
    sent.push(id);
    await held.pace.step("reading");
  }
  return { commits, report: { sent, withheld } };
}

/** Makes a checkpoint of each parcel that is sound and new to this workspace, and then one of the present. */
export async function importHistory(bench: Workbench, commits: readonly Oid[]): Promise<number[]> {
  if (commits.length === 0) return [];
  const { held, objects, git } = bench;
  const present = await capture(held, { full: false });
  const here = { present, local: await readPresent(bench, present) };
  const localIds = new Map((await readHistory(held, {})).checkpoints.map((known) => [identityOf(known), known.id]));
  const renumbered = new Map<number, number>();
  const imported = [];
  for (const commit of commits.slice(-MOST_CHECKPOINTS)) {
    const { form, checkpoint } = (await openParcel(objects, git, commit).catch(unlessUnfit)) ?? {};
    if (form === undefined || checkpoint === undefined) continue;
    if (form.anchor !== undefined && !objects.isInRepository(form.anchor)) continue;
    const known = localIds.get(identityOf(checkpoint));
    if (known !== undefined) renumbered.set(checkpoint.id, known);
    if (known !== undefined) continue;

    const snapshot = await snapshotOf(bench, here, form).catch(unlessUnfit);
    if (snapshot === undefined) continue;
    const draft = draftCheckpoint(held, { snapshot, commits: commitsOf(form) }, detailsOf(checkpoint, renumbered));
    // Each gets a number of its own, even if it differed from the one before only in a private file.
    await held.ledger.commit({ ...draft.state, lastSnapshot: undefined }, draft.refs);
    renumbered.set(checkpoint.id, draft.id);
    imported.push(draft.id);
  }
  const draft = imported.length > 0 ? draftCheckpoint(held, present, { reason: "receive" }) : undefined;
  if (draft) await held.ledger.commit(draft.state, draft.refs);
  return imported;
}

/** The work has arrived by now, and one checkpoint that cannot be taken in does not undo that. */
function unlessUnfit(error: unknown): undefined {
  if (error instanceof CoppiceError && ["refused", "too-large"].includes(error.code)) return undefined;
  throw error;
}

/** A turn whose start has not come along is an ordinary checkpoint here. */
function detailsOf({ time, reason, label, turn }: PastCheckpoint, renumbered: ReadonlyMap<number, number>) {
  const start = turn && renumbered.get(turn.start);
  if (turn && start !== undefined) return { time, reason, label, turn: { ...turn, start } };
  return { time, label, reason: turn || reason === "turn" ? "manual" : reason } as const;
}

function identityOf({ time, label }: Pick<PastCheckpoint, "time" | "label">): string {
  return `${time} ${label ?? ""}`;
}
