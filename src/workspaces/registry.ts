import { readdirSync, realpathSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { ROOT_WORKSPACE } from "../checkpoints/locked-workspace.js";
import type { Place } from "../checkpoints/session.js";
import { ifExists } from "../core/errors.js";
import { readLine } from "../git/location.js";
import type { Layout } from "./layout.js";
import { isWorkspaceName } from "./names.js";

export type WorkspaceEntry = Place;

/** Where a new workspace is made, to appear under its name only once it is whole. */
export const STAGING = ".creating";

/** The project's own checkout, and every worktree that git knows of, whoever made it. */
export function listWorkspaces(layout: Layout): WorkspaceEntry[] {
  const commonDir = layout.opened?.commonDir;
  const root = layout.hasRoot ? [{ name: ROOT_WORKSPACE, path: layout.path, commonDir }] : [];
  const home = ifExists(() => realpathSync.native(layout.workspacesFolder)) ?? layout.workspacesFolder;
  const worktrees = listWorktrees(layout)
    .map(({ id, path }) => ({ id, path, place: relative(home, path).replaceAll(sep, "/") }))
    .filter(({ place }) => !place.startsWith(`${STAGING}/`));
  // Coppice's own are named by their place. Others go by git's name for them, where that is free.
  const taken = new Set([ROOT_WORKSPACE, ...worktrees.map(({ place }) => place)]);
  return [
    ...root,
    ...worktrees.map(({ id, path, place }) => ({
      path,
      commonDir,
      name: isWorkspaceName(place) ? place : taken.has(id) ? `${id}-worktree` : id,
    })),
  ];
}

export function listWorktrees({ opened }: Layout): { id: string; path: string }[] {
  if (opened === undefined) return [];
  const registry = join(opened.commonDir, "worktrees");
  return (ifExists(() => readdirSync(registry)) ?? []).flatMap((id) => {
    const dotGit = readLine(join(registry, id, "gitdir"));
    return dotGit ? [{ id, path: dirname(resolve(registry, id, dotGit)) }] : [];
  });
}
