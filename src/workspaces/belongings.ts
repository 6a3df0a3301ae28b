import { existsSync, statSync } from "node:fs";
import type { Config } from "../core/config.js";
import type { Pace } from "../core/pace.js";
import { ancestorsOf, type BytePath, childOf, onDisk, toBytePath } from "../core/paths.js";
import { CACHE_TAG, isEnvFile, loadCoverage } from "../files/coverage.js";
import { IgnoreChecker } from "../files/ignore-rules.js";
import { ifReadable, look } from "../files/read.js";
import { listNames } from "../files/tree.js";
import { type GitLocation, gitAt } from "../git/location.js";

/** What a checkout needs for work that git does not bring along. */
export interface Belongings {
  readonly envFiles: readonly BytePath[];
  /** The ignored files that `.worktreeinclude` lists. */
  readonly listed: readonly BytePath[];
  /** Each `node_modules`, and the caches that `.worktreeinclude` lists. */
  readonly dependencies: readonly BytePath[];
}

export const NODE_MODULES = "node_modules";

/** Reads folders only, and no file. It enters another repository only where `destination` has it too. */
export async function findBelongings(
  source: GitLocation,
  destination: string,
  config: Config,
  pace: Pace,
): Promise<Belongings> {
  const [root, other] = [toBytePath(source.workTree), toBytePath(destination)];
  const coverage = await loadCoverage(root, config);
  const [envFiles, listed, dependencies]: [BytePath[], BytePath[], BytePath[]] = [[], [], []];
  const folders = [""];
  for (const folder of folders) {
    const entries = coverage.isCache(folder) ? undefined : (ifReadable(() => listNames(onDisk(root, folder))) ?? []);
    const has = (wanted: string) => folder !== "" && entries?.some(({ name }) => name === wanted);
    if (entries === undefined || has(CACHE_TAG)) {
      if (`/${folder}`.endsWith(`/${NODE_MODULES}`) || coverage.isListed(`${folder}/`)) dependencies.push(folder);
      continue;
    }
    if (has(".git") && !existsSync(onDisk(other, childOf(folder, ".git")))) continue;
    for (const { name, isFolder } of entries) {
      if (name === ".git") continue;
      if (isFolder) folders.push(childOf(folder, name));
      else if (name === NODE_MODULES && leadsToFolder(onDisk(root, childOf(folder, name))))
        dependencies.push(childOf(folder, name));
      else if (isEnvFile(name)) envFiles.push(childOf(folder, name));
      else if (coverage.isListed(childOf(folder, name))) listed.push(childOf(folder, name));
    }
    await pace.step("scanning", entries.length);
  }
  return { envFiles, listed: await ignoredAmong(source, listed), dependencies };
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
