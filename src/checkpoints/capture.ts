import type { StoredFolder } from "../files/manifest.js";
import { NodeReader } from "../files/nodes.js";
import type { Repository } from "../files/repository.js";
import { type Head, readHead } from "../git/head.js";
import type { TreeListener } from "../git/index-trees.js";
import { Mode, type Oid } from "../git/objects.js";
import { type Paused, readPaused } from "../git/paused.js";
import { keepAlive } from "../store/transfer.js";
import { type Checkout, endsOf, type LockedWorkspace } from "./locked-workspace.js";

/** A workspace's whole state, as ids of stored objects. Equal states give equal snapshots. */
export interface Snapshot {
  readonly files: StoredFolder;
  /** Undefined for a plain folder. */
  readonly git?: GitState;
  readonly anchor?: Oid;
}

export interface GitState {
  readonly head: Head;
  readonly index: Oid;
  readonly paused?: Pick<Paused, "operation" | "rebasing"> & { readonly oid: Oid };
}

export interface Capture {
  readonly snapshot: Snapshot;
  /** The stat cache, which holds the snapshot's files until the next scan. */
  readonly nodes: NodeReader;
  readonly repository: Repository;
  /** The commits that the snapshot names. */
  readonly commits: readonly Oid[];
}

/** Reads the present state. Its objects become durable with the next commit to the ledger. */
export async function capture(held: LockedWorkspace, { full }: { full: boolean }): Promise<Capture> {
  const { checkout, objects, scanner, pace } = held;
  const indexTrees: Buffer[] = [];
  const indexed = new Set<Oid>();
  const built = new Set<Oid>();
  const onIndexTree: TreeListener = (oid, content, entries) => {
    if (checkout === undefined || objects.has(oid)) return;
    indexTrees.push(content);
    built.add(oid);
    for (const entry of entries) if (entry.mode !== Mode.submodule && !built.has(entry.oid)) indexed.add(entry.oid);
  };

  const { anchor, listedFiles = [] } = held.ledger.state;
  const top = await scanner.scan({ sink: objects, pace, full, onIndexTree, listedFiles });
  const files = { tree: top.summary.tree as Oid, manifest: top.summary.manifest };
  const scanned = { nodes: new NodeReader(top), repository: top.repository as Repository };
  if (checkout === undefined) return { snapshot: { files }, ...scanned, commits: [] };
  try {
    // By now most staged blobs are in the store, as working files.
    await keepAlive(endsOf(held, checkout), { commits: [], others: [...indexed] });
    for (const tree of indexTrees) objects.add("tree", tree);
  } catch (error) {
    // The scanner believes these trees to be stored.
    scanner.forget();
    throw error;
  }
  const { git, commits } = await captureGitState(held, checkout, scanned.repository.facts.indexTree as Oid, anchor);
  return { snapshot: { files, git, anchor }, ...scanned, commits };
}

async function captureGitState(held: LockedWorkspace, checkout: Checkout, index: Oid, anchor: Oid | undefined) {
  const [head, paused] = await Promise.all([readHead(checkout, checkout.git), readPaused(checkout, checkout.git)]);
  const commits = [...new Set([head.commit, anchor, ...(paused?.commits ?? [])])].filter((oid) => oid !== undefined);
  await keepAlive(endsOf(held, checkout), { commits, others: [] });
  const git: GitState = {
    head,
    index,
    paused: paused && { operation: paused.operation, rebasing: paused.rebasing, oid: held.objects.addJson(paused) },
  };
  return { git, commits };
}

export function sameSnapshot(a: Snapshot | undefined, b: Snapshot): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}
