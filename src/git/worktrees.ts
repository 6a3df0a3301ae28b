import { readdirSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { ifExists } from "../core/errors.js";
import { type BytePath, toText } from "../core/paths.js";
import { type GitLocation, readLine } from "./location.js";
import type { Git } from "./run.js";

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

/** The folders in which `branch` is checked out. */
export async function checkoutsOf(git: Git, branch: BytePath): Promise<string[]> {
  const folders = [];
  let folder = "";
  for (const field of await git.fields(["worktree", "list", "--porcelain", "-z"])) {
    if (field.startsWith("worktree ")) folder = toText(field.slice("worktree ".length));
    if (field === `branch ${branch}`) folders.push(folder);
  }
  return folders;
}
