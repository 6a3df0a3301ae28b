import type { RunnerName } from "../public.js";

/** What a dialect builds a command line from. */
export interface Launch {
  readonly cwd: string;
  /** The arguments that the project's test script gives the runner. */
  readonly script: readonly string[];
  /** Those that this run adds. */
  readonly given: readonly string[];
  /** Writes a script for the runner to load, and gives its path. */
  tool(name: string, source: string): string;
  /** A folder that outlasts the run. */
  readonly cache: string;
}

/** What a listing has found. `detail` is for the dialect's own use. */
export interface Found {
  readonly files: readonly string[];
  readonly conflict?: string;
  readonly detail?: string;
}

/** How one test runner is asked for its files, and made to run exactly some of them. */
export interface Dialect {
  readonly name: RunnerName;
  /** The command, where no script gives one. */
  readonly program: readonly string[];
  /** Matches a script's step that starts the runner, up to where the runner's arguments begin. */
  readonly invocation: RegExp;
  /** What shows that a project uses it, without a script: a dependency, or a configuration file. */
  readonly dependency?: string;
  readonly configuration?: RegExp;
  /** The arguments for a listing, which is to be printed, or written to `output`. */
  list(launch: Launch, output: string): readonly string[];
  /** `output` is what the listing gave. */
  found(output: string): Found;
  /** `files` are absolute. */
  run(launch: Launch, files: readonly string[], detail: string | undefined): readonly string[];
}

/** Names the file from which a reporter learns its task. */
export const TASK_VARIABLE = "COPPICE_TEST_TASK";

/**
 * The start of every reporter. A reporter appends lines of JSON to `task.output`: a result as each
 * file ends, `{error}` for a failure outside any test, and `{end}` last, to show that nothing is missing.
 */
export const REPORTER_PRELUDE = `
const fs = require("node:fs");
const task = JSON.parse(fs.readFileSync(process.env.${TASK_VARIABLE}, "utf8"));
const emit = (event) => fs.appendFileSync(task.output, JSON.stringify(event) + "\\n");
const describe = (error) => String(error?.stack || error?.message || error?.value || error);
`;
