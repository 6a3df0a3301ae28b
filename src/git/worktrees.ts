import { type BytePath, toText } from "../core/paths.js";
import type { Git } from "./run.js";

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
