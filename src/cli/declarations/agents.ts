import { type Declare, DRY_RUN } from "./shared.js";

export const declareAgents: Declare = (program, act) => {
  program.commandsGroup("Agents:");
  program
    .command("init")
    .description("make a plain folder a project, so that it gets checkpoints")
    .option(...DRY_RUN)
    .action(act(() => import("../commands/init.js"), "init"));
};
