import { type Command, InvalidArgumentError } from "commander";
import type { Shard } from "../../index.js";
import { type Declare, DRY_RUN, parseCount } from "./shared.js";

const tests = () => import("../commands/tests.js");

const REMOTE = ["--remote <name>", "the git remote through which the checkpoint reaches a queue's workers"] as const;
const SECONDS_IN = { "": 1, s: 1, m: 60, h: 3600 };

/** Commander gives an option that a command shares with its parent to the parent, so the handlers read both. */
export const declareTests: Declare = (program, act) => {
  program.commandsGroup("Tests:");
  const test = withSuite(program.command("test"))
    .usage("[options] [glob...] [-- COMMAND…]")
    .argument("[glob...]", "the same as --files")
    .description("run the test suite in isolated workers; COMMAND may hold {files} and {report}")
    .option("--workers <count>", "how many run at once; the default is one for each core, up to 8", parseCount)
    .option("--shard <i/n>", "run only this part of the suite, such as 2/3", parseShard)
    .option("--at <id>", "test this checkpoint; the default is the present")
    .option("--bail", "stop at the first file that fails")
    .option("--timeout <time>", "stop after this long, such as 90s or 20m", parseSeconds)
    .option("--isolate-git", "let git find no repository when it is started below a worker's top")
    .option("--queue <url>", "hand the files to `test worker` on other machines, through this Redis")
    .option(...REMOTE)
    .option(...DRY_RUN)
    .action(act(tests, "run"));
  withSuite(test.command("plan"))
    .usage("[options] [-- COMMAND…]")
    .description("show how the suite is split")
    .option("--shards <count>", "into how many parts", parseCount)
    .action(act(tests, "plan"));
  test
    .command("merge")
    .description("join the shards' runs into one report, which is red if any is missing")
    .argument("<path...>", "folders or ZIPs from `evidence export`, or a folder that holds them")
    .option("--out <folder>", "also write the merged run here; then no project is needed")
    .option(...DRY_RUN)
    .action(act(tests, "merge"));
  test
    .command("timings")
    .description("update the timings file, and say how stale it was")
    .argument("[report...]", "JUnit or Vitest JSON reports; the default is the latest run's")
    .option("--timings <file>", "the file to update; the default is coppice-timings.json")
    .option(...DRY_RUN)
    .action(act(tests, "timings"));
  test
    .command("worker")
    .description("run the jobs of a queue until stopped")
    .option("--queue <url>", "the Redis to serve, such as redis://127.0.0.1:6379")
    .option("--workers <count>", "how many jobs run at once; the default is 1", parseCount)
    .option(...REMOTE)
    .action(act(tests, "worker"));
};

function withSuite(command: Command): Command {
  return command
    .option("--runner <name>", "vitest, jest, node or playwright; the default is detected")
    .option("--files <glob>", "only these test files; may be repeated", (glob, earlier: string[] = []) => [
      ...earlier,
      glob,
    ])
    .option("--timings <file>", "seconds by test file; the default is coppice-timings.json");
}

function parseShard(text: string): Shard {
  const [, index = 0, count = 0] = (/^(\d+)\/(\d+)$/.exec(text.trim()) ?? []).map(Number);
  if (index >= 1 && index <= count) return { index, count };
  throw new InvalidArgumentError("It must be I/N, with I from 1 to N.");
}

function parseSeconds(text: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?)([smh]?)$/.exec(text.trim()) ?? [];
  if (Number(amount) > 0) return Number(amount) * SECONDS_IN[unit as keyof typeof SECONDS_IN];
  throw new InvalidArgumentError("It must be seconds, or a number with s, m or h.");
}
