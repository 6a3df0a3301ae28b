import { Command, CommanderError, InvalidArgumentError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { CoppiceError, explain } from "../index.js";
import { EXIT_FOR_ERROR, EXIT_HELP, Exit } from "./exit-codes.js";
import { Invocation, type Reply } from "./invocation.js";
import { plain } from "./terminal.js";

const DRY_RUN = ["--dry-run", "say what would happen, and change nothing"] as const;
const HEAD = ["--head", "allow moving HEAD in root, or back past pushed commits"] as const;
const TAKES_WORDS_AFTER_DASHES = ["run", "diff", "restore", "revert"];

/** Declares the commands. Each loads its own code only when it runs. */
export function buildProgram(cli: Invocation, reply: (reply: Promise<Reply>) => Promise<void>): Command {
  const history = () => import("./commands/history.js");
  const restoring = () => import("./commands/restore.js");
  const workspaces = () => import("./commands/workspaces.js");
  const program = new Command("coppice")
    .description("Git workspaces and exact, fast checkpoints for coding agents.")
    .version(manifest.version)
    .option("-C <dir>", "work as if started in this folder")
    .option("-w, --workspace <name>", "work in this workspace")
    .option("--json", "print one JSON object")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
    .addHelpText("after", EXIT_HELP)
    .exitOverride();

  program
    .command("run")
    .usage("[options] -- COMMAND…")
    .description("run a command as one turn, creating the workspace if it is new")
    .argument("[command...]")
    .option("-m, --message <text>", "label the turn; the default is the command")
    .option(...DRY_RUN)
    .action((words, flags) => reply(import("./commands/run.js").then(({ run }) => run(cli, words, flags))));
  program
    .command("checkpoint")
    .description("save the workspace's whole state")
    .option("-m, --message <text>", "label the checkpoint")
    .action((flags) => reply(history().then(({ checkpoint }) => checkpoint(cli, flags))));
  program
    .command("log")
    .description("list checkpoints and turns, newest first")
    .option("-n, --limit <count>", "list only this many", parseCount)
    .action((flags) => reply(history().then(({ log }) => log(cli, flags))));
  program
    .command("status")
    .description("show the present state, and what changed since the last checkpoint")
    .action(() => reply(history().then(({ status }) => status(cli))));
  program
    .command("show")
    .description("print one file as a checkpoint has it")
    .argument("<id:path>")
    .action((target) => reply(history().then(({ show }) => show(cli, target))));
  program
    .command("diff")
    .usage("[options] [from [to]] [-- PATH…]")
    .description("print a patch that `git apply` takes")
    .argument("[from]", "a checkpoint; the default is the newest")
    .argument("[to]", "a checkpoint; the default is the present")
    .option("--turn <id>", "show one turn's own edits")
    .option("--stat", "list the files in place of the patch")
    .action((from, to, flags) => reply(history().then(({ diff }) => diff(cli, from, to, flags))));
  program
    .command("restore")
    .usage("[options] <id> [-- PATH…]")
    .description("put a checkpoint back exactly, saving the present first")
    .argument("<id>")
    .option("--files", "restore the working files only; leave HEAD and the index")
    .option(...HEAD)
    .option(...DRY_RUN)
    .action((id, flags) => reply(restoring().then(({ restore }) => restore(cli, id, flags))));
  program
    .command("revert")
    .usage("[options] <turn> [-- PATH…]")
    .description("take one turn back, and keep later edits")
    .argument("<turn>")
    .option(...DRY_RUN)
    .action((id, flags) => reply(restoring().then(({ revert }) => revert(cli, id, flags))));
  program
    .command("undo")
    .description("reverse the last restore, revert or undo")
    .option(...HEAD)
    .option(...DRY_RUN)
    .action((flags) => reply(restoring().then(({ undo }) => undo(cli, flags))));
  program
    .command("new")
    .description("make a workspace: a worktree beside the project, on branch NAME")
    .argument("<name>")
    .option("--base <ref>", "start from this commit; the default is HEAD")
    .option(...DRY_RUN)
    .action((name, flags) => reply(workspaces().then(({ create }) => create(cli, name, flags))));
  program
    .command("init")
    .description("make a plain folder a project, so that it gets checkpoints")
    .option(...DRY_RUN)
    .action((flags) => reply(workspaces().then(({ init }) => init(cli, flags))));
  return program;
}

/** Runs one command, and gives the process's exit code. */
export async function runCli(argv: readonly string[]): Promise<number> {
  const dashes = argv.indexOf("--");
  const words = dashes < 0 ? argv : argv.slice(0, dashes);
  const cli = new Invocation(dashes < 0 ? undefined : argv.slice(dashes + 1));
  // A reader that stops early, as `head` does, is no failure.
  process.stdout.on("error", () => {});
  let exitCode: number = Exit.done;
  const program = buildProgram(cli, async (reply) => {
    exitCode = cli.reply(await reply);
  });
  program.hook("preAction", (_, command) => {
    cli.flags = program.opts();
    checkWordsAfterDashes(cli, command.name());
  });
  try {
    await program.parseAsync(words.length === 0 ? ["--help"] : words, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return Exit.done;
    cli.flags = { json: program.opts().json ?? words.includes("--json") };
    if ((error as NodeJS.ErrnoException).code !== "EPIPE") exitCode = cli.reply(failure(cli, error));
  } finally {
    await cli.close();
  }
  return exitCode;
}

/** An empty list of paths, as from an unset variable, must not come to mean everything. */
function checkWordsAfterDashes({ afterDashes }: Invocation, command: string): void {
  if (afterDashes === undefined || command === "run") return;
  if (!TAKES_WORDS_AFTER_DASHES.includes(command)) throw usageError(`\`${command}\` takes nothing after "--".`);
  if (afterDashes.length === 0) throw usageError('No path follows "--".');
}

function failure({ terminal }: Invocation, cause: unknown): Reply {
  const error = cause instanceof CommanderError ? usageError(wordUsageProblem(cause)) : explain(cause);
  const { code, message, hint } = error;
  const result = { kind: "error", code, message, hint };
  if (process.env.COPPICE_DEBUG) console.error(error);
  return {
    result,
    aside: [`${terminal.paintAside("red", "error:")} ${plain(message)}`, `hint: ${plain(hint)}`],
    exitCode: EXIT_FOR_ERROR[code],
  };
}

function wordUsageProblem({ code, message }: CommanderError): string {
  return code === "commander.help" ? "a command is missing" : message.replace(/^error: /, "").replaceAll("\n", " ");
}

function usageError(message: string): CoppiceError {
  return new CoppiceError("usage", message, { hint: "See `coppice --help`, or `coppice COMMAND --help`." });
}

function parseCount(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number above 0.");
}
