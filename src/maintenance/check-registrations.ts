import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { resolveCommit, shortBranch } from "../git/head.js";
import { type GitLocation, gitAt, locateCheckout } from "../git/location.js";
import { registerWorktree } from "../git/register-worktree.js";
import { pathOfWorktree, readGitFile } from "../git/worktrees.js";
import type { Store } from "../store/store.js";
import { archiveOf, listRemovals, listUnreadableArchives } from "../workspaces/archive.js";
import { bringIntoProject } from "../workspaces/checkout.js";
import type { ProjectContext } from "../workspaces/context.js";
import { projectOfClone } from "../workspaces/layout.js";
import { listBranchesNear } from "../workspaces/plan.js";
import { readLeases, releasePorts } from "../workspaces/ports.js";
import { isMissing, linksOf, listAllocated, type WorkspaceEntry } from "../workspaces/registry.js";
import { repointSubmodules } from "../workspaces/submodules.js";
import type { Problem } from "./doctor.js";

const area = "registration";

export function* checkRegistrations(context: ProjectContext, store: Store): Iterable<Problem> {
  const { layout } = context;
  for (const entry of listAllocated(layout).filter((entry) => !isMissing(entry))) yield* checkLinks(context, entry);
  // A project that was renamed has left these where they were.
  for (const entry of context.workspaces())
    if (entry.registration && !isMissing(entry) && !locateCheckout(entry.path)) yield* checkLinks(context, entry);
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
  const { name, path } = entry;
  const named = readGitFile(path);
  const registration = named && join(repository.commonDir, "worktrees", basename(named));
  const owner = ownerOf(path);
  if (owner === repository.commonDir) return;
  if (owner !== undefined || (entry.type === "clone") !== !registration || (registration && isInUse(registration))) {
    const message = `The checkout in the place of workspace "${name}", ${path}, belongs ${owner ? `to ${owner}` : "elsewhere"}.`;
    yield { area, message, hint: `Once that place is free, \`coppice recover ${name}\` gives the last checkpoint.` };
    return;
  }
  const repair = async () => {
    if (registration && !existsSync(registration)) await registerAgain(context, entry, registration);
    for (const link of linksOf(layout, entry, registration)) {
      mkdirSync(dirname(link.path), { recursive: true });
      writeFileSync(link.path, link.content);
    }
    if (registration) await repointSubmodules(locateCheckout(path) as GitLocation);
  };
  yield { area, message: `Workspace "${name}" and the project have lost sight of each other.`, repair };
}

/** The git folder of the project that the checkout at `path` is tied to, in both directions. */
function ownerOf(path: string): string | undefined {
  const location = locateCheckout(path);
  if (location === undefined) return undefined;
  if (location.gitDir === location.commonDir) return projectOfClone(location)?.commonDir;
  return pathOfWorktree(location.gitDir) === path ? location.commonDir : undefined;
}

/** Whether a folder and this registration name each other. */
function isInUse(registration: string): boolean {
  const path = pathOfWorktree(registration);
  return path !== undefined && locateCheckout(path)?.gitDir === registration;
}

/** HEAD goes where the last checkpoint had it. The files stay as they are, and what was staged is in its checkpoints. */
async function registerAgain(context: ProjectContext, { name, path }: WorkspaceEntry, registration: string) {
  const { repository } = context;
  const { anchor, lastSnapshot } = await context.withLedger(name, {}, async ({ ledger }) => ledger.state);
  const head = lastSnapshot?.git?.head;
  const branch = head ? head.branch && shortBranch(head.branch) : name;
  const { same } = branch ? await listBranchesNear(repository, branch) : {};
  const commit = same?.tip ?? head?.commit ?? anchor ?? (await resolveCommit(gitAt(repository), "HEAD")) ?? "HEAD";
  if (!same) await bringIntoProject(context, { commits: [commit], others: [] }, undefined, {});
  await registerWorktree(repository, registration, path, commit);
  const git = gitAt(locateCheckout(path) as GitLocation);
  if (same && same.checkout === undefined) await git.run(["symbolic-ref", "HEAD", `refs/heads/${same.name}`]);
  await git.run(["reset", "--quiet", "--no-refresh"]);
}
