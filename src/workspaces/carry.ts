import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { posix } from "node:path";
import { ifExists } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import {
  ancestorsOf,
  type BytePath,
  childOf,
  isWithin,
  nameOf,
  onDisk,
  parentOf,
  toBytePath,
  toText,
} from "../core/paths.js";
import { look } from "../files/read.js";
import { type CopyOptions, copyTree } from "../files/tree.js";
import type { GitLocation } from "../git/location.js";
import { type Belongings, findBelongings, NODE_MODULES } from "./belongings.js";
import type { ProjectContext } from "./context.js";
import { discardFolder } from "./trash.js";

/** "stale" means that they were installed for another lockfile than the workspace has. */
export type DependencyState = "none" | "copied" | "stale";

/** What was copied into a folder. Handed to the next copy into it, it spares what is still the same. */
export interface Copies {
  /** The folder that the copies' absolute paths name. */
  readonly boundTo: string;
  readonly folders: readonly CopiedFolder[];
}

interface CopiedFolder {
  readonly path: BytePath;
  /** Equal for equal installs. */
  readonly key: string;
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
/** Where npm, pnpm and Yarn note what they have installed. */
const INSTALL_RECORDS = [".package-lock.json", ".pnpm/lock.yaml", ".yarn-state.yml", ".yarn-integrity"];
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
  const keys = new Map(dependencies.map((path) => [path, describeInstall(from, path)]));
  const folders: CopiedFolder[] = [];
  for (const folder of earlier?.folders ?? []) {
    if (!isInRealFolder(to, folder.path)) continue;
    if (keys.get(folder.path) === folder.key && existsSync(onDisk(to, folder.path))) {
      rebind(to, folder.pathBound, toBytePath(earlier?.boundTo as string), toBytePath(finalPath));
      folders.push(folder);
    } else await discardFolder(context, toText(`${to}/${folder.path}`));
  }
  for (const [path, key] of keys) {
    if (!isInRealFolder(to, path) || look(onDisk(to, path))) continue;
    const pathBound: BytePath[] = [];
    const options: CopyOptions = {
      from,
      to,
      pace,
      retarget: retargeter(from),
      includes(child, stats) {
        if (stats.isFile() && stats.size <= LARGEST_PATH_BOUND && PATH_BOUND.test(child)) pathBound.push(child);
        return !(stats.isDirectory() && TOOL_CACHE.test(child));
      },
    };
    // Through a copy of a link to shared dependencies, a write would reach all who share them.
    await copyTree(path, options, statSync(onDisk(from, path)));
    folders.push({ path, key, pathBound: rebind(to, pathBound, from, toBytePath(finalPath)) });
  }
  return { state: judge(from, to, folders), copies: { boundTo: finalPath, folders } };
}

/** Copies the private files that the destination lacks, and names them. */
export async function copyPrivateFiles(
  { source, destination, pace }: CarryRequest,
  { privateFiles }: Belongings,
): Promise<BytePath[]> {
  const [from, to] = [toBytePath(source.workTree), toBytePath(destination)];
  const copied = [];
  for (const path of privateFiles) {
    const isFree = ancestorsOf(path).every((folder) => isFolderOrAbsent(to, folder)) && !look(onDisk(to, path));
    if (!isFree || !look(onDisk(from, path))) continue;
    mkdirSync(onDisk(to, parentOf(path)), { recursive: true });
    await copyTree(path, { from, to, pace, retarget: retargeter(from) });
    copied.push(path);
  }
  return copied;
}

/** A link into the source leads to the same place in the copy. Any other leads where it did. */
function retargeter(from: BytePath): (path: BytePath, target: BytePath) => BytePath {
  return (path, target) => {
    const folder = posix.dirname(`${from}/${path}`);
    const resolved = posix.resolve(folder, target);
    return isWithin(resolved, from) ? posix.relative(folder, resolved) || "." : resolved;
  };
}

/** Rewrites the files that name `before`, and says which did. */
function rebind(root: BytePath, files: readonly BytePath[], before: BytePath, after: BytePath): BytePath[] {
  if (before === after) return [...files];
  const pattern = new RegExp(`${before.replace(/[^\w/]/g, "\\$&")}(?=[/"':\\s]|$)`, "g");
  return files.filter((path) => {
    const text = ifExists(() => readFileSync(onDisk(root, path), "latin1")) ?? "";
    const rebound = text.includes("\0") ? text : text.replace(pattern, () => after);
    if (rebound !== text) writeFileSync(onDisk(root, path), rebound, "latin1");
    return rebound !== text;
  });
}

function describeInstall(root: BytePath, folder: BytePath): string {
  const names = readdirSync(onDisk(root, folder), "latin1").filter((name) => !name.startsWith("."));
  const hash = createHash("sha256").update(names.join("/"));
  for (const record of INSTALL_RECORDS) hash.update(readIfPresent(root, childOf(folder, record)));
  return hash.digest("hex");
}

function judge(from: BytePath, to: BytePath, folders: readonly CopiedFolder[]): DependencyState {
  if (folders.length === 0) return "none";
  const packages = folders.filter(({ path }) => nameOf(path) === NODE_MODULES).map(({ path }) => parentOf(path));
  const lockfiles = packages.flatMap((folder) => LOCKFILES.map((name) => childOf(folder, name)));
  return lockfiles.every((path) => readIfPresent(from, path).equals(readIfPresent(to, path))) ? "copied" : "stale";
}

function readIfPresent(root: BytePath, path: BytePath): Buffer {
  return existsSync(onDisk(root, path)) ? readFileSync(onDisk(root, path)) : Buffer.alloc(0);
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
