import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, unlinkSync } from "node:fs";
import { posix } from "node:path";
import { ifExists } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { ancestorsOf, type BytePath, childOf, nameOf, onDisk, parentOf, toBytePath, toText } from "../core/paths.js";
import { OWNER_ACCESS } from "../files/entry.js";
import { IGNORE_FILE } from "../files/ignore-rules.js";
import { ifReadable, look } from "../files/read.js";
import { type CopyOptions, copyTree } from "../files/tree.js";
import type { GitLocation } from "../git/location.js";
import { type Belongings, findBelongings, ignoredAmong, NODE_MODULES } from "./belongings.js";
import type { ProjectContext } from "./context.js";
import { rebind, retargeter } from "./relocate.js";
import { discardFolder } from "./trash.js";

/** "stale" means that they were installed for another lockfile than the workspace has, or could not all be read. */
export type DependencyState = "none" | "copied" | "stale";

/** What was copied into a folder. Handed to the next copy into it, it spares what is still the same. */
export interface Copies {
  /** Equal for equal installs. */
  readonly key: string;
  /** The folder that the copies' absolute paths name. */
  readonly boundTo: string;
  readonly folders: readonly CopiedFolder[];
}

interface CopiedFolder {
  readonly path: BytePath;
  readonly isWhole: boolean;
  /** Files that may hold absolute paths. */
  readonly pathBound: readonly BytePath[];
}

export interface CarryRequest {
  readonly source: GitLocation;
  readonly destination: string;
  /** Where the destination will be in the end, if it is yet to be moved. */
  readonly finalPath?: string;
  readonly earlier?: Copies;
  readonly pace: Pace;
}

const LOCKFILES = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"];
/** Where npm, pnpm and Yarn note what they have installed. Bun has only its lockfile. */
const INSTALL_RECORDS = [
  ".package-lock.json",
  ".pnpm/lock.yaml",
  ".yarn-state.yml",
  ".yarn-integrity",
  "../bun.lock",
  "../bun.lockb",
];
/** A scope, and the way to a Python environment's packages. */
const HOLDS_PACKAGES = /\/@[^/]+$|(?<!node_modules)\/lib(\/python[^/]*)?(\/site-packages)?$/i;
/** Tools' own caches, which are keyed by absolute paths. */
const TOOL_CACHE = /(^|\/)node_modules\/\.(cache|vite|vite-temp)$/;
/** The bin shims and state of pnpm, and the scripts and path files of a Python environment. */
const PATH_BOUND =
  /\/\.bin\/[^/]+$|\/\.(modules\.yaml|pnpm-workspace-state[^/]*)$|venv\/(bin\/[^/]+|pyvenv\.cfg)$|\.pth$|\/__editable__[^/]*$/;
const LARGEST_PATH_BOUND = 2 ** 20;

/** Copies the source's dependencies so that nothing in them leads back to the source. */
export async function copyDependencies(
  context: ProjectContext,
  request: CarryRequest,
  belongings?: Belongings,
): Promise<{ state: DependencyState; copies: Copies }> {
  const { source, destination, earlier, pace, finalPath = destination } = request;
  const [from, to] = [toBytePath(source.workTree), toBytePath(destination)];
  const { dependencies } = belongings ?? (await findBelongings(source, destination, context.config, pace));
  const key = describeInstalls(from, dependencies);
  const folders: CopiedFolder[] = [];
  for (const folder of earlier?.folders.filter(({ path }) => isInRealFolder(to, path)) ?? []) {
    if (earlier?.key === key && existsSync(onDisk(to, folder.path))) {
      rebind(to, folder.pathBound, toBytePath(earlier.boundTo), toBytePath(finalPath));
      folders.push(folder);
    } else await discardFolder(context, toText(`${to}/${folder.path}`));
  }
  const absent = dependencies.filter((path) => isInRealFolder(to, path) && !look(onDisk(to, path)));
  // What git does not ignore there would pass for the workspace's own work.
  const ignored = await ignoredAmong({ ...source, workTree: destination }, absent, { areFolders: true });
  const ignoresItself = (path: BytePath) => existsSync(onDisk(from, childOf(path, IGNORE_FILE)));
  for (const path of absent.filter((path) => ignored.includes(path) || ignoresItself(path)))
    folders.push(await copyFolder(path, { from, to, pace }, toBytePath(finalPath)));
  return { state: judge(from, to, folders), copies: { key, boundTo: finalPath, folders } };
}

async function copyFolder(path: BytePath, ends: CopyOptions, boundTo: BytePath): Promise<CopiedFolder> {
  const { from, to } = ends;
  const pathBound: BytePath[] = [];
  let isWhole = true;
  const options: CopyOptions = {
    ...ends,
    retarget: retargeter(from),
    onUnreadable() {
      isWhole = false;
    },
    includes(child, stats) {
      if (stats.isFile() && stats.size <= LARGEST_PATH_BOUND && PATH_BOUND.test(child)) pathBound.push(child);
      return !(stats.isDirectory() && TOOL_CACHE.test(child));
    },
  };
  // Through a copy of a link to shared dependencies, a write would reach all who share them.
  await copyTree(path, options, statSync(onDisk(from, path)));
  return { path, isWhole, pathBound: rebind(to, pathBound, from, boundTo) };
}

/** Copies the private files that the destination lacks. It withholds those that cannot be read, or would not be private there. */
export async function copyPrivateFiles(
  { source, destination, pace }: CarryRequest,
  { envFiles, listed }: Belongings,
): Promise<{ carried: BytePath[]; withheld: BytePath[] }> {
  const [from, to] = [toBytePath(source.workTree), toBytePath(destination)];
  const isFree = (path: BytePath) =>
    ancestorsOf(path).every((folder) => isFolderOrAbsent(to, folder)) && !look(onDisk(to, path));
  const wanted = [...envFiles, ...(await ignoredAmong({ ...source, workTree: destination }, listed))].filter(isFree);
  const options = { from, to, pace, retarget: retargeter(from), onUnreadable: () => {} };
  for (const path of wanted) {
    for (const folder of ancestorsOf(path)
      .reverse()
      .filter((folder) => !existsSync(onDisk(to, folder))))
      mkdirSync(onDisk(to, folder), statSync(onDisk(from, folder)).mode | OWNER_ACCESS);
    await copyTree(path, options);
  }
  // A link to a file that has not come along is replaced by what it led to.
  for (const path of wanted.filter(
    (path) => look(onDisk(to, path)) && !existsSync(onDisk(to, path)) && existsSync(onDisk(from, path)),
  )) {
    unlinkSync(onDisk(to, path));
    await copyTree(path, options, statSync(onDisk(from, path)));
  }
  return { carried: wanted.filter((path) => !isFree(path)), withheld: [...envFiles, ...listed].filter(isFree) };
}

/** One key for all the folders, since a monorepo's packages link into the top one, which alone has the record. */
function describeInstalls(root: BytePath, folders: readonly BytePath[]): string {
  const hash = createHash("sha256");
  const addNames = (folder: BytePath) => {
    const listed = ifReadable(() => ifExists(() => readdirSync(onDisk(root, folder), "latin1"))) ?? [];
    const names = listed.filter((name) => !name.startsWith(".") && name !== "__pycache__");
    hash.update(`${folder}\0${names.join("/")}\0`);
    for (const name of names) if (HOLDS_PACKAGES.test(`${folder}/${name}`)) addNames(`${folder}/${name}`);
  };
  for (const folder of folders.toSorted()) {
    addNames(folder);
    for (const record of INSTALL_RECORDS) hash.update(readIfPresent(root, posix.join(folder, record)));
  }
  return hash.digest("hex");
}

function judge(from: BytePath, to: BytePath, folders: readonly CopiedFolder[]): DependencyState {
  if (folders.length === 0) return "none";
  if (folders.some(({ isWhole }) => !isWhole)) return "stale";
  const packages = folders.filter(({ path }) => nameOf(path) === NODE_MODULES).map(({ path }) => parentOf(path));
  const lockfiles = packages.flatMap((folder) => LOCKFILES.map((name) => childOf(folder, name)));
  return lockfiles.every((path) => readIfPresent(from, path).equals(readIfPresent(to, path))) ? "copied" : "stale";
}

function readIfPresent(root: BytePath, path: BytePath): Buffer {
  return (existsSync(onDisk(root, path)) && ifReadable(() => readFileSync(onDisk(root, path)))) || Buffer.alloc(0);
}

function isInRealFolder(root: BytePath, path: BytePath): boolean {
  return (
    ancestorsOf(path).every((folder) => isFolderOrAbsent(root, folder)) && existsSync(onDisk(root, parentOf(path)))
  );
}

function isFolderOrAbsent(root: BytePath, path: BytePath): boolean {
  const stats = look(onDisk(root, path));
  return stats === undefined || (stats !== "unreadable" && stats.isDirectory());
}
