import { type Declare, DRY_RUN, parseCount } from "./shared.js";

const HEAD = ["--head", "allow moving HEAD in root, or back past pushed commits"] as const;

const running = () => import("../commands/run.js");
const history = () => import("../commands/history.js");
const restoring = () => import("../commands/restore.js");

export const declareCheckpoints: Declare = (program, act) => {
  program.commandsGroup("Checkpoints:");
  program
    .command("run")
    .usage("[options] -- COMMAND…")
    .description("run a command as one turn, creating the workspace if it is new")
    .argument("[command...]")
    .option("-m, --message <text>", "label the turn; the default is the command")
    .option(...DRY_RUN)
    .action(act(running, "run"));
  program
    .command("checkpoint")
    .description("save the workspace's whole state")
    .option("-m, --message <text>", "label the checkpoint")
    .action(act(history, "checkpoint"));
  program
    .command("log")
    .description("list checkpoints and turns, newest first")
    .option("-n, --limit <count>", "list only this many", parseCount)
    .action(act(history, "log"));
  program
    .command("status")
    .description("show the present state, and what changed since the last checkpoint")
    .action(act(history, "status"));
  program
    .command("show")
    .description("print one file as a checkpoint has it")
    .argument("<id:path>")
    .action(act(history, "show"));
  program
    .command("diff")
    .usage("[options] [from [to]] [-- PATH…]")
    .description("print a patch that `git apply` takes")
    .argument("[from]", "a checkpoint; the default is the newest")
    .argument("[to]", "a checkpoint; the default is the present")
    .option("--turn <id>", "show one turn's own edits")
    .option("--stat", "list the files in place of the patch")
    .action(act(history, "diff"));
  program
    .command("restore")
    .usage("[options] <id> [-- PATH…]")
    .description("put a checkpoint back exactly, saving the present first")
    .argument("<id>")
    .option("--files", "restore the working files only; leave HEAD and the index")
    .option(...HEAD)
    .option(...DRY_RUN)
    .action(act(restoring, "restore"));
  program
    .command("revert")
    .usage("[options] <turn> [-- PATH…]")
    .description("take one turn back, and keep later edits")
    .argument("<turn>")
    .option(...DRY_RUN)
    .action(act(restoring, "revert"));
  program
    .command("undo")
    .description("reverse the last restore, revert, receive, rebase, land or undo")
    .option(...HEAD)
    .option(...DRY_RUN)
    .action(act(restoring, "undo"));
};
