import { listRecorded, withLedger } from "../checkpoints/ledger-access.js";
import { type CheckpointRecord, decodeRecord } from "../checkpoints/records.js";
import type { WorkspaceState } from "../checkpoints/state.js";
import { withReader } from "../git/object-reader.js";
import { decodeCommit, type Oid } from "../git/objects.js";
import type { WaitOptions } from "../store/lock.js";
import type { Store } from "../store/store.js";

export interface Stored {
  readonly workspace: string;
  readonly ref: string;
  readonly commit: Oid;
  readonly tree: Oid;
  readonly record: Pick<CheckpointRecord, "id" | "time" | "reason" | "turn">;
}

const CHECKPOINTS = "refs/checkpoints/";

/** Publishes every workspace's log, and gives its state. The caller keeps objects from being replaced. */
export async function publishAll(store: Store, options: WaitOptions): Promise<Map<string, WorkspaceState>> {
  const states = new Map<string, WorkspaceState>();
  for (const name of listRecorded(store)) {
    await withLedger(store, name, options, async ({ ledger, objects }) => {
      await ledger.publish(objects);
      states.set(name, ledger.state);
    });
  }
  return states;
}

/** It reads no object, so it names damaged checkpoints too. */
export function listRefs(store: Store): Promise<string[]> {
  return store.git.with({ env: { GIT_REF_PARANOIA: "1" } }).lines(["rev-parse", "--symbolic", "--all"]);
}

export function nameOfRef(ref: string): { workspace: string; id: number } {
  const [key = "", id] = ref.slice(CHECKPOINTS.length).split("/");
  return { workspace: decodeURIComponent(key), id: Number(id) };
}

/** The published checkpoints that can be read, each workspace's oldest first. */
export function readAll(store: Store, refs: readonly string[]): Promise<Stored[]> {
  return withReader(store.git, async (reader) => {
    const read = async (ref: string): Promise<Stored[]> => {
      const found = ref.startsWith(CHECKPOINTS) ? await reader.read(ref) : undefined;
      if (found === undefined) return [];
      const { id, time, reason, turn } = decodeRecord(found.content);
      const { tree } = decodeCommit(found.content);
      return [
        { ref, workspace: nameOfRef(ref).workspace, commit: found.oid, tree, record: { id, time, reason, turn } },
      ];
    };
    return (await Promise.all(refs.map(read))).flat().sort((a, b) => a.record.id - b.record.id);
  });
}
