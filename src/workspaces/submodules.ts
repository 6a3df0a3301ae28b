import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { CoppiceError, ifExists } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { toText } from "../core/paths.js";
import { readHead } from "../git/head.js";
import { type GitLocation, gitAt, locateGitDir } from "../git/location.js";
import { Git } from "../git/run.js";
import type { WaitOptions } from "../store/lock.js";
import { copyRepository } from "./copy-repository.js";

export type SubmoduleState = { readonly kind: "populated" } | { readonly kind: "failed"; readonly message: string };

/**
 * Checks out all submodules. Those that `source` has are linked from there, which needs no network
 * and brings unpushed commits too. One that cannot be fetched does not spoil the workspace.
 */
export async function populateSubmodules(
  target: GitLocation,
  source: GitLocation,
  options: WaitOptions,
): Promise<SubmoduleState | undefined> {
  if (!existsSync(join(target.workTree, ".gitmodules"))) return undefined;
  for (const module of listModules(source.gitDir)) {
    const gitDir = join(target.gitDir, relative(source.gitDir, module.gitDir));
    if (existsSync(join(gitDir, "HEAD"))) continue;
    const { commit } = await readHead(module, gitAt(module));
    const refs = ["refs/heads", "refs/remotes", "refs/tags"];
    await copyRepository({ source: module, gitDir, refs, pace: new Pace(options) });
    if (commit) writeFileSync(join(gitDir, "HEAD"), `${commit}\n`);
  }
  // `--init` would write to the config that all worktrees share.
  const git = new Git({ cwd: target.workTree, signal: options.signal, config: { "submodule.active": "." } }).online();
  try {
    await git.run(["submodule", "--quiet", "update", "--recursive", "--checkout"]);
    return { kind: "populated" };
  } catch (error) {
    if (error instanceof CoppiceError && error.code === "git-failed") return { kind: "failed", message: error.message };
    throw error;
  }
}

/** A worktree's submodules and their git folders name each other by relative paths, which a move breaks. */
export async function repointSubmodules({ workTree, gitDir }: GitLocation, finalPath: string): Promise<void> {
  for (const module of listModules(gitDir)) {
    const config = (...words: string[]) =>
      new Git({ cwd: workTree }).fields(["config", "-z", "--file", join(module.gitDir, "config"), ...words], {
        accept: [0, 1],
      });
    const [link] = await config("core.worktree");
    const now = link && resolve(module.gitDir, toText(link));
    if (!now || !existsSync(join(now, ".git"))) continue;
    const then = join(finalPath, relative(workTree, now));
    await config("core.worktree", relative(module.gitDir, then));
    writeFileSync(join(now, ".git"), `gitdir: ${relative(then, module.gitDir)}\n`);
  }
}

/** The git folders of all submodules, outer ones first. A submodule's name may hold slashes. */
function listModules(gitDir: string, folder = join(gitDir, "modules")): GitLocation[] {
  const entries = ifExists(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  return entries
    .filter((entry) => entry.isDirectory())
    .flatMap(({ name }) => {
      const module = locateGitDir(join(folder, name), join(folder, name));
      return module ? [module, ...listModules(module.gitDir)] : listModules(gitDir, join(folder, name));
    });
}
