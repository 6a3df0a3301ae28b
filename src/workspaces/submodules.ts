import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { CoppiceError, ifExists } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { toText } from "../core/paths.js";
import { type Head, readHead, shortBranch } from "../git/head.js";
import { type GitLocation, gitAt, locateGitDir } from "../git/location.js";
import { Git } from "../git/run.js";
import { readGitFile } from "../git/worktrees.js";
import type { WaitOptions } from "../store/lock.js";
import { copyRepository, linkObjects } from "./copy-repository.js";

export type SubmoduleState = { readonly kind: "populated" } | { readonly kind: "failed"; readonly message: string };

/**
 * Checks out all submodules. Those that `sources` have are linked from there, which needs no network
 * and brings unpushed commits too. One that cannot be fetched does not spoil the workspace.
 */
export async function populateSubmodules(
  target: GitLocation,
  sources: readonly GitLocation[],
  options: WaitOptions,
): Promise<SubmoduleState | undefined> {
  if (!existsSync(join(target.workTree, ".gitmodules"))) return undefined;
  for (const source of new Map(sources.map((source) => [source.gitDir, source])).values()) {
    for (const module of listModules(source.gitDir))
      await seed(join(target.gitDir, relative(source.gitDir, module.gitDir)), module, new Pace(options));
  }
  // `--init` would write to the config that all worktrees share.
  const git = new Git({ cwd: target.workTree, signal: options.signal, config: { "submodule.active": "." } }).online();
  const update = ["submodule", "--quiet", "update", "--recursive", "--checkout"];
  try {
    // Git would fetch for a commit that is there, if no ref leads to it.
    if ((await git.run([...update, "--no-fetch"], { accept: "any" })).exitCode !== 0)
      await git.run([...update, "--force"]);
    return { kind: "populated" };
  } catch (error) {
    if (error instanceof CoppiceError && error.code === "git-failed") return { kind: "failed", message: error.message };
    throw error;
  }
}

/** For a worktree whose git folder has outlived its files: each submodule comes back where its own HEAD was. */
export async function populateAsBefore(
  target: GitLocation,
  source: GitLocation,
  options: WaitOptions,
): Promise<SubmoduleState | undefined> {
  const modules = listModules(target.gitDir);
  const heads = await Promise.all(modules.map((module) => readHead(module, gitAt(module))));
  const state = await populateSubmodules(target, [source], options);
  for (const [at, { gitDir }] of modules.entries()) {
    const { branch, commit } = heads[at] as Head;
    const git = new Git({ cwd: gitDir, env: { GIT_DIR: gitDir } }).online();
    if (commit)
      await git.run(["checkout", "--quiet", "--force", branch ? shortBranch(branch) : commit, "--"], { accept: "any" });
  }
  return state;
}

async function seed(gitDir: string, source: GitLocation, pace: Pace): Promise<void> {
  if (existsSync(join(gitDir, "HEAD"))) return linkObjects(source, gitDir, pace);
  const { commit } = await readHead(source, gitAt(source));
  await copyRepository({ source, gitDir, refs: ["refs/heads", "refs/remotes", "refs/tags"], pace });
  if (commit) writeFileSync(join(gitDir, "HEAD"), `${commit}\n`);
}

/** A worktree's submodules and their git folders name each other by relative paths, which a move of either breaks. */
export async function repointSubmodules({ workTree, gitDir }: GitLocation, finalPath = workTree): Promise<void> {
  for (const module of listModules(gitDir)) {
    const config = (...words: string[]) =>
      new Git({ cwd: module.gitDir, env: { GIT_DIR: gitDir } }).fields(
        ["config", "-z", "--file", join(module.gitDir, "config"), ...words],
        { accept: [0, 1] },
      );
    const [link = ""] = await config("core.worktree");
    // Its path in the worktree is what that link ends with, wherever the worktree was then.
    const names = toText(link)
      .split("/")
      .filter((name) => name !== "..");
    const path = names
      .map((_, at) => names.slice(at).join("/"))
      .find((path) => readGitFile(join(workTree, path))?.endsWith(`/${slashed(gitDir, module.gitDir)}`));
    if (path === undefined) continue;
    await config("core.worktree", slashed(module.gitDir, join(finalPath, path)));
    writeFileSync(join(workTree, path, ".git"), `gitdir: ${slashed(join(finalPath, path), module.gitDir)}\n`);
  }
}

/** The way from one folder to another, as git writes it on every platform. */
function slashed(from: string, to: string): string {
  return relative(from, to).replaceAll(sep, "/");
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
