import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { capture, type GitState } from "../checkpoints/capture.js";
import { compare, TreeReader } from "../checkpoints/compare.js";
import type { Checkout, LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { ifExists } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { ancestorsOf, type BytePath, isText, nameOf, onDisk, toBytePath, toText } from "../core/paths.js";
import { isContent } from "../files/entry.js";
import { listFolder, type ObjectSource, type StoredFolder } from "../files/manifest.js";
import type { NodeReader } from "../files/nodes.js";
import { ifReadable, look, STREAM_ABOVE } from "../files/read.js";
import { layerName } from "../git/index-trees.js";
import { type GitLocation, gitAt, objectFormatOf } from "../git/location.js";
import type { ObjectReader } from "../git/object-reader.js";
import { decodeCommit, hashObject, type Oid } from "../git/objects.js";
import type { Store } from "../store/store.js";

/** How the working files differ from HEAD, as git would count it, untracked files included. */
export interface Edits {
  readonly paths: readonly BytePath[];
  readonly additions: number;
  readonly deletions: number;
}

/** What is known of a workspace's edits. */
export interface Tally {
  readonly counts: readonly (readonly [path: BytePath, ...Lines])[];
  /** They count as changed files even where the disk equals HEAD. */
  readonly staged: readonly BytePath[];
  /** The capture that it speaks of: its files, and all else that the counts depend on. */
  readonly of?: { readonly tree: Oid; readonly basis: string };
}

/** A tally that lacks these paths, which may differ from HEAD. */
export interface Survey extends Tally {
  readonly tracked: readonly BytePath[];
  readonly added: readonly BytePath[];
}

type Lines = readonly [additions: number, deletions: number];

const MOST_PATHSPECS = 200;

/** Reads HEAD's trees once for all the workspaces of one list, through one git. */
export class SharedTrees {
  private readonly known = new Map<Oid, Promise<Buffer | undefined>>();
  private borrowed: { readonly store: Store; readonly reader: ObjectReader } | undefined;

  sourceFor({ store, objects }: LockedWorkspace): ObjectSource {
    return {
      format: objects.format,
      read: async (oid) => objects.inMemory(oid)?.content ?? (await this.find(store, oid)) ?? objects.read(oid),
    };
  }

  async close(): Promise<void> {
    await this.borrowed?.store.reader.giveBack(this.borrowed.reader);
  }

  private find(store: Store, oid: Oid): Promise<Buffer | undefined> {
    this.borrowed ??= { store, reader: store.reader.take() };
    // Where it fails, the workspace's own reader says why.
    const found =
      this.known.get(oid) ??
      this.borrowed.reader.read(oid).then(
        (object) => object?.content,
        () => undefined,
      );
    this.known.set(oid, found);
    return found;
  }
}

/** Looks only at what has changed since `earlier`, where it can. */
export async function surveyEdits(held: LockedWorkspace, trees: SharedTrees, earlier?: Tally): Promise<Survey> {
  const { snapshot, nodes } = await capture(held, { full: false });
  const { files } = snapshot;
  const { index, head } = snapshot.git as GitState;
  const of = { tree: files.tree, basis: [index, head.commit, files.manifest].join() };
  const known = earlier?.of?.basis === of.basis ? earlier : undefined;
  if (known?.of?.tree === of.tree) return { ...known, tracked: [], added: [] };

  const source = trees.sourceFor(held);
  const layers = (await listFolder(source, { tree: index })).folders;
  // In a sparse checkout every absent file would be a suspect.
  if (head.commit === undefined || [...layers.keys()].some((name) => name !== layerName(0)))
    return { ...(await askGit(held.checkout as Checkout)), of };
  const base = { tree: decodeCommit(await source.read(head.commit)).tree };
  const changedSince = async (from: StoredFolder) =>
    (await compare(source, from, { tree: of.tree })).map(({ path }) => path);
  const recent = known?.of && held.objects.has(known.of.tree) ? await changedSince(known.of) : undefined;
  if (known && recent?.every((path) => nameOf(path) !== ".gitattributes")) {
    const { stale, ...suspects } = await sortOut(recent, new TreeReader(source, base), nodes);
    return { ...suspects, of, staged: known.staged, counts: known.counts.filter(([path]) => !stale.has(path)) };
  }
  const { tracked, added } = await sortOut(await changedSince(base), new TreeReader(source, base), nodes);
  const staged = (await compare(source, base, layers.get(layerName(0)))).filter(({ after }) => isContent(after));
  return { tracked, added, of, staged: staged.map(({ path }) => path), counts: [] };
}

/** For a workspace that has no stat cache, which would cost more to make than git takes. */
export async function askGit(location: GitLocation): Promise<Survey> {
  const lines = await gitAt(location).fields(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]);
  const pathsWith = (status: RegExp) => lines.filter((line) => status.test(line)).map((line) => line.slice(3));
  return { tracked: pathsWith(/^[^?]/), added: pathsWith(/^\?/), staged: pathsWith(/^[^ ?]/), counts: [] };
}

export async function countLines(
  location: GitLocation,
  commit: Oid | undefined,
  survey: Survey,
  pace: Pace,
): Promise<Tally> {
  const { tracked, added, staged, of } = survey;
  const answers = await countTracked(location, commit, tracked);
  const root = toBytePath(location.workTree);
  const counts = [...survey.counts];
  for (const [path, lines] of answers) counts.push([path, ...lines]);
  for (const path of added.filter((path) => !answers.has(path))) {
    counts.push([path, ...countNew(onDisk(root, path))]);
    await pace.step("reading");
  }
  return { counts, staged, of };
}

export function sumUp({ counts, staged }: Tally): Edits {
  const total = (column: 1 | 2) => counts.reduce((sum, count) => sum + count[column], 0);
  return {
    paths: [...new Set([...counts.map(([path]) => path), ...staged])],
    additions: total(1),
    deletions: total(2),
  };
}

/** A submodule or nested repository counts as one path, whatever has changed in it. */
async function sortOut(changed: readonly BytePath[], head: TreeReader, nodes: NodeReader) {
  const isRepository = (path: BytePath) => nodes.folder(path)?.repository !== undefined;
  const paths = [...new Set(changed.map((path) => ancestorsOf(path).findLast(isRepository) ?? path))];
  const committed = await Promise.all(paths.map((path) => head.entry(path)));
  const [tracked, added]: [BytePath[], BytePath[]] = [[], []];
  for (const [at, path] of paths.entries()) {
    if (isContent(committed[at])) tracked.push(path);
    else if (isRepository(path)) added.push(`${path}/`);
    else if (isContent(nodes.entry(path)) && !nodes.file(path)?.ignored) added.push(path);
  }
  return { tracked, added, stale: new Set(paths.flatMap((path) => [path, `${path}/`])) };
}

async function countTracked(location: GitLocation, commit: Oid | undefined, paths: readonly BytePath[]) {
  const from = commit ?? hashObject(objectFormatOf(location), "tree", Buffer.alloc(0));
  const isLarge = (path: BytePath) => {
    const stats = look(onDisk(toBytePath(location.workTree), path));
    return typeof stats === "object" && stats.size > STREAM_ABOVE;
  };
  const small = new Set(paths.filter((path) => !isLarge(path)));
  const large = new Set(paths.filter((path) => !small.has(path)));
  const [counted, named] = await Promise.all([
    diffAgainst(location, from, small, "--numstat"),
    diffAgainst(location, from, large, "--name-only"),
  ]);
  // Among git's other answers are binary files that were only touched.
  const counts = new Map<BytePath, Lines>(named.filter((path) => large.has(path)).map((path) => [path, [0, 0]]));
  for (const line of counted) {
    const [, additions, deletions, path = ""] = /^(\S+)\t(\S+)\t(.*)$/s.exec(line) ?? [];
    if (small.has(path)) counts.set(path, [Number(additions) || 0, Number(deletions) || 0]);
  }
  return counts;
}

/** It may answer for more than these paths. */
async function diffAgainst(location: GitLocation, from: Oid, wanted: ReadonlySet<BytePath>, format: string) {
  const paths = [...wanted];
  if (paths.length === 0) return [];
  // In a sparse checkout, git 2.39 takes seconds over any pathspec.
  const isSparse = existsSync(join(location.gitDir, "info", "sparse-checkout"));
  const only = !isSparse && paths.length <= MOST_PATHSPECS && paths.every(isText) ? paths.map(toText) : [];
  const config = { "core.preloadIndex": String(only.length === 0) };
  const git = gitAt(location).with({ env: { GIT_LITERAL_PATHSPECS: "1" }, config });
  return git.fields(["diff-index", format, "-z", "--no-renames", from, "--", ...only]);
}

/** None for what is binary, large, unreadable or no file. */
function countNew(path: string | Buffer): Lines {
  const stats = look(path);
  const isSmallFile = typeof stats === "object" && stats.isFile() && stats.size <= STREAM_ABOVE;
  const text = (isSmallFile && ifReadable(() => ifExists(() => readFileSync(path, "latin1")))) || "";
  return [text.includes("\0") ? 0 : (text.match(/\n|[^\n]$/g)?.length ?? 0), 0];
}
