import { readFileSync } from "node:fs";
import type { Capture, GitState } from "../checkpoints/capture.js";
import { compare } from "../checkpoints/compare.js";
import type { LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { ifExists } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { ancestorsOf, type BytePath, isText, nameOf, onDisk, toBytePath, toText } from "../core/paths.js";
import { isContent } from "../files/entry.js";
import { listFolder, type ObjectSource } from "../files/manifest.js";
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

/** A path that may differ from HEAD. */
interface Suspect {
  readonly path: BytePath;
  readonly isTracked: boolean;
  /** Equal for equal content. Without one, it is counted each time. */
  readonly version?: string;
}

export interface Survey {
  /** Equal for an equal HEAD, index and attributes, which counts depend on. */
  readonly basis?: string;
  readonly suspects: readonly Suspect[];
  /** They count as changed files even where the disk equals HEAD. */
  readonly staged: readonly BytePath[];
}

type Lines = readonly [additions: number, deletions: number];

/** A survey with its answers, which spare the next count all files that are still the same. */
export interface Tally extends Survey {
  /** Those without lines turned out not to differ. */
  readonly suspects: readonly (Suspect & { readonly lines?: Lines })[];
}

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

/** From the stat cache. Undefined where git does it better. */
export async function surveyCapture(source: ObjectSource, { snapshot, nodes }: Capture): Promise<Survey | undefined> {
  const {
    index,
    head: { commit },
  } = snapshot.git as GitState;
  const layers = (await listFolder(source, { tree: index })).folders;
  // In a sparse checkout every absent file would be a suspect.
  if ([...layers.keys()].some((name) => name !== layerName(0))) return undefined;
  const head = commit === undefined ? undefined : { tree: decodeCommit(await source.read(commit)).tree };
  const suspects: Suspect[] = [];
  for (const { path, before, after } of await compare(source, head, { tree: snapshot.files.tree })) {
    if (ancestorsOf(path).some((folder) => nodes.folder(folder)?.repository)) continue;
    const version = isContent(after) ? `${after.mode} ${after.oid}` : after ? undefined : "";
    if (isContent(before)) suspects.push({ path, isTracked: true, version });
    else if (nodes.folder(path)?.repository) suspects.push({ path: `${path}/`, isTracked: false });
    else if (isContent(after) && !nodes.file(path)?.ignored) suspects.push({ path, isTracked: false, version });
  }
  const staged = (await compare(source, head, layers.get(layerName(0)))).filter(({ after }) => isContent(after));
  const attributes = suspects.filter(({ path }) => nameOf(path) === ".gitattributes");
  return { basis: JSON.stringify([index, commit, attributes]), suspects, staged: staged.map(({ path }) => path) };
}

/** For a workspace that has no stat cache, which would cost more to make than git takes. */
export async function askGit(location: GitLocation): Promise<Survey> {
  const lines = await gitAt(location).fields(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]);
  return {
    suspects: lines.map((line) => ({ path: line.slice(3), isTracked: !line.startsWith("?") })),
    staged: lines.filter((line) => !/^[ ?]/.test(line)).map((line) => line.slice(3)),
  };
}

export async function countLines(
  location: GitLocation,
  commit: Oid | undefined,
  survey: Survey,
  earlier: Tally | undefined,
  pace: Pace,
): Promise<Tally> {
  const known = new Map((earlier?.basis === survey.basis ? earlier?.suspects : [])?.map((old) => [old.path, old]));
  const isKnown = ({ path, version }: Suspect) => version !== undefined && known.get(path)?.version === version;
  const asked = survey.suspects.filter((suspect) => suspect.isTracked && !isKnown(suspect)).map(({ path }) => path);
  const answers = await countTracked(location, commit, asked);
  const root = toBytePath(location.workTree);
  const suspects = [];
  for (const suspect of survey.suspects) {
    const { path, isTracked } = suspect;
    if (isKnown(suspect)) suspects.push({ ...suspect, lines: known.get(path)?.lines });
    else suspects.push({ ...suspect, lines: isTracked ? answers.get(path) : countNew(onDisk(root, path)) });
    await pace.step("reading");
  }
  return { ...survey, suspects };
}

export function sumUp({ suspects, staged }: Tally): Edits {
  const changed = suspects.filter(({ lines }) => lines);
  const total = (column: 0 | 1) => changed.reduce((sum, { lines }) => sum + (lines?.[column] ?? 0), 0);
  const paths = [...new Set([...changed.map(({ path }) => path), ...staged])];
  return { paths, additions: total(0), deletions: total(1) };
}

async function countTracked(location: GitLocation, commit: Oid | undefined, paths: readonly BytePath[]) {
  const counts = new Map<BytePath, Lines>();
  if (paths.length === 0) return counts;
  const only = paths.length <= MOST_PATHSPECS && paths.every(isText) ? paths.map(toText) : [];
  const from = commit ?? hashObject(objectFormatOf(location), "tree", Buffer.alloc(0));
  const config = { "core.bigFileThreshold": String(STREAM_ABOVE), "core.preloadIndex": String(only.length === 0) };
  const git = gitAt(location).with({ env: { GIT_LITERAL_PATHSPECS: "1" }, config });
  for (const line of await git.fields(["diff-index", "--numstat", "-z", "--no-renames", from, "--", ...only])) {
    const [, additions, deletions, path = ""] = /^(\S+)\t(\S+)\t(.*)$/s.exec(line) ?? [];
    counts.set(path, [Number(additions) || 0, Number(deletions) || 0]);
  }
  return counts;
}

/** None for what is binary, large, unreadable or no file. */
function countNew(path: string | Buffer): Lines {
  const stats = look(path);
  const isSmallFile = typeof stats === "object" && stats.isFile() && stats.size <= STREAM_ABOVE;
  const text = (isSmallFile && ifReadable(() => ifExists(() => readFileSync(path, "latin1")))) || "";
  return [text.includes("\0") ? 0 : (text.match(/\n|[^\n]$/g)?.length ?? 0), 0];
}
