import { existsSync, statSync } from "node:fs";
import type { Config } from "../core/config.js";
import type { Pace } from "../core/pace.js";
import { ancestorsOf, type BytePath, childOf, nameOf, onDisk, toBytePath } from "../core/paths.js";
import { CACHE_TAG, type Coverage, isEnvFile, loadCoverage } from "../files/coverage.js";
import { isDependable } from "../files/file-system.js";
import { IgnoreChecker } from "../files/ignore-rules.js";
import { ifReadable, look } from "../files/read.js";
import { stampOf } from "../files/stamp.js";
import { listNames } from "../files/tree.js";
import { type GitLocation, gitAt } from "../git/location.js";

/** What a checkout needs for work that git does not bring along. */
export interface Belongings {
  readonly envFiles: readonly BytePath[];
  /** The ignored files that `.worktreeinclude` lists. */
  readonly listed: readonly BytePath[];
  /** Each `node_modules`, and the caches that `.worktreeinclude` lists. */
  readonly dependencies: readonly BytePath[];
  /** Handed to a later search of the same checkout, it spares listing the folders that have not changed. */
  readonly survey: Survey;
}

export interface Survey {
  readonly key: string;
  /** Each folder's stamp, and those of its names that matter. A folder's name ends in a slash. */
  readonly folders: readonly (readonly [BytePath, string, readonly BytePath[]])[];
}

export const NODE_MODULES = "node_modules";

/** Reads folders only, and no file. It enters another repository only where `destination` has it too. */
export async function findBelongings(
  source: GitLocation,
  destination: string,
  config: Config,
  pace: Pace,
  earlier?: Survey,
): Promise<Belongings> {
  const [root, other] = [toBytePath(source.workTree), toBytePath(destination)];
  const coverage = await loadCoverage(root, config);
  const [envFiles, listed, dependencies]: [BytePath[], BytePath[], BytePath[]] = [[], [], []];
  const key = `${root}\0${coverage.key}`;
  const known = new Map(
    (earlier?.key === key && isDependable(source.workTree) ? earlier.folders : []).map((row) => [row[0], row]),
  );
  const survey = { key, folders: [] as Survey["folders"][number][] };
  const folders = [""];
  for (const folder of folders) {
    const row = coverage.isCache(folder) ? undefined : listWhatMatters(root, folder, coverage, known.get(folder));
    const has = (...names: string[]) => folder !== "" && row?.[2].some((name) => names.includes(name));
    if (row) survey.folders.push(row);
    if (row === undefined || has(CACHE_TAG)) {
      if (nameOf(folder) === NODE_MODULES || coverage.isListed(`${folder}/`)) dependencies.push(folder);
      continue;
    }
    if (has(".git", ".git/") && !existsSync(onDisk(other, childOf(folder, ".git")))) continue;
    for (const name of row[2].filter((name) => ![".git", ".git/", CACHE_TAG].includes(name))) {
      const path = childOf(folder, name);
      if (name.endsWith("/")) folders.push(path.slice(0, -1));
      else if (name !== NODE_MODULES) (isEnvFile(name) ? envFiles : listed).push(path);
      else if (leadsToFolder(onDisk(root, path))) dependencies.push(path);
    }
    const pause = pace.step("scanning");
    if (pause) await pause;
  }
  return { envFiles, listed: await ignoredAmong(source, listed), dependencies, survey };
}

function listWhatMatters(
  root: BytePath,
  folder: BytePath,
  coverage: Coverage,
  known: Survey["folders"][number] | undefined,
) {
  const stats = look(onDisk(root, folder));
  const stamp = typeof stats === "object" && !stampOf(stats).young ? `${stats.ino} ${stats.ctimeMs}` : "";
  if (stamp !== "" && stamp === known?.[1]) return known;
  const matters = (name: BytePath) =>
    [".git", CACHE_TAG, NODE_MODULES].includes(name) || isEnvFile(name) || coverage.isListed(childOf(folder, name));
  const entries = (ifReadable(() => listNames(onDisk(root, folder))) ?? []).filter(
    ({ name, isFolder }) => isFolder || matters(name),
  );
  return [folder, stamp, entries.map(({ name, isFolder }) => (isFolder ? `${name}/` : name))] as const;
}

/** Those of `paths` that git ignores in a checkout. They need not exist there. */
export async function ignoredAmong(
  location: GitLocation,
  paths: readonly BytePath[],
  { areFolders = false } = {},
): Promise<BytePath[]> {
  // Git refuses to judge a path beyond a link.
  const root = toBytePath(location.workTree);
  const asked = paths.filter(
    (path) => ![...(areFolders ? [path] : []), ...ancestorsOf(path)].some((part) => isLink(onDisk(root, part))),
  );
  if (asked.length === 0) return [];
  const checker = new IgnoreChecker(gitAt(location));
  // Rules that end in a slash match a folder that is not there only through a path inside it.
  const verdicts = await checker
    .ignores(asked.map((path) => (areFolders ? `${path}/any` : path)))
    .finally(() => checker.close());
  return asked.filter((_, at) => verdicts[at]);
}

function isLink(path: string | Buffer): boolean {
  const stats = look(path);
  return typeof stats === "object" && stats.isSymbolicLink();
}

function leadsToFolder(link: string | Buffer): boolean {
  return existsSync(link) && statSync(link).isDirectory();
}
