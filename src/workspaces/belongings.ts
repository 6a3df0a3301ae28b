import { existsSync, statSync } from "node:fs";
import type { Config } from "../core/config.js";
import type { Pace } from "../core/pace.js";
import { type BytePath, childOf, onDisk, toBytePath } from "../core/paths.js";
import { CACHE_TAG, isEnvFile, loadCoverage } from "../files/coverage.js";
import { IgnoreChecker } from "../files/ignore-rules.js";
import { isUnreadable } from "../files/read.js";
import { listNames } from "../files/tree.js";
import { type GitLocation, gitAt } from "../git/location.js";

/** What a checkout needs for work that git does not bring along. */
export interface Belongings {
  readonly privateFiles: readonly BytePath[];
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
    const entries = coverage.isCache(folder) ? undefined : listIfReadable(onDisk(root, folder));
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
  const ignored = await whichAreIgnored(source, listed);
  return { privateFiles: [...envFiles, ...ignored], dependencies };
}

function leadsToFolder(link: string | Buffer): boolean {
  return existsSync(link) && statSync(link).isDirectory();
}

function listIfReadable(folder: string | Buffer): ReturnType<typeof listNames> {
  try {
    return listNames(folder);
  } catch (error) {
    if (isUnreadable(error)) return [];
    throw error;
  }
}

async function whichAreIgnored(source: GitLocation, paths: readonly BytePath[]): Promise<BytePath[]> {
  if (paths.length === 0) return [];
  const checker = new IgnoreChecker(gitAt(source));
  const verdicts = await checker.ignores(paths).finally(() => checker.close());
  return paths.filter((_, at) => verdicts[at]);
}
