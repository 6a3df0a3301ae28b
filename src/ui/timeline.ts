import { setTimeout } from "node:timers/promises";
import type { CheckpointInfo, History, Workspace } from "../index.js";
import type { Diffs } from "./diffs.js";
import type { Activity, Entries, Entry } from "./protocol.js";

const PAGE_SIZE = 20;
const LONGEST_LABEL_BYTES = 120;
const MOST_MISSED = 3;
const COUNT_WITHIN_MS = 2000;

/** The newest checkpoints between two numbers. `more` says that they do not reach down to `after`. */
export async function readEntries(
  workspace: Workspace,
  diffs: Diffs,
  { before, after = 0 }: { before?: number; after?: number },
): Promise<Entries> {
  const limit = Math.min(PAGE_SIZE + 1, (before ?? Infinity) - after);
  const { checkpoints } = await workspace.log({ before, limit });
  const wanted = checkpoints.filter(({ id }) => id > after);
  const tooLate = setTimeout(COUNT_WITHIN_MS, undefined, { ref: false });
  const entries = wanted.slice(0, PAGE_SIZE).map(async (checkpoint, at) => {
    const entry = describe(checkpoint, checkpoints[at + 1]?.id);
    return { ...entry, stat: await Promise.race([count(entry), tooLate]) };
  });
  return { entries: await Promise.all(entries), more: wanted.length > PAGE_SIZE };

  async function count({ id, reason, from }: Entry): Promise<Entry["stat"]> {
    if (from === undefined) return undefined;
    // Whoever opens this diff will be told what is wrong with it.
    const diff = await diffs
      .files({ workspace: workspace.name, ...(reason ? { from, to: id } : { turn: id }) })
      .catch(() => {});
    const sum = (side: "additions" | "deletions") =>
      diff?.files.reduce((lines, file) => lines + (file[side] ?? 0), 0) ?? 0;
    return diff ? [diff.files.length, sum("additions"), sum("deletions")] : undefined;
  }
}

export function describeActivity({ runningTurns, missed, undo }: History): Activity {
  return {
    running: runningTurns.map(({ startedAt, label, agent }) => ({
      at: secondsOf(startedAt),
      label: clip(label),
      agent,
    })),
    missed: missed.slice(0, MOST_MISSED).map(({ time, label, agent, error }) => ({
      at: secondsOf(time),
      label: clip(label),
      agent,
      why: clip(error.message) ?? "",
    })),
    undo: undo?.operation,
  };
}

function describe({ id, time, reason, label, turn }: CheckpointInfo, previous: number | undefined): Entry {
  return {
    id,
    at: secondsOf(time),
    reason: reason === "turn" ? undefined : reason,
    // A turn's start bears the turn's label, though its changes are those from before.
    label: reason === "turn-start" ? undefined : clip(label),
    from: turn?.start ?? previous,
    seconds: turn && secondsOf(time) - secondsOf(turn.startedAt),
    agent: turn?.agent,
    outcome: turn?.outcome === "completed" ? undefined : turn?.outcome,
  };
}

function secondsOf(time: string): number {
  return Math.floor(Date.parse(time) / 1000);
}

function clip(label: string | undefined): string | undefined {
  const { read } = new TextEncoder().encodeInto(label ?? "", new Uint8Array(LONGEST_LABEL_BYTES));
  return label === undefined || read === label.length ? label : `${label.slice(0, read)}…`;
}
