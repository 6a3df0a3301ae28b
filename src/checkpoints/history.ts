import { CoppiceError } from "../core/errors.js";
import type { Output } from "../core/output.js";
import { type BytePath, byPath, type NamedPath, named, toText } from "../core/paths.js";
import { isContent, type SkipReason } from "../files/entry.js";
import { type Head, shortBranch } from "../git/head.js";
import type { PausedOperation } from "../git/paused.js";
import { type Capture, capture } from "./capture.js";
import { TreeReader } from "./compare.js";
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
  type TurnFacts,
} from "./records.js";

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
}

const RECORDS_AT_ONCE = 256;

export async function takeCheckpoint(held: LockedWorkspace, label: string | undefined): Promise<CheckpointResult> {
  const present = await capture(held, { full: false });
  const draft = draftCheckpoint(held, present, { reason: "manual", label });
  if (draft.isNew) await held.ledger.commit(draft.state, draft.refs);
  return describeSaved(draft, present);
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

/** Newest first. */
export async function listCheckpoints(held: LockedWorkspace, limit: number): Promise<CheckpointInfo[]> {
  const checkpoints: CheckpointInfo[] = [];
  for (let next = held.ledger.state.lastId; next > 0 && checkpoints.length < limit; ) {
    const ids = Array.from({ length: Math.min(next, limit - checkpoints.length, RECORDS_AT_ONCE) }, () => next--);
    const records = await Promise.all(ids.map((id) => findCheckpoint(held, { workspace: held.name, id })));
    checkpoints.push(...records.filter((record) => record !== undefined).map(describeCheckpoint));
    await held.pace.step("reading", ids.length);
  }
  return checkpoints;
}

/** What it returns writes the content, and needs no lock: a slow reader must not hold up checkpoints. */
export async function findFile(
  held: LockedWorkspace,
  name: CheckpointName,
  path: BytePath,
): Promise<{ info: FileInfo; write(output: Output): Promise<unknown> }> {
  const { objects, store } = held;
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
  const content = objects.inMemory(entry.oid)?.content;
  return {
    info: { ...named(path), type: entry.kind === "link" ? "link" : "file", mode: entry.mode },
    write: async (output) => (content ? output(content) : store.git.run(["cat-file", "blob", entry.oid], { output })),
  };
}
