import { Argument } from "commander";
import { AGENTS } from "../../index.js";
import { type Declare, DRY_RUN, parseCount } from "./shared.js";

export const declareAgents: Declare = (program, act) => {
  program.commandsGroup("Agents:");
  program
    .command("init")
    .description("give every turn of your agents a checkpoint, by adding hooks to their project settings")
    .addArgument(new Argument("[agent...]", "the default is those that are found").choices(AGENTS))
    .option("--remove", "take the hooks out again; checkpoints stay")
    .option(...DRY_RUN)
    .action(act(() => import("../commands/init.js"), "init"));
  program
    .command("hook")
    .description("handle one event of an agent, read from standard input; agents run this themselves")
    .addArgument(new Argument("<agent>", "who sends the event").choices(AGENTS))
    .action(act(() => import("../commands/hook.js"), "hook"));
  program
    .command("mcp")
    .description("serve Coppice's operations as MCP tools, on standard input and output")
    .action(act(() => import("../commands/mcp.js"), "mcp"));
  program
    .command("daemon")
    .description("show, start or stop the process that makes commands fast in a large project")
    .addArgument(
      new Argument("[action]", "`run` serves in the foreground")
        .choices(["status", "start", "stop", "run"])
        .default("status"),
    )
    .option("--idle <seconds>", "exit after this long without a command; the default is 1800", parseCount)
    .action(act(() => import("../commands/daemon.js"), "daemon"));
};
