import { type Declare, DRY_RUN } from "./shared.js";

const REMOTE = ["--remote <name>", "use this remote; the default is origin"] as const;
const MESSAGE = ["-m, --message <text>", "commit the remaining edits with this message"] as const;
const REPLACE = ["--replace", "overwrite what another line of work has there, keeping it on a stranded ref"] as const;

const handover = () => import("../commands/handover.js");

export const declareHandover: Declare = (program, act) => {
  program.commandsGroup("Hand-over and landing:");
  program
    .command("send")
    .description("push the commits, index and uncommitted files for another machine to receive")
    .option(...REMOTE)
    .option("--history", "add earlier checkpoints")
    .option(...REPLACE)
    .option("--delete", "take the hand-over off the remote")
    .option(...DRY_RUN)
    .action(act(handover, "send"));
  program
    .command("receive")
    .description("take the remote's hand-over or branch of this name, creating the workspace if it is new")
    .argument("<name>")
    .option(...REMOTE)
    .option("--base <ref>", "the anchor of a workspace made from a plain branch; the default is HEAD")
    .option(...DRY_RUN)
    .action(act(handover, "receive"));
  program
    .command("rebase")
    .description("move the work, uncommitted edits included, and the anchor to a new base")
    .argument("[ref]", "the new base; the default is HEAD of the project's own checkout")
    .option("--adopt", "move only the anchor, after a rebase done by hand")
    .option(...DRY_RUN)
    .action(act(handover, "rebase"));
  program
    .command("submit")
    .description("prove the anchor, push the branch, and give a receipt")
    .option(...MESSAGE)
    .option(...REMOTE)
    .option(...REPLACE)
    .option("--pr", "open a pull request through gh")
    .option(...DRY_RUN)
    .action(act(handover, "submit"));
  program
    .command("land")
    .usage("[options] <name...> [-- COMMAND…]")
    .description("merge each workspace into the target if the result passes the check")
    .argument("<name...>")
    .option("--into <branch>", "the target; the default is the branch of the project's own checkout")
    .option(...MESSAGE)
    .option(...DRY_RUN)
    .action(act(() => import("../commands/land.js"), "land"));
};
