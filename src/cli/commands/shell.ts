import { writeFileSync } from "node:fs";
import type { Argument, Command, Option } from "commander";
import { resolveTaskFolder } from "../../index.js";
import type { Invocation, Reply } from "../invocation.js";
import { SHELL_SCRIPTS } from "../shell-scripts.js";
import { plain } from "../terminal.js";
import { allocate } from "./create.js";

export async function path(cli: Invocation, name: string): Promise<Reply & { result: { path: string } }> {
  const folder = resolveTaskFolder({ workspace: (await cli.project()).workspace(name) });
  const result = { kind: "path", name, path: folder };
  // `cd "$(coppice path NAME)"` needs it exactly.
  return { result, lines: [cli.host.screen.isTerminal(1) ? plain(folder) : folder] };
}

export async function switchTo(cli: Invocation, name: string, { create }: { create?: boolean }): Promise<Reply> {
  const made = create ? await allocate(cli, await cli.project(), name) : undefined;
  const { result, lines } = await path(cli, name);
  const aside = [...(made?.lines ?? []), ...(made?.aside ?? [])];
  if (askShellToEnter(result.path)) return { result, aside, exitCode: made?.exitCode };
  const shell = /(zsh|fish)$/.exec(cli.host.env.SHELL ?? "")?.[0] ?? "bash";
  const line = shell === "fish" ? "coppice completion fish | source" : `eval "$(coppice completion ${shell})"`;
  const hint = `hint: To let \`switch\` change folder, add this to your shell's startup file: ${line}`;
  return { result, lines, aside: [...aside, hint], exitCode: made?.exitCode };
}

/** A program cannot change its shell's folder, so the shell's function passes a file to write it in. */
export function askShellToEnter(folder: string): boolean {
  const file = process.env.COPPICE_CD_FILE;
  if (file) writeFileSync(file, folder);
  return Boolean(file);
}

export async function completion(_cli: Invocation, shell: keyof typeof SHELL_SCRIPTS): Promise<Reply> {
  const result = { kind: "completion", shell, script: SHELL_SCRIPTS[shell] };
  return { result, lines: [result.script] };
}

/** Gets the words so far, of which the last is being typed, and prints what that one could be. */
export async function complete(cli: Invocation, _flags: unknown, self: Command): Promise<Reply> {
  const words = [...(cli.afterDashes ?? [])];
  const typed = words.pop() ?? "";
  const all = words.includes("--")
    ? []
    : await findCandidates(cli, self.parent as Command, words, typed).catch(() => []);
  const result = {
    kind: "candidates",
    candidates: all.filter((word) => word.startsWith(typed) && word === plain(word)),
  };
  return { result, lines: result.candidates };
}

async function findCandidates(
  cli: Invocation,
  program: Command,
  words: readonly string[],
  typed: string,
): Promise<string[]> {
  let command = program;
  let awaiting: Option | undefined;
  let given = 0;
  const options = () => [...new Set([...command.options, ...program.options])];
  for (const word of words) {
    const subcommand = command.commands.find((other) => other.name() === word);
    if (awaiting?.short === "-C") cli.flags = { ...cli.flags, C: word };
    if (awaiting) awaiting = undefined;
    else if (word.startsWith("-"))
      awaiting = options().find(({ long, short, required }) => required && [long, short].includes(word));
    else if (subcommand) command = subcommand;
    else given++;
  }
  if (awaiting) return valuesFor(cli, /workspace|removed/.exec(awaiting.flags)?.[0], awaiting);
  if (typed.startsWith("-")) return [...options().map(({ long, short }) => long ?? `${short}`), "--help"];
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[given] ?? (last?.variadic ? last : undefined);
  const subcommands = command
    .createHelp()
    .visibleCommands(command)
    .map((other) => other.name());
  return [...subcommands, ...(argument ? await valuesFor(cli, argument.name(), argument) : [])];
}

/** What a value is called in the help says what it can be. */
async function valuesFor(
  cli: Invocation,
  name: string | undefined,
  { argChoices }: Argument | Option,
): Promise<string[]> {
  if (name === "workspace") return (await cli.project()).workspaces().map((workspace) => workspace.name);
  if (name === "removed") return [...new Set((await cli.project()).removedWorkspaces().map((removed) => removed.name))];
  return argChoices ?? [];
}
