import { type Checkout, endsOf, type LockedWorkspace } from "../../checkpoints/locked-workspace.js";
import { CoppiceError } from "../../core/errors.js";
import type { ObjectSource } from "../../files/manifest.js";
import { readLoose } from "../../git/loose.js";
import { type ObjectFolder, objectFoldersOf, readShallow } from "../../git/object-folder.js";
import { ObjectReader, withReader } from "../../git/object-reader.js";
import {
  type Commit,
  decodeCommit,
  decodeTree,
  encodeCommit,
  type GitObject,
  hashObject,
  Mode,
  type ObjectFormat,
  type ObjectSink,
  type ObjectType,
  type Oid,
} from "../../git/objects.js";
import { encodePack } from "../../git/pack.js";
import type { Git } from "../../git/run.js";
import { keepAlive } from "../../store/transfer.js";

type Roots = Record<"commits" | "trees" | "blobs", readonly Oid[]>;

/** What each open workspace used last time. The next hand-over reads mostly the same trees. */
const lastUsed = new WeakMap<object, ReadonlyMap<Oid, Buffer>>();
const MOST_REMEMBERED = 4 * 2 ** 20;
const FEW_COMMITS = 100;

/**
 * Reads objects from the store or the repository, whichever has them. New ones stay in memory
 * until `publish` gives them to the repository or `keep` to the store.
 */
export class FormObjects implements ObjectSource, ObjectSink {
  readonly format: ObjectFormat;
  readonly emptyTree: Oid;
  private readonly made = new Map<Oid, GitObject>();
  private readonly readings = new Map<Oid, Promise<Buffer>>();
  private readonly folders: ObjectFolder[];
  private readonly reader: ObjectReader;

  constructor(
    private readonly held: LockedWorkspace,
    private readonly checkout: Checkout,
  ) {
    this.format = held.objects.format;
    this.folders = objectFoldersOf(checkout.commonDir, this.format);
    this.reader = new ObjectReader(checkout.git.online());
    this.emptyTree = this.add("tree", Buffer.alloc(0));
  }

  add(type: ObjectType, content: Buffer): Oid {
    const oid = hashObject(this.format, type, content);
    this.made.set(oid, { type, content: Buffer.from(content) });
    return oid;
  }

  /** A commit in Coppice's own name. */
  addCommit(commit: Commit, time = new Date()): Oid {
    return this.add("commit", encodeCommit({ ...commit, parents: [...new Set(commit.parents)] }, time));
  }

  read(oid: Oid): Promise<Buffer> {
    const reading = this.readings.get(oid) ?? this.load(oid);
    this.readings.set(oid, reading);
    return reading;
  }

  async commit(oid: Oid): Promise<Commit> {
    return decodeCommit(await this.read(oid));
  }

  async treeOf(commit: Oid | undefined): Promise<Oid> {
    return commit === undefined ? this.emptyTree : (await this.commit(commit)).tree;
  }

  isInRepository(oid: Oid): boolean {
    for (const folder of this.folders) folder.refresh();
    return this.folders.some((folder) => folder.has(oid));
  }

  /** Writes into the repository what it lacks of these new commits, and of these trees and blobs. */
  async publish({ commits = [], trees = [], blobs = [] }: Partial<Roots>): Promise<void> {
    for (const folder of this.folders) folder.refresh();
    const has = (oid: Oid) => this.folders.some((folder) => folder.has(oid));
    const isNew = (oid: Oid) => this.made.has(oid) && !has(oid);
    const newCommits = new Set(commits.filter(isNew));
    const roots = [...trees];
    for (const oid of newCommits) {
      const { tree, parents } = await this.commit(oid);
      roots.push(tree);
      for (const parent of parents.filter(isNew)) newCommits.add(parent);
    }
    const lacking = await this.findLacking(roots, has);
    // A blob that is nowhere is one that a partial clone has not fetched.
    const isHere = (oid: Oid) => this.made.has(oid) || this.held.objects.has(oid);
    const outgoing = new Map<Oid, GitObject>();
    const add = async (type: ObjectType, oids: Iterable<Oid>) => {
      for (const oid of oids) outgoing.set(oid, { type, content: await this.read(oid) });
    };
    await add("blob", [...lacking.blobs, ...blobs.filter((oid) => !has(oid))].filter(isHere));
    await add("tree", lacking.trees);
    await add("commit", newCommits);
    if (outgoing.size === 0) return;
    const { pack } = await encodePack(this.format, outgoing, 0, this.held.pace);
    await this.checkout.git.run(["unpack-objects", "-q"], { input: pack });
  }

  /** Copies into the store what it lacks of these. The blobs, and all commits but new ones, must be in the repository. */
  async keep({ commits, trees }: Omit<Roots, "blobs">): Promise<void> {
    const { objects, pace } = this.held;
    const ends = endsOf(this.held, this.checkout);
    const recent = this.findRecent(commits);
    // With its tree in place, a commit is copied without a listing of all that it holds.
    const roots = [...trees, ...(await Promise.all([...(recent?.keys() ?? commits)].map((oid) => this.treeOf(oid))))];
    const lacking = await this.findLacking(roots, (oid) => objects.has(oid));
    for (const oid of lacking.blobs) {
      this.keepAtOnce(oid);
      await (objects.relieve() ?? pace.step("reading"));
    }
    await keepAlive(ends, { commits: [], others: [...lacking.blobs] });
    for (const oid of lacking.trees) objects.add("tree", await this.read(oid));
    if (recent) for (const content of recent.values()) objects.add("commit", content);
    else await this.publish({ commits }).then(() => keepAlive(ends, { commits, others: [] }));
  }

  /** Whether the store has the blob, once it has been given one that can be read without git. */
  keepAtOnce(blob: Oid): boolean {
    const { objects } = this.held;
    const content = objects.has(blob) ? undefined : this.atHand(blob);
    if (content) objects.add("blob", content);
    return objects.has(blob);
  }

  async close(): Promise<void> {
    let room = MOST_REMEMBERED;
    const remembered = new Map<Oid, Buffer>();
    for (const oid of new Set([...this.made.keys(), ...this.readings.keys()])) {
      const content = await this.read(oid).catch(() => undefined);
      room -= content?.length ?? 0;
      if (content && room >= 0) remembered.set(oid, content);
    }
    lastUsed.set(this.held.ledger, remembered);
    for (const folder of this.folders) folder.close();
    await this.reader.close();
  }

  /** All commits behind `tips` that the store lacks, if they are few and can be read without git. */
  private findRecent(tips: readonly Oid[]): Map<Oid, Buffer> | undefined {
    const shallow = readShallow(this.checkout.commonDir);
    const recent = new Map<Oid, Buffer>();
    const reached = new Set(tips);
    for (const oid of reached) {
      if (this.held.objects.has(oid)) continue;
      const content = this.atHand(oid);
      if (content === undefined || shallow.has(oid) || recent.size === FEW_COMMITS) return undefined;
      recent.set(oid, content);
      for (const parent of decodeCommit(content).parents) reached.add(parent);
    }
    return recent;
  }

  /** Trees come leaves first. */
  private async findLacking(roots: readonly Oid[], has: (oid: Oid) => boolean) {
    const [trees, blobs] = [new Set<Oid>(), new Set<Oid>()];
    const visit = async (tree: Oid): Promise<void> => {
      if (trees.has(tree) || has(tree)) return;
      for (const { mode, oid } of decodeTree(this.format, await this.read(tree))) {
        if (mode === Mode.tree) await visit(oid);
        else if (mode !== Mode.submodule && !has(oid)) blobs.add(oid);
      }
      trees.add(tree);
    };
    for (const root of roots) await visit(root);
    return { trees, blobs };
  }

  /** What can be read without starting git. */
  private atHand(oid: Oid): Buffer | undefined {
    const { ledger, objects } = this.held;
    const known = (this.made.get(oid) ?? objects.inMemory(oid))?.content ?? lastUsed.get(ledger)?.get(oid);
    return known ?? readLoose(this.checkout.commonDir, oid)?.content;
  }

  private async load(oid: Oid): Promise<Buffer> {
    const { objects } = this.held;
    const known = this.atHand(oid);
    if (known) return known;
    return objects.has(oid) ? objects.read(oid) : readFrom(this.reader, oid);
  }
}

/** A repository's objects, for those who have no workspace yet. */
export function withObjectsOf<T>(
  git: Git,
  format: ObjectFormat,
  work: (objects: ObjectSource) => Promise<T>,
): Promise<T> {
  return withReader(git, (reader) => work({ format, read: (oid) => readFrom(reader, oid) }));
}

async function readFrom(reader: ObjectReader, oid: Oid): Promise<Buffer> {
  const object = await reader.read(oid);
  if (object) return object.content;
  throw new CoppiceError("damaged", `The repository lacks object ${oid}.`, {
    hint: "Run `git fsck`, and repair what it reports.",
  });
}
