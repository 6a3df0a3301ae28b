import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { CoppiceError, explain } from "../index.js";
import { DECLARATIONS } from "./declarations/all.js";
import type { Act } from "./declarations/shared.js";
import { EXIT_FOR_ERROR, EXIT_HELP, Exit } from "./exit-codes.js";
import { Invocation, type Reply } from "./invocation.js";
import { plain } from "./terminal.js";

export function buildProgram(cli: Invocation, reply: (reply: Promise<Reply>) => Promise<void>): Command {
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

  const act: Act =
    (load, handler) =>
    async (...args) =>
      reply((await load())[handler](cli, ...(args as never[])));
  for (const declare of DECLARATIONS) declare(program, act);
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
    checkWordsAfterDashes(cli, command);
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

/** A command's usage says what may follow `--`. An empty list of paths, as from an unset variable, must not come to mean everything. */
function checkWordsAfterDashes({ afterDashes }: Invocation, command: Command): void {
  if (afterDashes === undefined) return;
  const [, expected] = /-- ([A-Z]+)…/.exec(command.usage()) ?? [];
  if (expected === undefined) throw usageError(`\`${command.name()}\` takes nothing after "--".`);
  if (afterDashes.length === 0) throw usageError(`No ${expected.toLowerCase()} follows "--".`);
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
