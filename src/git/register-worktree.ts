import { copyFileSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type GitLocation, gitAt, readLine } from "./location.js";
import type { Oid } from "./objects.js";

export function usesReftable({ commonDir }: GitLocation): boolean {
  return existsSync(join(commonDir, "reftable"));
}

/**
 * Registers `path` as an empty worktree, detached at `commit` and as sparse as `source`. During
 * `git worktree add`, HEAD is invalid for a moment, and a `git repack` or `git fetch` that meets
 * it fails. Git does not see this registration until it is whole.
 */
export async function registerWorktree(
  source: GitLocation,
  registration: string,
  path: string,
  commit: Oid,
): Promise<void> {
  const at = (name: string) => join(registration, name);
  mkdirSync(path, { recursive: true });
  mkdirSync(registration, { recursive: true });
  writeFileSync(at("locked"), "initializing\n");
  writeFileSync(at("commondir"), "../..\n");
  if (usesReftable(source)) await startReftable({ ...source, workTree: path, gitDir: registration }, commit);
  else writeFileSync(at("HEAD"), `${commit}\n`);
  for (const name of ["config.worktree", "info/sparse-checkout"].filter((name) =>
    existsSync(join(source.gitDir, name)),
  )) {
    mkdirSync(dirname(at(name)), { recursive: true });
    copyFileSync(join(source.gitDir, name), at(name));
  }
  // These two describe the checkout that they came from.
  for (const key of ["bare", "worktree"].filter((key) => readLine(at("config.worktree"))?.toLowerCase().includes(key)))
    await gitAt(source).run(["config", "--file", at("config.worktree"), "--unset-all", `core.${key}`], {
      accept: [0, 5],
    });
  writeFileSync(join(path, ".git"), `gitdir: ${registration}\n`);
  writeFileSync(at("gitdir~"), `${join(path, ".git")}\n`);
  renameSync(at("gitdir~"), at("gitdir"));
  rmSync(at("locked"));
}

/** The two stubs are what git's reftable specification prescribes, so that older gits fail cleanly. */
async function startReftable(worktree: GitLocation, commit: Oid): Promise<void> {
  for (const folder of ["reftable", "refs"]) mkdirSync(join(worktree.gitDir, folder), { recursive: true });
  writeFileSync(join(worktree.gitDir, "HEAD"), "ref: refs/heads/.invalid\n");
  writeFileSync(join(worktree.gitDir, "refs", "heads"), "");
  await gitAt(worktree).run(["update-ref", "--no-deref", "HEAD", commit]);
}
