import { existsSync, readdirSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { ROOT_WORKSPACE, workspaceKey } from "../checkpoints/locked-workspace.js";
import type { Place } from "../checkpoints/session.js";
import { ifExists } from "../core/errors.js";
import { type GitLocation, readLine } from "../git/location.js";
import { listWorktrees } from "../git/worktrees.js";
import type { Move } from "../store/moves.js";
import { type Layout, linkToProject, PROJECT_LINK } from "./layout.js";
import { isWorkspaceName } from "./names.js";

export type WorkspaceType = "root" | "worktree" | "clone";

export interface WorkspaceEntry extends Place {
  readonly type: WorkspaceType;
  /** For a worktree, the folder in which git has registered it. */
  readonly registration?: string;
}

const NAME_FILE = "coppice-name";

/** The project's own checkout, its clones, and every worktree that git knows of, whoever made it. */
export function listWorkspaces(layout: Layout): WorkspaceEntry[] {
  const commonDir = layout.opened?.commonDir;
  const root: WorkspaceEntry = { name: ROOT_WORKSPACE, type: "root", path: layout.path, commonDir };
  const clones = listAllocated(layout).filter(({ type }) => type === "clone");
  const worktrees = listWorktrees(layout.opened)
    .map((worktree) => ({ ...worktree, place: relative(layout.workspacesFolder, worktree.path).replaceAll(sep, "/") }))
    // Those in Coppice's dot-folders are not ready, or are not for users.
    .filter(({ place }) => !/^\.[^.]/.test(place));
  // Coppice's own keep their names wherever they are moved. Others go by their place, or by git's name for them.
  const taken = new Set([ROOT_WORKSPACE, ...worktrees.map(({ place }) => place), ...clones.map(({ name }) => name)]);
  return [
    ...(layout.hasRoot ? [root] : []),
    ...worktrees.map(({ id, path, registration, place }): WorkspaceEntry => {
      const given = readLine(join(registration, NAME_FILE));
      const isFree = given !== undefined && (given === place || !taken.has(given));
      const name = isFree ? given : isWorkspaceName(place) ? place : taken.has(id) ? `${id}-worktree` : id;
      taken.add(name);
      return { name, type: "worktree", path, commonDir, registration };
    }),
    ...clones,
  ];
}

/** What `new` has made and `remove` has not removed, whether or not it is still there. */
export function listAllocated(layout: Layout): WorkspaceEntry[] {
  const folder = allocationsOf(layout);
  return (ifExists(() => readdirSync(folder)) ?? []).flatMap((file) => {
    const [, key, type] = /^(.+)\.(worktree|clone)$/.exec(file) ?? [];
    return key === undefined ? [] : [entryAt(layout, decodeURIComponent(key), type as WorkspaceType)];
  });
}

/** A workspace in the place that its name gives it. */
export function entryAt(layout: Layout, name: string, type: WorkspaceType): WorkspaceEntry {
  const path = join(layout.workspacesFolder, name);
  return { name, type, path, commonDir: type === "clone" ? join(path, ".git") : layout.opened?.commonDir };
}

export function isOwnPlace(layout: Layout, { name, path }: WorkspaceEntry): boolean {
  return path === join(layout.workspacesFolder, name);
}

/** The repository that holds a workspace's branch, even while the workspace is not in place. */
export function repositoryOf(
  project: { readonly repository: GitLocation },
  { type, path }: WorkspaceEntry,
): GitLocation {
  const gitDir = join(path, ".git");
  return type === "clone" ? { workTree: path, gitDir, commonDir: gitDir } : project.repository;
}

/** What ties a folder that has come to its place to the project: a worktree by its registration, a clone by a file of ours. */
export function linksOf(
  layout: Layout,
  { name, path }: WorkspaceEntry,
  registration: string | undefined,
): (Move & { kind: "write"; content: string })[] {
  const dotGit = join(path, ".git");
  if (registration === undefined)
    return [{ kind: "write", path: join(dotGit, PROJECT_LINK), content: linkToProject(layout, path) }];
  return [
    { kind: "write", path: join(registration, "gitdir"), content: `${dotGit}\n` },
    { kind: "write", path: join(registration, NAME_FILE), content: `${name}\n` },
    { kind: "write", path: dotGit, content: `gitdir: ${registration}\n` },
  ];
}

/** A tool that still runs may have made a deleted folder again, but not its `.git`. */
export function isMissing({ type, path }: WorkspaceEntry): boolean {
  return !existsSync(type === "root" ? path : join(path, ".git"));
}

/** By `git worktree lock`. */
export function isLocked({ registration }: WorkspaceEntry): boolean {
  return registration !== undefined && existsSync(join(registration, "locked"));
}

/** Without a type, the name is given up. */
export function markAllocated(layout: Layout, name: string, type: WorkspaceType | undefined): Move[] {
  return ["worktree", "clone"].map((marker) => ({
    kind: "write",
    path: join(allocationsOf(layout), `${workspaceKey(name)}.${marker}`),
    content: marker === type ? "" : undefined,
  }));
}

function allocationsOf({ storePath }: Layout): string {
  return join(storePath, "allocated");
}
