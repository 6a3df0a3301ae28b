import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { ifExists } from "../core/errors.js";
import type { ObjectFormat } from "./objects.js";
import { Git } from "./run.js";

export interface GitLocation {
  /** The folder with the working files; for a bare repository, the folder that was asked about. */
  readonly workTree: string;
  /** Holds this checkout's HEAD and index. */
  readonly gitDir: string;
  /** Holds what all checkouts share: objects, branches and config. */
  readonly commonDir: string;
}

/** The repository whose `.git` is directly in `folder`. It never looks at parent folders. */
export function locateCheckout(folder: string): GitLocation | undefined {
  const dotGit = join(folder, ".git");
  const stats = ifExists(() => statSync(dotGit, { throwIfNoEntry: false }));
  if (stats?.isDirectory()) return locateGitDir(dotGit, folder);
  const [, target] = (stats?.isFile() && /^gitdir: (.+)/.exec(readFileSync(dotGit, "utf8"))) || [];
  return target === undefined ? undefined : locateGitDir(resolve(folder, target), folder);
}

export function locateGitDir(path: string, workTree: string): GitLocation | undefined {
  if (!existsSync(join(path, "HEAD"))) return undefined;
  const gitDir = realpathSync.native(path);
  const commonDir = resolve(gitDir, readLine(join(gitDir, "commondir")) ?? ".");
  const isRepository = existsSync(join(commonDir, "objects")) && existsSync(join(commonDir, "refs"));
  return isRepository ? { workTree, gitDir, commonDir } : undefined;
}

/** The one line of a small file in a git folder, if that file exists. */
export function readLine(file: string | Buffer, encoding: "utf8" | "latin1" = "utf8"): string | undefined {
  return existsSync(file) ? ifExists(() => readFileSync(file, encoding))?.replace(/\r?\n$/, "") : undefined;
}

export function gitAt({ workTree, gitDir }: GitLocation): Git {
  return new Git({ cwd: workTree, env: { GIT_DIR: gitDir, GIT_WORK_TREE: workTree } });
}

export function objectFormatOf(location: GitLocation): ObjectFormat {
  return /^\s*objectformat\s*=\s*"?sha256"?\s*$/im.test(readConfigText(location)) ? "sha256" : "sha1";
}

export function isBare(location: GitLocation): boolean {
  return /^\s*bare\s*=\s*true\s*$/im.test(readConfigText(location));
}

/** Git writes these two settings itself, so no process is needed to find them. */
function readConfigText({ commonDir }: GitLocation): string {
  return ["config", "config.worktree"].map((name) => readLine(join(commonDir, name)) ?? "").join("\n");
}
