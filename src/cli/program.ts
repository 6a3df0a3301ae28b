import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { answerFailure } from "../agents/answer.js";
import { SERVED_COMMANDS } from "../daemon/protocol.js";
import { CoppiceError, explain } from "../index.js";
import { DECLARATIONS } from "./declarations/all.js";
import type { Act } from "./declarations/shared.js";
import { EXIT_FOR_ERROR, EXIT_HELP, Exit } from "./exit-codes.js";
import { describeFailure } from "./failure.js";
import { glanceAt } from "./glance.js";
import type { Invocation, Reply } from "./invocation.js";
import { OutputEnded, plain } from "./terminal.js";

const SANDBOX_HINT =
  "Codex's sandbox keeps commands from writing under .git. Use the tools of `coppice mcp`, which runs outside it.";

export function buildProgram(cli: Invocation, reply: (reply: Promise<Reply>) => Promise<void>): Command {
  const program = new Command("coppice")
    .description("Git workspaces and exact, fast checkpoints for coding agents.")
    .version(manifest.version)
    .option("-C <dir>", "work as if started in this folder")
    .option("-w, --workspace <name>", "work in this workspace")
    .option("--json", "print one JSON object")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      outputError: () => {},
      // Help is laid out for the terminal of the process that prints it.
      writeOut: (text) => [cli.requireOwnProcess(), cli.host.screen.write(1, text)],
    })
    .addHelpText("after", EXIT_HELP)
    .exitOverride();

  const act: Act =
    (load, handler) =>
    async (...args) =>
      reply((await load())[handler](cli, ...(args as never[])));
  for (const declare of DECLARATIONS) declare(program, act);
  return program;
}

/** Runs one command, and gives its exit code. */
export async function runCli(cli: Invocation): Promise<number> {
  const { words } = cli;
  let exitCode: number = Exit.done;
  const program = buildProgram(cli, async (reply) => {
    exitCode = cli.reply(await reply);
  });
  program.hook("preAction", (_, command) => {
    if (!SERVED_COMMANDS.has(command.name())) cli.requireOwnProcess();
    cli.flags = program.opts();
    checkWordsAfterDashes(cli, command);
  });
  try {
    await program.parseAsync(words.length === 0 ? ["--help"] : words, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return Exit.done;
    // A failure may be the daemon's alone.
    cli.requireOwnProcess();
    cli.flags = { json: program.opts().json ?? words.includes("--json") };
    if (!(explain(error).cause instanceof OutputEnded)) exitCode = cli.reply(failure(cli, program, error));
  }
  return exitCode;
}

/** A command's usage says what may follow `--`. An empty list of paths, as from an unset variable, must not come to mean everything. */
function checkWordsAfterDashes({ afterDashes }: Invocation, command: Command): void {
  if (afterDashes === undefined) return;
  const [, expected] = /-- ([A-Z]+)/.exec(command.usage()) ?? [];
  if (expected === undefined) throw usageError(`\`${command.name()}\` takes nothing after "--".`, command);
  if (afterDashes.length === 0) throw usageError(`No ${expected.toLowerCase()} follows "--".`, command);
}

function failure({ terminal, words }: Invocation, program: Command, cause: unknown): Reply {
  const command = program.commands.find((known) => known.name() === glanceAt(words).command);
  const error = cause instanceof CommanderError ? usageError(wordUsageProblem(cause), command) : explain(cause);
  const result = { ...describeFailure(error), ...(isKeptFromStore(error) && { hint: SANDBOX_HINT }) };
  const { code, message, hint } = result;
  if (process.env.COPPICE_DEBUG) console.error(error);
  if (command?.name() === "hook") return { result, ...answerFailure(error) };
  return {
    result,
    aside: [`${terminal.paintAside("red", "error:")} ${plain(message)}`, `hint: ${plain(hint)}`],
    exitCode: EXIT_FOR_ERROR[code],
  };
}

function isKeptFromStore({ cause }: CoppiceError): boolean {
  return process.env.CODEX_THREAD_ID !== undefined && (cause as NodeJS.ErrnoException | undefined)?.code === "EROFS";
}

function wordUsageProblem({ code, message }: CommanderError): string {
  return code === "commander.help" ? "a command is missing" : message.replace(/^error: /, "").replaceAll("\n", " ");
}

function usageError(message: string, command: Command | undefined): CoppiceError {
  const pathOf = (to: Command): string => (to.parent ? `${pathOf(to.parent)} ${to.name()}` : to.name());
  return new CoppiceError("usage", message, { hint: `See \`${command ? pathOf(command) : "coppice"} --help\`.` });
}
