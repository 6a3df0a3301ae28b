import { CoppiceError } from "../core/errors.js";
import type { Output } from "../core/output.js";
import { type BytePath, byPath, type NamedPath, named, toText } from "../core/paths.js";
import { type Content, isContent, type SkipReason } from "../files/entry.js";
import { type Head, shortBranch } from "../git/head.js";
import type { PausedOperation } from "../git/paused.js";
import { lost } from "../store/object-pool.js";
import { type Capture, capture } from "./capture.js";
import { type Change, TreeReader } from "./compare.js";
import { fileChanges } from "./diff.js";
import { readEntryList } from "./entry-list.js";
import type { LockedWorkspace } from "./locked-workspace.js";
import {
  type CheckpointName,
  type CheckpointReason,
  type CheckpointRecord,
  type Draft,
  draftCheckpoint,
  findCheckpoint,
  readCheckpoint,
} from "./records.js";
import type { Operation, WorkspaceState } from "./state.js";
import type { OpenTurn, TurnFacts } from "./turns/facts.js";
import { type MissedTurn, readMissedTurns } from "./turns/missed.js";

/** A null branch means that HEAD is detached; a null commit, that there is none yet. */
export interface HeadInfo {
  readonly branch: string | null;
  readonly commit: string | null;
}

export interface SkippedPath extends NamedPath {
  readonly reason: SkipReason;
}

export interface CheckpointResult {
  readonly kind: "saved" | "unchanged";
  readonly id: number;
  readonly skipped: readonly SkippedPath[];
}

export interface CheckpointInfo {
  readonly id: number;
  /** In ISO 8601 form. */
  readonly time: string;
  readonly reason: CheckpointReason;
  readonly label?: string;
  /** Present on the checkpoint that ends, and names, a turn. */
  readonly turn?: TurnFacts;
  /** Absent in a plain folder. */
  readonly head?: HeadInfo;
  readonly paused?: PausedOperation;
  readonly anchor?: string;
}

export interface FileInfo extends NamedPath {
  readonly type: "file" | "link";
  readonly mode: number;
  readonly private?: true;
}

export interface FoundFile {
  readonly info: FileInfo;
  /** Needs no lock: a slow reader must not hold up checkpoints. */
  write(output: Output): Promise<unknown>;
}

export type RunningTurn = Pick<OpenTurn, "start" | "startedAt" | "label" | "agent" | "conversation">;

export interface Activity {
  readonly runningTurns: readonly RunningTurn[];
  /** What `undo` would reverse. */
  readonly undo?: { readonly operation: Operation; readonly previous: number };
}

export interface Page {
  readonly limit?: number;
  /** Only checkpoints with lower numbers than this. */
  readonly before?: number;
}

export interface History extends Activity {
  readonly kind: "log";
  /** Newest first. */
  readonly checkpoints: readonly CheckpointInfo[];
  /** Turns whose hooks could take no checkpoint. */
  readonly missed: readonly MissedTurn[];
}

const RECORDS_AT_ONCE = 256;

export async function takeCheckpoint(
  held: LockedWorkspace,
  label: string | undefined,
  requestId?: string,
): Promise<CheckpointResult> {
  const present = await capture(held, { full: false });
  const draft = draftCheckpoint(held, present, { reason: "manual", label });
  const savedFor = requestId && `${requestId} ${draft.id}`;
  if (draft.isNew) await held.ledger.commit({ ...draft.state, savedFor }, draft.refs);
  const isRepeat = savedFor !== undefined && savedFor === draft.state.savedFor;
  return describeSaved({ ...draft, isNew: draft.isNew || isRepeat }, present);
}

export function describeSaved({ id, isNew }: Draft, present: Capture): CheckpointResult {
  return { kind: isNew ? "saved" : "unchanged", id, skipped: describeSkipped(present) };
}

export function describeSkipped({ nodes }: Capture): SkippedPath[] {
  return nodes
    .skipped()
    .sort(byPath)
    .map(({ path, reason }) => ({ ...named(path), reason }));
}

export function describeHead({ branch, commit }: Head): HeadInfo {
  return { branch: branch === undefined ? null : shortBranch(branch), commit: commit ?? null };
}

export function describeCheckpoint({
  id,
  time,
  reason,
  label,
  turn,
  snapshot: { git, anchor },
}: CheckpointRecord): CheckpointInfo {
  return { id, time, reason, label, turn, head: git && describeHead(git.head), paused: git?.paused?.operation, anchor };
}

/** What the state alone says is going on. */
export function describeActivity({ turns, undo }: WorkspaceState): Activity {
  return {
    runningTurns: turns.map(({ start, startedAt, label, agent, conversation }) => ({
      start,
      startedAt,
      label,
      agent,
      conversation,
    })),
    undo: undo && { operation: undo.operation, previous: undo.previous },
  };
}

export async function readHistory(
  held: LockedWorkspace,
  { limit = Infinity, before = Infinity }: Page,
): Promise<History> {
  const { state, folder } = held.ledger;
  const checkpoints: CheckpointInfo[] = [];
  for (let next = Math.min(state.lastId, before - 1); next > 0 && checkpoints.length < limit; ) {
    const ids = Array.from({ length: Math.min(next, limit - checkpoints.length, RECORDS_AT_ONCE) }, () => next--);
    const records = await Promise.all(ids.map((id) => findCheckpoint(held, { workspace: held.name, id })));
    checkpoints.push(...records.filter((record) => record !== undefined).map(describeCheckpoint));
    await held.pace.step("reading", ids.length);
  }
  const since = checkpoints.length < limit ? "" : (checkpoints.at(-1)?.time ?? "");
  const missed = before === Infinity ? readMissedTurns(folder).filter(({ time }) => time > since) : [];
  return { kind: "log", checkpoints, missed, ...describeActivity(state) };
}

export async function findFile(held: LockedWorkspace, name: CheckpointName, path: BytePath): Promise<FoundFile> {
  const { objects } = held;
  const { snapshot, displaced } = await readCheckpoint(held, name);
  const entry =
    (await readEntryList(objects, displaced)).get(path) ?? (await new TreeReader(objects, snapshot.files).entry(path));
  if (!isContent(entry)) {
    const what =
      entry === undefined && path !== ""
        ? "is not in"
        : entry?.kind === "skipped"
          ? `was skipped (${entry.reason}) by`
          : "is a folder in";
    throw new CoppiceError("not-found", `"${toText(path)}" ${what} checkpoint ${name.id}.`, {
      hint: "Name one file, by its path from the top of the workspace.",
    });
  }
  return contentOf(held, path, entry);
}

/** One side of a changed file. Like a diff, it shows no private content. */
export function findSide(
  held: LockedWorkspace,
  changes: readonly Change[],
  path: BytePath,
  side: "before" | "after",
): FoundFile {
  const change = fileChanges(changes).find((found) => found.path === path);
  const entry = change?.[side];
  if (!isContent(entry))
    throw new CoppiceError("not-found", `"${toText(path)}" is not on that side of the diff.`, {
      hint: "Name a changed file.",
    });
  if ([change?.before, change?.after].some((end) => isContent(end) && end.private))
    throw new CoppiceError("refused", `"${toText(path)}" is private.`, {
      hint: "A diff names it without its content.",
    });
  return contentOf(held, path, entry);
}

function contentOf({ objects, store }: LockedWorkspace, path: BytePath, entry: Content): FoundFile {
  const content = objects.inMemory(entry.oid)?.content;
  return {
    info: {
      ...named(path),
      type: entry.kind === "link" ? "link" : "file",
      mode: entry.mode,
      ...(entry.private && { private: true }),
    },
    async write(output) {
      if (content) return output(content);
      const reader = store.reader.take();
      return (await reader.stream(entry.oid, output).finally(() => store.reader.giveBack(reader))) ?? lost(entry.oid);
    },
  };
}
