import { availableParallelism } from "node:os";
import { CoppiceError } from "../core/errors.js";
import { pruneEvidence } from "../evidence/retention.js";
import type { ProjectContext } from "../workspaces/context.js";
import { Crew } from "./crew.js";
import { MOST_SHARDS, planShards, requireCount, weigh } from "./planning/plan.js";
import { Weights } from "./planning/weights.js";
import type { TestRunOptions, TestRunResult } from "./public.js";
import { Journal } from "./records/journal.js";
import { plannedFiles } from "./records/record.js";
import { Run } from "./run.js";
import { fixSubject } from "./subject.js";
import { describeSuite, harnessFor, workspaceFor } from "./suite.js";

export const MOST_WORKERS = 64;
/** Each worker is a copy of the project and its dependencies, so more than this must be asked for. */
const MOST_WORKERS_UNASKED = 8;
/** What a timer can hold. */
const LONGEST_TIMEOUT_SECONDS = 2_000_000;

export async function runTests(context: ProjectContext, given: TestRunOptions): Promise<TestRunResult> {
  const options = withSettings(context, given);
  const { shard, at, workers } = options;
  const { startupSeconds } = context.config.test;
  const session = context.session(workspaceFor(context, options));
  const suite = describeSuite(context, session.path, options);
  const weights = new Weights(context, session.path, suite.folder, options.timings);
  const [shared, local] = [weights.shared, weights.local];
  // A suite that cannot be found is refused before any worker is made.
  if (at === undefined) harnessFor(suite, session.path, async () => []);

  options.onEvent?.({ kind: "preparing" });
  const subject = await fixSubject(session, at, options);
  const store = await context.requireStore(options);
  await pruneEvidence(store, context.config.evidence.keepDays);
  const { workspace, checkpoint, source } = subject;
  const run = new Run(
    await Journal.begin(store, { workspace, checkpoint, source, folder: suite.folder, shard }),
    options,
  );
  const crew = new Crew(context, run, subject, suite, options.isolateGit ?? false);

  const work = async () => {
    const listing = await crew.list(workers);
    if (listing === undefined) return;
    const { command, conflict } = listing;
    const shards = shard ? planShards(listing.files, shared, startupSeconds, shard.count).shards : [listing];
    run.tell({ kind: "plan", command, shards: shards.map(({ files }) => files) });
    const files = plannedFiles(run.journal.record);
    const count = Math.min(conflict ? 1 : workers, files.length);
    if (count < Math.min(workers, files.length)) run.note(`One worker runs all files: ${conflict}.`);
    run.announce({ kind: "started", run: run.folder, files: files.length, workers: count });
    if (count > 0) await crew.runFiles(weigh(files, local, startupSeconds), count);
  };
  const result = await run.carryOut(() => work().finally(() => crew.dismiss()));
  // Weights are a convenience, and no reason to withhold a result.
  if (!shard) await weights.learn(result.workers, result.id).catch(() => {});
  return result;
}

export function withSettings(context: ProjectContext, options: TestRunOptions): TestRunOptions & { workers: number } {
  const { workers: configured, timeoutMinutes } = context.config.test;
  const { shard, timeoutSeconds = timeoutMinutes && timeoutMinutes * 60 } = options;
  const workers = options.workers ?? configured ?? Math.min(availableParallelism(), MOST_WORKERS_UNASKED);
  requireCount(workers, MOST_WORKERS, "The number of workers");
  if (shard) requireCount(shard.index, requireCount(shard.count, MOST_SHARDS, "The number of shards"), "The shard");
  if (timeoutSeconds !== undefined && !(timeoutSeconds > 0 && timeoutSeconds <= LONGEST_TIMEOUT_SECONDS)) {
    throw new CoppiceError("usage", `The time-out must be above 0 and at most ${LONGEST_TIMEOUT_SECONDS} seconds.`, {
      hint: "Leave it out for none.",
    });
  }
  return { ...options, workers, timeoutSeconds };
}
