import { type Declare, DRY_RUN } from "./shared.js";

const workspaces = () => import("../commands/workspaces.js");

export const declareWorkspaces: Declare = (program, act) => {
  program.commandsGroup("Workspaces:");
  program
    .command("new")
    .description("make a workspace: a worktree beside the project, on branch NAME")
    .argument("<name>")
    .option("--base <ref>", "start from this commit; the default is HEAD")
    .option(...DRY_RUN)
    .action(act(workspaces, "create"));
};
