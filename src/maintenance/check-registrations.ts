import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { resolveCommit } from "../git/head.js";
import { type GitLocation, gitAt, locateCheckout, readLine } from "../git/location.js";
import { registerWorktree, usesReftable } from "../git/register-worktree.js";
import type { Store } from "../store/store.js";
import { archiveOf, listRemovals, listUnreadableArchives } from "../workspaces/archive.js";
import type { ProjectContext } from "../workspaces/context.js";
import { listBranchesNear } from "../workspaces/plan.js";
import { readLeases, releasePorts } from "../workspaces/ports.js";
import { isMissing, linksOf, listAllocated, type WorkspaceEntry } from "../workspaces/registry.js";
import type { Problem } from "./doctor.js";

const area = "registration";

export function* checkRegistrations(context: ProjectContext, store: Store): Iterable<Problem> {
  const { layout } = context;
  for (const entry of listAllocated(layout).filter((entry) => !isMissing(entry))) yield* checkLinks(context, entry);
  const entries = [...context.workspaces(), ...context.vanished()];
  for (const { name, path } of entries.filter(isMissing)) {
    const hint = `\`coppice recover ${name}\` brings it back, and \`coppice remove ${name}\` gives it up.`;
    yield { area, message: `The folder of workspace "${name}" is missing from ${path}.`, hint };
  }
  for (const holder of readLeases(store).keys()) {
    const message = `Ports are still leased to "${holder}", which is gone.`;
    if (!holder.startsWith(".") && !entries.some(({ name }) => name === holder))
      yield { area, message, repair: () => releasePorts(store, holder) };
  }
  for (const removal of listRemovals(layout).filter((removal) => !existsSync(archiveOf(layout, removal).files))) {
    const id = `${removal.entry.name}@${removal.checkpoint}`;
    yield {
      area,
      message: `The archive of ${id} has lost its folder.`,
      hint: `Its checkpoint remains: coppice new NAME --from ${id}`,
    };
  }
  for (const folder of listUnreadableArchives(layout)) {
    const hint = `Its ignored files are still there, and so is its checkpoint: coppice new NAME --from ${decodeURIComponent(basename(folder))}`;
    yield { area, message: `The record of the archive in ${folder} is damaged.`, hint };
  }
}

/**
 * After the project was moved or copied, or the worktree pruned. `git worktree repair` would follow
 * a copy's stale links, and tie each project to the other's folder.
 */
function* checkLinks(context: ProjectContext, entry: WorkspaceEntry): Iterable<Problem> {
  const { layout, repository } = context;
  const named = entry.type === "clone" ? undefined : readLine(join(entry.path, ".git"));
  const registration = named === undefined ? undefined : join(repository.commonDir, "worktrees", basename(named));
  const links = linksOf(layout, entry, registration);
  if (links.every(({ path, content }) => readLine(path) === content.trimEnd())) return;
  const message = `Workspace "${entry.name}" and the project have lost sight of each other.`;
  const isPruned = registration !== undefined && !existsSync(registration);
  const repair = async () => {
    if (isPruned) await registerAgain(context, entry, registration);
    for (const { path, content } of links) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content);
    }
  };
  const hint = "Move its folder away, run `coppice recover`, and copy in what is newer.";
  yield isPruned && usesReftable(repository) ? { area, message, hint } : { area, message, repair };
}

/** HEAD goes on its branch, or else to its anchor. The files stay as they are, and what was staged is in its checkpoints. */
async function registerAgain(
  context: ProjectContext,
  { name, path }: WorkspaceEntry,
  registration: string,
): Promise<void> {
  const { repository } = context;
  const { same } = await listBranchesNear(repository, name);
  const { anchor = "HEAD" } = await context.withLedger(name, {}, async ({ ledger }) => ledger.state);
  const commit = same?.tip ?? (await resolveCommit(gitAt(repository), anchor)) ?? anchor;
  await registerWorktree(repository, registration, path, commit);
  const git = gitAt(locateCheckout(path) as GitLocation);
  if (same && same.checkout === undefined) await git.run(["symbolic-ref", "HEAD", `refs/heads/${name}`]);
  await git.run(["read-tree", commit]);
}
