import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import type { Command } from "commander";
import {
  CoppiceError,
  mergeTestRuns,
  previewMerge,
  type QueueWorkerEvent,
  type RunnerName,
  type Shard,
  type SuiteOptions,
  type TestRunResult,
} from "../../index.js";
import { Exit } from "../exit-codes.js";
import type { Invocation, Reply } from "../invocation.js";
import { count } from "../wording.js";
import { TestProgress } from "./test-progress.js";
import { wordMergePreview, wordPlan, wordQueueEvent, wordRun, wordTimings } from "./test-wording.js";

interface Flags {
  readonly runner?: RunnerName;
  readonly files?: readonly string[];
  readonly timings?: string;
  readonly workers?: number;
  readonly shard?: Shard;
  readonly shards?: number;
  readonly at?: string;
  readonly bail?: boolean;
  readonly timeout?: number;
  readonly isolateGit?: boolean;
  readonly queue?: string;
  readonly remote?: string;
  readonly out?: string;
  readonly dryRun?: boolean;
}

export async function run(cli: Invocation, globs: readonly string[], flags: Flags): Promise<Reply> {
  const { at, workers, shard, queue, remote, bail, isolateGit, timeout: timeoutSeconds } = flags;
  const suite = await suiteOf(cli, { ...flags, files: [...(flags.files ?? []), ...globs] });
  const { tests } = await cli.project();
  if (flags.dryRun) {
    const plan = await tests.plan({ ...suite, shards: shard?.count ?? workers, sharedOnly: shard !== undefined });
    const shards = plan.shards.filter((_, index) => !shard || index + 1 === shard.index);
    const result = { ...plan, kind: "dry-run", shards };
    return { result, lines: wordPlan({ ...plan, shards }, shard ? "Shard" : "Worker", shard?.index) };
  }
  const progress = new TestProgress(cli.terminal);
  const options = {
    ...suite,
    at,
    workers,
    shard,
    queue,
    remote,
    bail,
    isolateGit,
    timeoutSeconds,
    onEvent: progress.onEvent,
  };
  return replyTo(
    cli,
    await tests.run({ ...options, signal: cli.cancellable().signal }).finally(() => progress.close()),
  );
}

export async function plan(cli: Invocation, _: Flags, command: Command): Promise<Reply> {
  const flags: Flags = command.optsWithGlobals();
  const suite = await suiteOf(cli, flags);
  const result = await (await cli.project()).tests.plan({
    ...suite,
    shards: flags.shards,
    signal: cli.cancellable().signal,
  });
  return { result, lines: wordPlan(result, "Shard") };
}

export async function merge(cli: Invocation, given: readonly string[], _: Flags, command: Command): Promise<Reply> {
  const flags: Flags = command.optsWithGlobals();
  const paths = given.map((path) => resolve(cli.folder, path));
  const out = flags.out && resolve(cli.folder, flags.out);
  const { signal } = cli.cancellable();
  if (flags.dryRun) {
    const result = await previewMerge(paths, { out, signal });
    return { result, lines: wordMergePreview(result, cli.terminal.paint) };
  }
  const merged =
    out && cli.findTop() === undefined
      ? mergeTestRuns(paths, { out, signal })
      : (await cli.project()).tests.merge(paths, { out, signal });
  return replyTo(cli, await merged);
}

export async function timings(cli: Invocation, given: readonly string[], _: Flags, command: Command): Promise<Reply> {
  const flags: Flags = command.optsWithGlobals();
  const options = { ...(await suiteOf(cli, flags)), dryRun: flags.dryRun };
  const result = await (await cli.project()).tests.timings(
    given.map((path) => resolve(cli.folder, path)),
    options,
  );
  return { result, lines: wordTimings(result) };
}

export async function worker(cli: Invocation, _: Flags, command: Command): Promise<Reply> {
  const { queue, remote, workers }: Flags = command.optsWithGlobals();
  if (queue === undefined)
    throw new CoppiceError("usage", "`test worker` needs --queue.", {
      hint: "For example: --queue redis://127.0.0.1:6379",
    });
  const onEvent = (event: QueueWorkerEvent) => cli.terminal.aside([wordQueueEvent(event)]);
  const result = await (await cli.project()).tests.worker({
    queue,
    remote,
    workers,
    onEvent,
    signal: cli.cancellable().signal,
  });
  return { result, lines: [`Stopped after ${count(result.jobs, "job")}.`] };
}

/** Words after `--` that begin with a dash are for the runner, and any others are the command. */
async function suiteOf(cli: Invocation, { runner, files, timings }: Flags): Promise<SuiteOptions> {
  const workspace = await cli.workspace();
  const words = cli.afterDashes;
  const command = words?.[0]?.startsWith("-") ? undefined : words;
  const here = cli.isInside(workspace) ? cli.folder : workspace.path;
  const folder = command ? here : nearestPackage(here, workspace.path);
  const isPath = (glob: string) =>
    isAbsolute(glob) || /^\.\.?(\/|$)/.test(glob) || (folder !== here && glob.includes("/"));
  const fromFolder = (glob: string): string => {
    if (/^!(?!\()/.test(glob)) return `!${fromFolder(glob.slice(1))}`;
    const path = relative(folder, resolve(here, glob));
    // A leading slash that leads out of the folder anchors the glob, as in `.gitignore`.
    return isPath(glob) && !(isAbsolute(glob) && path.startsWith("..")) ? `/${path || "**"}` : glob;
  };
  return {
    workspace: workspace.name,
    folder: relative(workspace.path, folder),
    runner,
    command,
    runnerArguments: command ? undefined : words,
    files: files?.map(fromFolder),
    timings: timings && resolve(cli.folder, timings),
  };
}

/** The one whose scripts `npm test` would run. */
function nearestPackage(folder: string, top: string): string {
  return folder === top || existsSync(join(folder, "package.json")) ? folder : nearestPackage(dirname(folder), top);
}

function replyTo({ terminal }: Invocation, result: TestRunResult): Reply {
  const { kind, failures, problems } = result;
  const isOnlyIncomplete =
    failures.length === 0 && problems.every((problem) => /^(evidence|report|clean-up)$/.test(problem.kind));
  const exitCode =
    kind === "passed" ? Exit.done : kind === "cancelled" || isOnlyIncomplete ? Exit.incomplete : Exit.fault;
  return { result, exitCode, lines: wordRun(result, terminal.paint) };
}
