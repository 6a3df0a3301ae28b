import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { ifExists } from "../core/errors.js";
import type { BytePath } from "../core/paths.js";
import { readHead } from "./head.js";
import { type GitLocation, gitAt, isBare, readLine } from "./location.js";

/** The linked worktrees that git has registered, whether or not they are still there. */
export function listWorktrees(
  repository: GitLocation | undefined,
): { id: string; path: string; registration: string }[] {
  if (repository === undefined) return [];
  const registry = join(repository.commonDir, "worktrees");
  return (ifExists(() => readdirSync(registry)) ?? []).flatMap((id) => {
    const registration = join(registry, id);
    const path = pathOfWorktree(registration);
    return path ? [{ id, registration, path }] : [];
  });
}

export function pathOfWorktree(registration: string): string | undefined {
  const dotGit = readLine(join(registration, "gitdir"));
  return dotGit ? dirname(resolve(registration, dotGit)) : undefined;
}

/** The line in a checkout's `.git`, if that is a file. */
export function readGitFile(checkout: string): string | undefined {
  const dotGit = join(checkout, ".git");
  return ifExists(() => statSync(dotGit))?.isFile() ? readLine(dotGit) : undefined;
}

/** Another folder than `own` in which a branch is checked out, or waits for a rebase to end. */
export async function findOtherCheckout(own: GitLocation, branch: BytePath): Promise<string | undefined> {
  for (const { path, registration } of listCheckouts(own).filter(({ registration }) => registration !== own.gitDir)) {
    const location = { ...own, workTree: existsSync(path) ? path : own.workTree, gitDir: registration };
    if (isRebasing(registration, branch) || (await readHead(location, gitAt(location))).branch === branch) return path;
  }
  return undefined;
}

/** HEAD is detached during a rebase, which will move its branch when it ends. */
export function findRebaseOf(repository: GitLocation, branch: BytePath): string | undefined {
  return listCheckouts(repository).find(({ registration }) => isRebasing(registration, branch))?.path;
}

function listCheckouts(repository: GitLocation): { path: string; registration: string }[] {
  const { commonDir } = repository;
  const main = isBare(repository) ? [] : [{ path: dirname(commonDir), registration: commonDir }];
  return [...main, ...listWorktrees(repository)];
}

function isRebasing(gitDir: string, branch: BytePath): boolean {
  return ["rebase-merge", "rebase-apply"].some(
    (name) => readLine(join(gitDir, name, "head-name"), "latin1") === branch,
  );
}
