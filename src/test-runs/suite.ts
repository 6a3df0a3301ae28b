import { statSync } from "node:fs";
import { join } from "node:path";
import { ROOT_WORKSPACE } from "../checkpoints/locked-workspace.js";
import { CoppiceError, ifExists } from "../core/errors.js";
import { byBytes, toBytePath, toText } from "../core/paths.js";
import { pathInside } from "../core/selection.js";
import { matcher } from "../evidence/globs.js";
import type { ProjectContext } from "../workspaces/context.js";
import type { SuiteOptions, TestRunOptions } from "./public.js";
import { CommandRunner, FILES } from "./runners/command-runner.js";
import { detectRunner } from "./runners/detect.js";
import { KnownRunner } from "./runners/known-runner.js";
import type { Listing, Runner, Site } from "./runners/runner.js";
import { withRest } from "./runners/whole-script.js";

/** Which tests are meant, with the settings applied. It is plain data, so that it can go through a queue. */
export interface Suite {
  /** From the top of the workspace, which is "". */
  readonly folder: string;
  readonly runner?: string;
  readonly runnerArguments: readonly string[];
  readonly command?: string | readonly string[];
  readonly globs: readonly string[];
}

/** A suite in one checkout. */
export interface Harness {
  readonly runner: Runner;
  /** What the project's test script runs ahead of the runner. */
  readonly before: readonly string[];
  /** The project's test script starts something else, which Coppice cannot split. */
  readonly isGuess?: boolean;
  /** In order, each file once, and never none. */
  list(site: Site): Promise<Listing>;
}

export const MOST_TEST_FILES = 100_000;

export function workspaceFor(context: ProjectContext, { workspace }: Pick<SuiteOptions, "workspace">): string {
  const opened = context.workspaces().find(({ path }) => path === context.layout.opened?.workTree);
  return workspace ?? opened?.name ?? ROOT_WORKSPACE;
}

export function folderIn(top: string, folder: string | undefined): string {
  return folder ? toText(pathInside(toBytePath(top), folder)) : "";
}

export function describeSuite(context: ProjectContext, top: string, options: TestRunOptions): Suite {
  const settings = context.config.test;
  const { runnerArguments = [], files = [] } = options;
  const isRunnerAskedFor = options.runner !== undefined || runnerArguments.length > 0;
  const command = options.command ?? (isRunnerAskedFor ? undefined : settings.command);
  if (command !== undefined && [command].flat()[0]?.trim() === "")
    throw new CoppiceError("usage", "The test command is empty.", { hint: "For example: -- pytest {files}" });
  if (command !== undefined && !takesFiles(command) && (files.length > 0 || options.shard)) {
    throw new CoppiceError("usage", `The command has no ${FILES}, so it cannot be given some of the files.`, {
      hint: `Put ${FILES} where the command takes them, or leave out --files and --shard.`,
    });
  }
  // The settings describe the suite at the top, which is the only one that they can name files of.
  const folder = options.command === undefined && command !== undefined ? "" : folderIn(top, options.folder);
  const globs = files.length > 0 || folder !== "" ? files : settings.files;
  return { folder, runner: options.runner ?? settings.runner, runnerArguments, command, globs };
}

/** `filesIn` gives all files of the suite's folder that a checkpoint covers. */
export function harnessFor(suite: Suite, top: string, filesIn: () => Promise<readonly string[]>): Harness {
  const { command, globs } = suite;
  const folder = join(top, suite.folder);
  if (!ifExists(() => statSync(folder))?.isDirectory())
    throw new CoppiceError("not-found", `There is no folder "${suite.folder}" to test.`, { hint: "Check the path." });
  const isWanted = globs.length > 0 ? matcher(globs) : () => true;
  const narrow = ({ files, conflict }: Listing) => ({ files: requireSome(suite, files.filter(isWanted)), conflict });

  if (command !== undefined) {
    const lister = takesFiles(command) && globs.length === 0 ? knownRunner(suite, folder).runner : undefined;
    const find = async (site: Site) => narrow((await lister?.list(site)) ?? { files: await filesIn() });
    const runner = new CommandRunner(command, takesFiles(command) ? find : undefined);
    return { runner, before: [], list: (site) => runner.list(site) };
  }
  const { runner: known, step, isGuess } = knownRunner(suite, folder);
  const runner = step?.rest && globs.length === 0 ? withRest(known, step.rest) : known;
  return { runner, before: step?.before ?? [], isGuess, list: async (site) => narrow(await runner.list(site)) };
}

/** As far as can be told without asking a runner. */
export async function mostFilesOf(
  { command, globs }: Suite,
  filesIn: () => Promise<readonly string[]>,
): Promise<number> {
  if (command !== undefined && !takesFiles(command)) return 1;
  return globs.length === 0 ? Infinity : Math.max(1, (await filesIn()).filter(matcher(globs)).length);
}

function takesFiles(command: string | readonly string[]): boolean {
  return [command].flat().some((word) => word.includes(FILES));
}

function knownRunner(suite: Suite, folder: string) {
  const { dialect, step, isGuess } = detectRunner(folder, suite.runner) ?? {};
  if (dialect) return { runner: new KnownRunner(dialect, step, suite.runnerArguments), step, isGuess };
  throw new CoppiceError("usage", "No test runner was found: not Vitest, Jest, node:test or Playwright.", {
    hint: `Name one with --runner, or give files and a command: coppice test --files 'tests/*.py' -- pytest ${FILES}`,
  });
}

function requireSome({ globs }: Suite, found: readonly string[]): string[] {
  const files = [...new Set(found)].sort(byBytes);
  if (files.length > MOST_TEST_FILES) {
    throw new CoppiceError("too-large", `There are ${files.length} test files; the limit is ${MOST_TEST_FILES}.`, {
      hint: "Narrow them with --files.",
    });
  }
  if (files.length > 0) return files;
  const message = globs.length > 0 ? `No test file matches ${globs.join(" or ")}.` : "The runner found no test files.";
  throw new CoppiceError("not-found", message, {
    hint: "Paths count from the suite's folder, and ignored files are not tested.",
  });
}
