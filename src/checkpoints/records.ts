import { CoppiceError } from "../core/errors.js";
import { mayHaveRefs } from "../git/head.js";
import { withReader } from "../git/object-reader.js";
import { decodeCommit, encodeCommit, encodeTree, Mode, type Oid, type TreeEntry } from "../git/objects.js";
import type { Store } from "../store/store.js";
import { type Capture, type Snapshot, sameSnapshot } from "./capture.js";
import { type LockedWorkspace, workspaceKey } from "./locked-workspace.js";
import type { Operation, WorkspaceState } from "./state.js";
import type { TurnFacts } from "./turns/facts.js";

export type CheckpointReason =
  | "manual"
  | "turn-start"
  | "turn"
  | `before-${Operation}`
  | "correction"
  | "send"
  | "submit"
  | "receive"
  | "fork"
  | "recover"
  | "before-remove";

/** The body of a checkpoint's commit message. */
export interface CheckpointRecord extends CheckpointDetails {
  readonly id: number;
  readonly time: string;
  readonly snapshot: Snapshot;
}

export interface CheckpointDetails {
  readonly reason: CheckpointReason;
  readonly label?: string;
  /** For one that was taken on another machine. */
  readonly time?: string;
  readonly turn?: TurnFacts;
  /** An entry list of what a restore was about to replace and the snapshot does not cover. */
  readonly displaced?: Oid;
  /** An entry list of what pulls and branch switches alone made of the paths that a turn changed. */
  readonly incoming?: Oid;
  /** An entry list of the paths that a turn has not deleted, but only had git ignore. */
  readonly hidden?: Oid;
}

export interface CheckpointName {
  readonly workspace: string;
  readonly id: number;
}

/** What to commit to the ledger for a checkpoint to exist. */
export interface Draft {
  readonly id: number;
  readonly isNew: boolean;
  readonly state: WorkspaceState;
  readonly refs: Record<string, Oid>;
}

/** Each frame of the log repeats them. */
const MOST_LISTED_FILES = 500;

export function refPrefix(workspace: string): string {
  return `refs/checkpoints/${workspaceKey(workspace)}/`;
}

/** An unchanged state keeps its number, except where the checkpoint says or holds more than the state. */
export function draftCheckpoint(
  held: LockedWorkspace,
  present: Pick<Capture, "snapshot" | "commits"> & Partial<Capture>,
  details: CheckpointDetails,
): Draft {
  const { snapshot, commits, nodes } = present;
  const { state } = held.ledger;
  const needsOwnNumber =
    details.turn !== undefined || details.displaced !== undefined || details.reason === "before-remove";
  if (!needsOwnNumber && sameSnapshot(state.lastSnapshot, snapshot)) {
    return { id: state.lastId, isNew: false, state, refs: {} };
  }
  const id = state.lastId + 1;
  const time = new Date();
  const record: CheckpointRecord = { id, ...details, time: details.time ?? time.toISOString(), snapshot };
  const tree = held.objects.add("tree", encodeTree(partsOf(record)));
  const message = `Checkpoint ${id} of ${held.name}\n\n${JSON.stringify(record)}\n`;
  const commit = held.objects.add("commit", encodeCommit({ tree, parents: commits, message }, time));
  const lastSnapshot = details.displaced === undefined ? snapshot : undefined;
  const listedFiles = nodes?.listed().slice(0, MOST_LISTED_FILES) ?? state.listedFiles;
  return {
    id,
    isNew: true,
    state: { ...state, lastId: id, lastSnapshot, listedFiles },
    refs: { [refPrefix(held.name) + id]: commit },
  };
}

/** The commit's tree reaches every object that the record names. */
function partsOf({ snapshot: { files, git }, displaced, incoming, hidden }: CheckpointRecord): TreeEntry[] {
  const trees = { files: files.tree, manifest: files.manifest, index: git?.index, displaced, incoming, hidden };
  const parts: TreeEntry[] = Object.entries(trees).flatMap(([name, oid]) =>
    oid ? [{ name, mode: Mode.tree, oid }] : [],
  );
  if (git?.paused) parts.push({ name: "paused", mode: Mode.file, oid: git.paused.oid });
  return parts;
}

/** A checkpoint of another workspace must have been published. */
export async function findCheckpoint(
  held: LockedWorkspace,
  { workspace, id }: CheckpointName,
): Promise<CheckpointRecord | undefined> {
  const commit = await held.objects.find(held.ledger.resolve(refPrefix(workspace) + id));
  return commit && decodeRecord(commit);
}

/** Needs neither a lock nor the workspace, which may be gone. */
export async function readPublished(store: Store, name: CheckpointName): Promise<CheckpointRecord> {
  const commit = await withReader(store.git, (reader) => reader.read(refPrefix(name.workspace) + name.id));
  if (commit === undefined) throw noSuchCheckpoint(name);
  return decodeRecord(commit.content);
}

/** `7`, or `auth@7` for one in another workspace than `current`. */
export function parseCheckpointId(given: number | string, current: string): CheckpointName {
  const [, workspace = current, digits] = /^(?:(.+)@)?(\d{1,15})$/.exec(String(given)) ?? [];
  if (digits !== undefined) return { workspace, id: Number(digits) };
  throw new CoppiceError("usage", `"${given}" is not a checkpoint id.`, {
    hint: "Give a number from `coppice log`, such as 7, or auth@7 for another workspace's.",
  });
}

export function decodeRecord(commit: Buffer): CheckpointRecord {
  const { message } = decodeCommit(commit);
  return JSON.parse(message.slice(message.indexOf("\n\n")));
}

export async function readCheckpoint(held: LockedWorkspace, name: CheckpointName): Promise<CheckpointRecord> {
  const record = await findCheckpoint(held, name);
  if (record === undefined) throw noSuchCheckpoint(name);
  return record;
}

export function noSuchCheckpoint({ workspace, id }: { workspace: string; id?: number }): CoppiceError {
  const hint =
    id === undefined
      ? "Take one with `coppice checkpoint`."
      : "`coppice log` lists the checkpoints, which are numbered from 1.";
  return new CoppiceError("not-found", `Workspace "${workspace}" has no checkpoint ${id ?? "yet"}.`, { hint });
}

/** For a workspace whose log is lost: numbers go on from the published ones, and are never reused. */
export async function highestPublishedId(store: Store, workspace: string): Promise<number> {
  const prefix = refPrefix(workspace);
  if (!mayHaveRefs({ commonDir: store.path }, prefix)) return 0;
  const refs = await store.git.lines(["for-each-ref", "--format=%(refname)", prefix]);
  return refs.reduce((highest, ref) => Math.max(highest, Number(ref.slice(prefix.length))), 0);
}
