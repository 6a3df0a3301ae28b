import { type Capture, type GitState, type Snapshot, sameSnapshot } from "../../checkpoints/capture.js";
import { isRepository, TreeReader } from "../../checkpoints/compare.js";
import { exposureOf } from "../../checkpoints/restore/exposed.js";
import { ancestorsOf, type BytePath, nameOf } from "../../core/paths.js";
import { isEnvFile, loadCoverage } from "../../files/coverage.js";
import { isContent } from "../../files/entry.js";
import { Mode, type Oid } from "../../git/objects.js";
import type { Paused } from "../../git/paused.js";
import type { LeftBehindReason } from "../public.js";
import { findConversions, findDrivers } from "./conversions.js";
import { joinPaths, type Leaves } from "./filters.js";
import { attributeFilesAbove, type Form } from "./form.js";
import { isSafePath } from "./safety.js";
import { type LocalEntries, type SplitIndex, splitIndex } from "./stored-index.js";
import {
  diffTrees,
  editTree,
  findInTree,
  isFile,
  type Leaf,
  type LeafChange,
  leafOf,
  type TreeEdits,
} from "./trees.js";
import type { Workbench } from "./workbench.js";

/** The form of a state of this workspace, with what the form leaves out. */
export interface LocalForm extends Form, LocalEntries {
  /** The files in the form that the index does not know. */
  readonly untracked: readonly BytePath[];
  readonly left: ReadonlyMap<BytePath, LeftBehindReason>;
}

/** A state before any filter has run. */
export interface Survey extends SplitIndex {
  /** Where the bytes on disk differ from the staged tree. */
  readonly changes: readonly LeafChange[];
  readonly left: Map<BytePath, LeftBehindReason>;
}

const FEW_FILES = 256;
const SMALL_FILE = 256 * 1024;

/** What each bench read last. The filters need not run again on the same files. */
const lastRead = new WeakMap<Workbench, { snapshot: Snapshot; form: LocalForm }>();

/** The present state in Git's form. With `namesOnly`, the repository gains no object. */
export async function readPresent(bench: Workbench, present: Capture, { namesOnly = false } = {}): Promise<LocalForm> {
  const { snapshot } = present;
  const known = lastRead.get(bench);
  if (known && sameSnapshot(known.snapshot, snapshot)) return known.form;
  const survey = await surveyPresent(bench, present);
  const files = survey.changes.filter(({ after }) => isFile(after));
  const indexed = await findIndexed(bench, survey.staged, pathsOf(files));
  const paths = await findConvertible(bench, present, files, indexed);
  const form = await finishForm(bench, snapshot, survey, await bench.filters.clean({ paths, indexed, namesOnly }));
  if (!namesOnly) lastRead.set(bench, { snapshot, form });
  return form;
}

/** The files that git must put into its form. Small ones that no rule can touch are in it already. */
async function findConvertible(bench: Workbench, { nodes }: Capture, files: readonly LeafChange[], indexed: Leaves) {
  const paths = pathsOf(files);
  if (files.length === 0 || files.length > FEW_FILES || (await findConversions(bench, paths, indexed)).mayRewrite)
    return paths;
  const isInForm = async ({ path, before, after }: LeafChange) =>
    // Whether a change of mode counts is a setting of git's.
    after?.mode === (before?.mode ?? Mode.file) &&
    (nodes.file(path)?.size ?? Infinity) <= SMALL_FILE &&
    !(await bench.objects.read(after.oid)).includes("\r");
  const verdicts = await Promise.all(files.map(isInForm));
  return paths.filter((_, at) => !verdicts[at]);
}

export async function surveyPresent(bench: Workbench, present: Capture): Promise<Survey> {
  const survey = await surveySnapshot(bench, present.snapshot);
  return { ...survey, changes: survey.changes.filter(({ path, before }) => !isAsStaged(present, path, before)) };
}

/** An earlier state in Git's form. What today's attributes filter is filtered, even if it was not then. */
export async function readPast(
  bench: Workbench,
  snapshot: Snapshot,
  survey: Survey,
  today: Snapshot,
): Promise<LocalForm> {
  const { filters, objects } = bench;
  const changes = survey.changes.filter(({ after }) => isFile(after));
  const filteredToday = await findDrivers(bench, pathsOf(changes));
  const cleaned: TreeEdits = new Map();
  for (const isFiltered of [true, false]) {
    const group = changes.filter(({ path }) => filteredToday.has(path) === isFiltered);
    const paths = pathsOf(group);
    const stored = new Map<BytePath, Oid>();
    for (const path of attributeFilesAbove(paths)) {
      const leaf = await findInTree(objects, (isFiltered ? today : snapshot).files.tree, path);
      if (isFile(leaf)) stored.set(path, leaf.oid);
    }
    for (const { path, after } of group) stored.set(path, (after as Leaf).oid);
    const results = await filters.clean({ paths, indexed: await findIndexed(bench, survey.staged, paths), stored });
    for (const { path, after } of group)
      cleaned.set(path, { mode: (after as Leaf).mode, oid: results.get(path)?.oid as Oid });
  }
  return finishForm(bench, snapshot, survey, cleaned);
}

export async function surveySnapshot(bench: Workbench, snapshot: Snapshot): Promise<Survey> {
  const { objects } = bench;
  const { head, index } = snapshot.git as GitState;
  const disk = new TreeReader(objects, snapshot.files);
  const headTree = await objects.treeOf(head.commit);
  const isOnDisk = async (path: BytePath) => (await disk.entry(path)) !== undefined;
  const isPrivate = await privacyOf(bench, headTree);
  const split = await splitIndex(objects, { index, headTree }, { isOnDisk, isPrivate });
  const isExposed = exposureOf(bench.held);
  const marked = new Set(pathsOf(split.marks));
  const left = new Map<BytePath, LeftBehindReason>(split.withheld.map(({ path }) => [path, "private"]));

  const isOwnFolder = async (path: BytePath, before: Leaf | undefined) => {
    if (before?.mode === Mode.submodule) return false;
    if (!isRepository(await disk.entry(path))) return true;
    left.set(path, "repository");
    return false;
  };
  const isSkipped = async (path: BytePath) =>
    (await Promise.all([path, ...ancestorsOf(path)].map((at) => disk.entry(at)))).some((at) => at?.kind === "skipped");
  const changes = [];
  for (const change of await diffTrees(objects, split.staged, snapshot.files.tree, isOwnFolder)) {
    const { path, before, after } = change;
    const entry = after && (await disk.entry(path));
    // After `git rm --cached .env`, HEAD still has the name, but the file is the user's own.
    const isKeptBack = !before && !marked.has(path) && (isEnvFile(nameOf(path)) || isExposed(path));
    if (isContent(entry) && (entry.private || isKeptBack || left.has(path))) left.set(path, "private");
    else if (after && !isSafePath(path, after.mode)) left.set(path, "forbidden-name");
    else if (after || !(split.absent.has(path) || (await isSkipped(path)))) changes.push(change);
  }
  return { ...split, changes, left };
}

/** Tells which staged files are private. To git, staging a file ends its being ignored; here it does not. */
async function privacyOf({ objects, held, git }: Workbench, headTree: Oid) {
  const { isListed } = await loadCoverage(held.root, held.config);
  const isIgnored = async (path: BytePath) => {
    const asked = { input: joinPaths([`./${path}`]), accept: "any" } as const;
    return (await git.run(["check-ignore", "--no-index", "-z", "--stdin"], asked)).exitCode !== 1;
  };
  return async (path: BytePath) => {
    const isEnv = isEnvFile(nameOf(path));
    if (!(isEnv || isListed(path)) || leafOf(await findInTree(objects, headTree, path))) return false;
    return isEnv || isIgnored(path);
  };
}

async function finishForm(
  { objects }: Workbench,
  { git, anchor }: Snapshot,
  { changes, ...survey }: Survey,
  cleaned: TreeEdits,
): Promise<LocalForm> {
  const { head, paused } = git as GitState;
  const edits: TreeEdits = new Map(
    changes.map(({ path, after }) => [path, cleaned.has(path) ? cleaned.get(path) : after]),
  );
  const marked = new Set(pathsOf(survey.marks));
  return {
    ...survey,
    head,
    anchor,
    files: await editTree(objects, survey.staged, edits),
    paused: paused && (JSON.parse(`${await objects.read(paused.oid)}`) as Paused),
    untracked: pathsOf(changes.filter(({ path, before }) => !before && !marked.has(path))),
  };
}

export async function findIndexed({ objects }: Workbench, staged: Oid, paths: readonly BytePath[]): Promise<Leaves> {
  const indexed = new Map<BytePath, Leaf>();
  for (const path of [...attributeFilesAbove(paths), ...paths]) {
    const leaf = leafOf(await findInTree(objects, staged, path));
    if (leaf) indexed.set(path, leaf);
  }
  return indexed;
}

function pathsOf(items: readonly { path: BytePath }[]): BytePath[] {
  return items.map(({ path }) => path);
}

/** Filters and line endings make a file differ from its blob. The index knows if it has not changed since git saw it. */
function isAsStaged({ nodes, repository }: Capture, path: BytePath, staged: Leaf | undefined): boolean {
  const file = staged && nodes.file(path);
  if (file?.kind !== "file") return false;
  const index = repository.currentIndex();
  if (file.ctimeMs >= index.writtenAt || index.oidIfUnmodified(path, file) !== staged?.oid) return false;
  // An edit can keep the size and put the old modification time back, but not the change time.
  const entry = index.rawAt(index.seek(path));
  return Math.abs(entry.readUInt32BE(0) * 1000 + entry.readUInt32BE(4) / 1e6 - file.ctimeMs) < 0.001;
}
