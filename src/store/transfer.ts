import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError } from "../core/errors.js";
import { readLoose } from "../git/loose.js";
import { objectFoldersOf, readShallow } from "../git/object-folder.js";
import { withReader } from "../git/object-reader.js";
import { decodeCommit, type Oid } from "../git/objects.js";
import type { Git } from "../git/run.js";
import { isPartial } from "./adopt.js";
import type { ObjectPool } from "./object-pool.js";
import { copyIntoPack } from "./packs.js";
import type { Store } from "./store.js";

/** The two repositories between which objects are copied. */
export interface Ends {
  readonly store: Store;
  readonly objects: ObjectPool;
  readonly project: { readonly git: Git; readonly commonDir: string };
  readonly temporaryFolder: string;
}

export interface Roots {
  readonly commits: readonly Oid[];
  /** Blobs and trees. */
  readonly others: readonly Oid[];
}

interface NewCommit {
  readonly content: Buffer;
  readonly tree: Oid;
}

const FEW_COMMITS = 100;

/** Copies into the store whatever it lacks of these objects and all that they lead to. */
export async function keepAlive(ends: Ends, roots: Roots): Promise<void> {
  const { store, objects, project, temporaryFolder } = ends;
  const tips = roots.commits.filter((oid) => !objects.has(oid));
  const others = roots.others.filter((oid) => !objects.has(oid));
  if (tips.length + others.length === 0) return;

  const shallow = readShallow(project.commonDir);
  const { commits, known } = await findNewCommits(ends, tips, shallow);
  await store.mirrorBoundaries({ shallow: [...commits.keys()].filter((oid) => shallow.has(oid)), isPartial: false });
  // After a usual `git commit` the store has every blob and tree already, from the files and the index.
  if (
    others.length === 0 &&
    commits.size <= FEW_COMMITS &&
    [...commits.values()].every(({ tree }) => objects.has(tree))
  ) {
    for (const { content } of commits.values()) objects.add("commit", content);
    return;
  }

  const lacking = await listObjects(project.git, [...tips, ...others], known, (oid) => objects.has(oid));
  if (lacking.length === 0) return;
  const isPromisor = isPartial(objectFoldersOf(project.commonDir, store.format));
  await store.mirrorBoundaries({ shallow: [], isPartial: isPromisor });
  // Other workspaces will see the new pack, so what it refers to cannot stay in this one's memory.
  await objects.pack();
  const source = join(project.commonDir, "objects");
  await copyIntoPack({
    git: store.git,
    objects: lacking,
    source,
    destination: store.objects,
    temporaryFolder,
    isPromisor,
  });
}

/** Copies back into the project what it has pruned. It is known to have all that `held` leads to. */
export async function reinstate(ends: Ends, roots: Roots, held: readonly Oid[]): Promise<void> {
  const { store, objects, project, temporaryFolder } = ends;
  const folders = objectFoldersOf(project.commonDir, store.format);
  const [destination] = folders;
  const has = (oid: Oid) => folders.some((folder) => folder.has(oid));
  try {
    // A commit that is there may still have lost its tree or its parents.
    const doubtful = [
      ...roots.commits.filter((oid) => !held.includes(oid)),
      ...roots.others.filter((oid) => !has(oid)),
    ];
    if (doubtful.length === 0 || destination === undefined) return;
    await objects.pack();
    const lacking = await listObjects(store.git, doubtful, held, has);
    if (lacking.length === 0) return;
    const shallow = readShallow(store.path);
    const cutOff = lacking.filter((line) => shallow.has(line));
    if (cutOff.length > 0) appendFileSync(join(project.commonDir, "shallow"), `${cutOff.join("\n")}\n`);
    const isPromisor = isPartial(folders);
    await copyIntoPack({
      git: store.git,
      objects: lacking,
      source: store.objects.path,
      destination,
      temporaryFolder,
      isPromisor,
    });
  } finally {
    for (const folder of folders) folder.close();
  }
}

/** Walks back from `tips` until it meets commits that the store has. */
function findNewCommits({ objects, project }: Ends, tips: readonly Oid[], shallow: ReadonlySet<Oid>) {
  return withReader(project.git, async (reader) => {
    const commits = new Map<Oid, NewCommit>();
    const known = new Set<Oid>();
    const queue = new Set(tips);
    for (const oid of queue) {
      const found = readLoose(project.commonDir, oid) ?? (await reader.read(oid));
      if (found?.type !== "commit") {
        throw new CoppiceError("damaged", `The repository has lost commit ${oid}.`, {
          hint: "Run `git fsck`, and repair what it reports.",
        });
      }
      const { tree, parents } = decodeCommit(found.content);
      commits.set(oid, { content: found.content, tree });
      for (const parent of shallow.has(oid) ? [] : parents) (objects.has(parent) ? known : queue).add(parent);
    }
    return { commits, known: [...known] };
  });
}

/** Lines for `git pack-objects`. What a partial clone has not fetched is passed over. */
async function listObjects(
  git: Git,
  roots: readonly Oid[],
  excluded: readonly Oid[],
  has: (oid: Oid) => boolean,
): Promise<string[]> {
  const input = `${[...roots, ...excluded.map((oid) => `^${oid}`)].join("\n")}\n`;
  const lines = await git.lines(["rev-list", "--objects", "--missing=allow-any", "--ignore-missing", "--stdin"], {
    input,
  });
  return lines.filter((line) => !has(line.split(" ", 1).join()));
}
