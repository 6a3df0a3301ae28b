import { chmodSync, existsSync, realpathSync, type Stats } from "node:fs";
import type { Capture, Snapshot } from "../checkpoints/capture.js";
import { compare } from "../checkpoints/compare.js";
import type { LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { ifExists } from "../core/errors.js";
import { ancestorsOf, type BytePath, childOf, nameOf, onDisk, parentOf, toBytePath, toText } from "../core/paths.js";
import { CACHE_TAG, isEnvFile, loadCoverage } from "../files/coverage.js";
import { type Entry, isContent } from "../files/entry.js";
import { type FolderNode, foldersOf } from "../files/nodes.js";
import { look } from "../files/read.js";
import { filter, type Matcher, matcher, naming } from "./globs.js";
import { listFiles } from "./list-files.js";
import { TEMPORARY } from "./manifest.js";

/** Something that a worker created or changed. */
export interface Output {
  /** Among the worker's evidence. */
  readonly path: BytePath;
  readonly source: string | Buffer;
  readonly stats: Stats | "unreadable";
  readonly private: boolean;
  readonly temporary: boolean;
}

export interface Baseline {
  /** What the worker was made equal to. */
  readonly start: Snapshot;
  /** From `markStart`. It dates the files that no checkpoint covers. */
  readonly since: number;
  readonly temporaryFolder?: string;
}

/** A folder to search, and what is known of the files in it. */
interface Area {
  readonly root: BytePath;
  readonly prefix: BytePath;
  /** False where a capture has shown that all in it is as it was. */
  mayHoldOutputs(folder: BytePath): boolean;
  /** Only such a folder can be a cache. */
  isIgnored(folder: BytePath): boolean;
  isCache(folder: BytePath): boolean;
  /** Undefined where only the file's time can tell. */
  hasChanged(path: BytePath): boolean | undefined;
  isPrivate(path: BytePath): boolean;
}

/** What Node and the test runners keep at the top of TMPDIR to start faster next time. */
const RUNNER_CACHE =
  /^(node-compile-cache|v8-compile-cache(-\d+)?|jest(_\w+)?|playwright-transform-cache(-\d+)?|tsx-\w+)$/;

export async function findOutputs(held: LockedWorkspace, baseline: Baseline, present: Capture): Promise<Output[]> {
  const coverage = await loadCoverage(held.root, held.config);
  const { nodes, snapshot } = present;
  const differences = await compare(held.objects, baseline.start.files, snapshot.files);
  const changes = new Map(differences.map((change) => [change.path, change]));
  const isPrivate = (entry: Entry | undefined) => isContent(entry) && entry.private === true;
  const uncovered = foldersOf(nodes.top, ({ ignored }) => !ignored).flatMap(([path, node]) =>
    isCovered(node) ? [] : { path },
  );
  const telling = [...differences, ...nodes.ignored(), ...nodes.skipped(), ...uncovered];
  const onTheWay = new Set(telling.flatMap(({ path }) => ancestorsOf(path)));
  const areas: Area[] = [
    {
      root: realRoot(onDisk(held.root, "")),
      prefix: "",
      mayHoldOutputs: (folder) => onTheWay.has(folder) || !isCovered(nodes.folder(folder)),
      isIgnored: (folder) => nodes.folder(folder)?.ignored !== false,
      isCache: coverage.isCache,
      hasChanged: (path) => (isContent(nodes.entry(path)) ? changes.has(path) : undefined),
      // A test may have committed a private file, or rewritten the rules that made it one.
      isPrivate: (path) =>
        isPrivate(changes.get(path)?.before) ||
        (isContent(nodes.entry(path)) ? isPrivate(nodes.entry(path)) : coverage.isListed(path)),
    },
  ];
  const { temporaryFolder } = baseline;
  const temporaryRoot = temporaryFolder && ifExists(() => realRoot(temporaryFolder));
  if (temporaryRoot) {
    areas.push({
      root: temporaryRoot,
      prefix: TEMPORARY,
      mayHoldOutputs: () => true,
      isIgnored: () => true,
      isCache: (folder) => RUNNER_CACHE.test(folder) || coverage.isCache(folder),
      hasChanged: () => undefined,
      isPrivate: () => false,
    });
  }
  return (await Promise.all(areas.map((area) => search(area, held, baseline.since)))).flat();
}

function isCovered(folder: FolderNode | undefined): boolean {
  return folder !== undefined && !folder.ignored && !folder.sealed && !folder.unwatched;
}

/** The folder's own name is left as it is, so that one that has been swapped for a link is never read. */
function realRoot(folder: string | Buffer): BytePath {
  const path = toBytePath(folder);
  return `${toBytePath(realpathSync.native(onDisk(`${parentOf(path)}/`, ""), "buffer")).replace(/\/$/, "")}/${nameOf(path)}`;
}

async function search(area: Area, { config }: LockedWorkspace, since: number): Promise<Output[]> {
  const { root, prefix } = area;
  const wanted = new Map<BytePath, Matcher>([["", filter(config.evidence)]]);
  const enter = (folder: BytePath) => {
    if (nameOf(folder) === ".git" || !area.mayHoldOutputs(folder)) return false;
    if (area.isIgnored(folder)) allowReading(onDisk(root, folder));
    const isCache =
      area.isIgnored(folder) && (area.isCache(folder) || existsSync(onDisk(root, childOf(folder, CACHE_TAG))));
    const globs = isCache ? naming(config.evidence.include, toText(nameOf(folder))) : undefined;
    wanted.set(folder, globs ? matcher(globs) : (wanted.get(parentOf(folder)) as Matcher));
    return globs?.length !== 0;
  };
  const outputs: Output[] = [];
  for await (const { path: inside, type } of listFiles(root, enter)) {
    const hasChanged = type === "unreadable" || area.hasChanged(inside);
    if (hasChanged === false || nameOf(inside) === ".git") continue;
    const path = childOf(prefix, inside);
    if (!wanted.get(parentOf(inside))?.(toText(path))) continue;
    const source = onDisk(root, inside);
    const stats = type === "unreadable" && look(source) ? type : look(source);
    if (stats === undefined || (!hasChanged && stats !== "unreadable" && stats.ctimeMs < since)) continue;
    allowReading(source, stats);
    const isPrivate = isEnvFile(nameOf(inside)) || area.isPrivate(inside);
    outputs.push({ path, source, stats, private: isPrivate, temporary: prefix === TEMPORARY });
  }
  return outputs;
}

/** Tests of permissions leave files that not even their owner may read. Another user's fail when they are read. */
function allowReading(path: string | Buffer, stats = look(path)): void {
  if (typeof stats !== "object") return;
  const needed = stats.isDirectory() ? 0o500 : stats.isFile() ? 0o400 : 0;
  if ((stats.mode & needed) !== needed && stats.uid === process.geteuid?.()) chmodSync(path, stats.mode | needed);
}
