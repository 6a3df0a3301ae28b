import { Argument, InvalidArgumentError } from "commander";
import { type Declare, DRY_RUN } from "./shared.js";

const creating = () => import("../commands/create.js");
const listing = () => import("../commands/list.js");
const removing = () => import("../commands/remove.js");
const upkeep = () => import("../commands/maintenance.js");
const shell = () => import("../commands/shell.js");

const NO_SETUP = ["--no-setup", "do not run the setup command"] as const;

export const declareWorkspaces: Declare = (program, act) => {
  program.commandsGroup("Workspaces:");
  program
    .command("new")
    .description("make a workspace beside the project, on branch NAME, ready to work in")
    .argument("<name>")
    .option("--base <ref>", "start from this commit; the default is HEAD")
    .option("--from <workspace@id>", "fork a checkpoint, with its uncommitted work")
    .option("--clone", "make a clone with its own stash, config and branches")
    .option(...NO_SETUP)
    .option(...DRY_RUN)
    .action(act(creating, "create"));
  program
    .command("list")
    .description("show how each workspace stands, and where they overlap")
    .option("--removed", "show the removed ones, which `recover` brings back")
    .action(act(listing, "list"));
  program.command("path").description("print a workspace's folder").argument("<workspace>").action(act(shell, "path"));
  program
    .command("switch")
    .description("take your shell to a workspace; see `completion`")
    .argument("<workspace>")
    .option("-c, --create", "make it first if it is new")
    .action(act(shell, "switchTo"));
  program
    .command("remove")
    .description("archive workspaces and take their folders away")
    .argument("[workspace...]")
    .option("--landed", "remove each one whose work has all landed")
    .option("--keep-branch", "keep a branch that has landed")
    .option("--no-teardown", "do not run the teardown command")
    .option(...DRY_RUN)
    .action(act(removing, "remove"));
  program
    .command("recover")
    .description("bring back a workspace that was removed or deleted")
    .argument("<removed>", "its name, or NAME@ID for an earlier removal")
    .option(...NO_SETUP)
    .option(...DRY_RUN)
    .action(act(removing, "recover"));
  program
    .command("spares")
    .description("show the spares, or keep this many ready from now on")
    .argument("[count]", "from 0 to 64", parseWhole)
    .option(...DRY_RUN)
    .action(act(creating, "spares"));
  program
    .command("trust")
    .description("let the setup and teardown commands of coppice.toml run")
    .option("--revoke", "take that back")
    .option(...DRY_RUN)
    .action(act(creating, "trust"));
};

export const declareUpkeep: Declare = (program, act) => {
  program.commandsGroup("Upkeep:");
  program
    .command("gc")
    .description("pack the store, clear leftovers and thin old checkpoints")
    .option("--forget <removed...>", "delete removed workspaces, or checkpoints as NAME@ID, for good")
    .option(...DRY_RUN)
    .action(act(upkeep, "gc"));
  program
    .command("doctor")
    .description("check the store, locks, journals and registrations, and repair what is safe")
    .option(...DRY_RUN)
    .action(act(upkeep, "doctor"));
  program
    .command("completion")
    .description("print the script that gives a shell completion and `switch`")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .action(act(shell, "completion"));
  program.command("complete", { hidden: true }).usage("-- WORD…").action(act(shell, "complete"));
};

function parseWhole(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number.");
}
