import * as z from "zod";
import type { Project } from "../../index.js";
import { dryRun, flag, type SchemasFor, text, tool } from "../tool.js";

const name = z.string().min(1).describe("The workspace's name, which is also its branch's.");
const setup = flag("False leaves out the project's setup command.");

export const WORKSPACE_TOOLS = {
  new_workspace: tool({
    title: "Make a workspace",
    description:
      "Make a worktree beside the project, on its own branch and with its own ports. One of that name is reused.",
    effect: "adds",
    isOpenWorld: true,
    input: {
      name,
      dryRun,
      ...({
        base: text("The commit to start from. The default is HEAD."),
        from: text('In place of `base`: a checkpoint to fork, uncommitted work included, such as "auth@7".'),
        clone: flag("Make a clone with a git folder of its own, in place of a worktree."),
        setup,
      } satisfies SchemasFor<Project["createWorkspace"]>),
    },
    run: ({ project, options }, { name, dryRun, ...input }) =>
      project[dryRun ? "planWorkspace" : "createWorkspace"](name, { ...options, ...input }),
  }),
  list_workspaces: tool({
    title: "List workspaces",
    description:
      "List the workspaces and how each stands, the files that several have changed, and those that were removed.",
    effect: "reads",
    input: {} satisfies SchemasFor<Project["listWorkspaces"], "caller">,
    run: ({ project, options }) => project.listWorkspaces(options),
  }),
  remove_workspace: tool({
    title: "Remove a workspace",
    description:
      "Archive a workspace and delete its folder. `recover_workspace` brings it back. One in use is refused.",
    effect: "replaces",
    isOpenWorld: true,
    input: {
      name,
      ...({
        keepBranch: flag("Keep its branch even if that has landed."),
        teardown: flag("False leaves out the project's teardown command."),
        dryRun,
      } satisfies SchemasFor<Project["removeWorkspace"]>),
    },
    run: ({ project, options }, { name, ...input }) => project.removeWorkspace(name, { ...options, ...input }),
  }),
  recover_workspace: tool({
    title: "Recover a workspace",
    description: "Bring back a workspace that was removed, or whose folder was deleted.",
    effect: "adds",
    isOpenWorld: true,
    input: { name, ...({ setup, dryRun } satisfies SchemasFor<Project["recoverWorkspace"]>) },
    run: ({ project, options }, { name, ...input }) => project.recoverWorkspace(name, { ...options, ...input }),
  }),
};
