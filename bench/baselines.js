import { rmSync } from "node:fs";
import { join } from "node:path";
import { git, run, succeeds } from "./shell.js";

async function commitIndex(path, env, config) {
  await git(path, `${config} add -A`, env);
  const tree = await git(path, `${config} write-tree`, env);
  const commit = await git(path, `${config} commit-tree -m checkpoint ${tree}`, env);
  await git(path, `${config} update-ref refs/baseline/checkpoint ${commit}`, env);
  return commit;
}

export async function freshIndex(path) {
  const env = { GIT_INDEX_FILE: join(path, ".git", "bench-fresh") };
  rmSync(env.GIT_INDEX_FILE, { force: true });
  await git(path, "read-tree HEAD", env);
  return commitIndex(path, env, "-c core.fsync=none");
}

/** Gives a function that takes one checkpoint, on an index that is warm already. */
export async function keptIndex(path, { fsmonitor = false } = {}) {
  const env = { GIT_INDEX_FILE: join(path, ".git", `bench-kept-${fsmonitor}`) };
  const config = `-c feature.manyFiles=true -c core.fsync=none -c core.fsmonitor=${fsmonitor}`;
  await git(path, `${config} read-tree HEAD`, env);
  await git(path, `${config} status`, env);
  const checkpoint = () => commitIndex(path, env, config);
  await checkpoint();
  return checkpoint;
}

export async function gitRestore(path, commit) {
  await git(path, `restore --source ${commit} --worktree --staged -- .`);
  await git(path, "clean -fdq");
  await git(path, "reset -q -- .");
}

export function startFsmonitor(path) {
  return succeeds(git(path, "fsmonitor--daemon start"));
}

export function stopFsmonitor(path) {
  return git(path, "fsmonitor--daemon stop");
}

/** Undefined where jj is not installed. */
export async function jjSnapshot(path) {
  if (!(await succeeds(run(path, "jj", ["--version"])))) return undefined;
  await run(path, "jj", ["git", "init", "--no-colocate"]).catch(() =>
    run(path, "jj", ["git", "init", "--git-repo=.git"]),
  );
  const snapshot = () => run(path, "jj", ["debug", "snapshot"]);
  await snapshot();
  return snapshot;
}
