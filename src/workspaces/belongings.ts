import { existsSync, statSync } from "node:fs";
import type { Config } from "../core/config.js";
import type { Pace } from "../core/pace.js";
import { ancestorsOf, type BytePath, childOf, onDisk, toBytePath } from "../core/paths.js";
import { CACHE_TAG, isEnvFile, loadCoverage } from "../files/coverage.js";
import { IGNORE_FILE, IgnoreChecker } from "../files/ignore-rules.js";
import { ifReadable, look } from "../files/read.js";
import { listNames } from "../files/tree.js";
import { type GitLocation, gitAt } from "../git/location.js";

/** What a checkout needs for work that git does not bring along. */
export interface Belongings {
  readonly privateFiles: readonly BytePath[];
  /** Files that are private in the source, and that the destination's rules would not ignore. */
  readonly exposed: readonly BytePath[];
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
  // Git refuses to judge a path beyond a link, and nothing would be copied there.
  const isReachable = (path: BytePath) => [path, ...ancestorsOf(path)].every((part) => !isLink(onDisk(other, part)));
  const asked = [...listed.filter(isReachable), ...dependencies.filter(isReachable).map(within)];
  // What git does not ignore there would be committed or sent like any other file.
  const isIgnoredThere = await ignoredAmong({ ...source, workTree: destination }, asked);
  const exposed = listed.filter((path) => !isIgnoredThere.has(path));
  const ignoresItself = (path: BytePath) => existsSync(onDisk(root, childOf(path, IGNORE_FILE)));
  return {
    privateFiles: [...envFiles, ...listed.filter((path) => isIgnoredThere.has(path))],
    exposed: [...(await ignoredAmong(source, exposed))],
    dependencies: dependencies.filter((path) => isIgnoredThere.has(within(path)) || ignoresItself(path)),
  };
}

/** Rules that end in a slash match a folder that is not there yet only through a path inside it. */
function within(folder: BytePath): BytePath {
  return `${folder}/any`;
}

function isLink(path: string | Buffer): boolean {
  const stats = look(path);
  return typeof stats === "object" && stats.isSymbolicLink();
}

function leadsToFolder(link: string | Buffer): boolean {
  return existsSync(link) && statSync(link).isDirectory();
}

async function ignoredAmong(location: GitLocation, paths: readonly BytePath[]): Promise<Set<BytePath>> {
  if (paths.length === 0) return new Set();
  const checker = new IgnoreChecker(gitAt(location));
  const verdicts = await checker.ignores(paths).finally(() => checker.close());
  return new Set(paths.filter((_, at) => verdicts[at]));
}
