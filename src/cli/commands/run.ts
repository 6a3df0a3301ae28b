import { isDeepStrictEqual } from "node:util";
import { CoppiceError, resolveTaskFolder } from "../../index.js";
import { runChild } from "../child.js";
import type { Invocation, Reply } from "../invocation.js";
import { plain } from "../terminal.js";
import { count, wordSkipped } from "../wording.js";
import { allocate } from "./create.js";

const LONGEST_LABEL = 200;

interface Flags {
  readonly message?: string;
  readonly dryRun?: boolean;
}

export async function run(cli: Invocation, words: readonly string[], { message, dryRun }: Flags): Promise<Reply> {
  const command = [...words, ...(cli.afterDashes ?? [])];
  // Without `--`, the -m of `run git commit -m fix` would be taken for Coppice's own.
  const isWhole = cli.afterDashes ? words.length === 0 : isDeepStrictEqual(words, cli.words.slice(-words.length));
  if (!command[0] || !isWhole) {
    throw new CoppiceError("usage", "`run` needs a command, after `--`.", {
      hint: "For example: coppice run -w fix -- npm test",
    });
  }
  const { terminal, flags } = cli;
  const start = async (cwd: string, env: NodeJS.ProcessEnv) => {
    terminal.clearProgress();
    const { exitCode, failure } = await runChild(command, { cwd, env, keepsStdoutFree: flags.json === true });
    if (failure) terminal.aside([`coppice: ${plain(failure)}`]);
    return exitCode;
  };
  if (dryRun) return plan(cli);
  if (flags.workspace === undefined && cli.findTop() === undefined) {
    const exitCode = await start(cli.folder, process.env);
    const result = { kind: "no-checkpoint", turn: null, exitCode };
    return {
      result,
      exitCode,
      aside: [
        plain(`coppice: No checkpoint was taken: ${cli.folder} is not a project. \`coppice init\` makes it one.`),
      ],
    };
  }

  const project = await cli.project();
  if (isNew(cli, project.workspaces())) {
    const { result, lines, aside, exitCode } = await allocate(cli, project, flags.workspace as string);
    if (exitCode !== 0) return { result, lines, aside: [...aside, "The command was not run."], exitCode };
    terminal.aside([...lines, ...aside].map((line) => `coppice: ${line}`));
  }
  const workspace = await cli.workspace();
  const cwd = resolveTaskFolder({ folder: cli.isInside(workspace) ? cli.folder : undefined, workspace, project });
  const {
    id,
    start: from,
    skipped,
    overlapped,
    nested,
    value: exitCode,
  } = await workspace.turn({ ...cli.options, label: message ?? labelFor(command) }, async (turn) => {
    const exitCode = await start(cwd, turn.env);
    turn.setExitCode(exitCode);
    return exitCode;
  });

  const result = {
    kind: "turn",
    turn: id,
    exitCode,
    start: from,
    workspace: workspace.name,
    path: workspace.path,
    nested,
    overlapped,
    skipped,
  };
  if (flags.json) return { result, exitCode };
  const { files } = await workspace.diff({ turn: id, patch: false });
  const again = flags.workspace === undefined ? "coppice" : `coppice -w ${plain(workspace.name)}`;
  const summary =
    files.length === 0
      ? "changed no files."
      : `changed ${count(files.length, "file")}. See them: ${again} diff --turn ${id}`;
  return {
    result,
    exitCode,
    aside: [terminal.paintAside("dim", `coppice: Turn ${id} ${summary}`), ...wordSkipped(skipped)],
  };
}

async function plan(cli: Invocation): Promise<Reply> {
  const name = cli.flags.workspace;
  const project = name === undefined ? undefined : await cli.project();
  const workspace =
    name === undefined
      ? undefined
      : isNew(cli, project?.workspaces() ?? [])
        ? await project?.planWorkspace(name)
        : project?.workspace(name);
  const result = { kind: "dry-run", path: workspace && !cli.isInside(workspace) ? workspace.path : cli.folder };
  return { result, lines: [plain(`Would run the command in ${result.path}`)] };
}

function isNew({ flags }: Invocation, workspaces: readonly { name: string }[]): boolean {
  return flags.workspace !== undefined && !workspaces.some(({ name }) => name === flags.workspace);
}

function labelFor(command: readonly string[]): string {
  const line = command
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
  const characters = [...line];
  return characters.length > LONGEST_LABEL ? `${characters.slice(0, LONGEST_LABEL - 1).join("")}…` : line;
}
