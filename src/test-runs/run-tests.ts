import { availableParallelism } from "node:os";
import { parseCheckpointId } from "../checkpoints/records.js";
import { CoppiceError } from "../core/errors.js";
import type { ProjectContext } from "../workspaces/context.js";
import type { Crew } from "./crew.js";
import { MOST_SHARDS, planShards, requireCount, weigh } from "./planning/plan.js";
import { Weights } from "./planning/weights.js";
import type { TestRunOptions, TestRunResult } from "./public.js";
import { openDispatch } from "./queue/dispatch.js";
import { plannedFiles } from "./records/record.js";
import type { Run } from "./run.js";
import { startRun } from "./start-run.js";
import { fixSubject, type Subject } from "./subject.js";
import { describeSuite, harnessFor, workspaceFor } from "./suite.js";

export const MOST_WORKERS = 64;
/** Each worker is a copy of the project and its dependencies, so more than this must be asked for. */
const MOST_WORKERS_UNASKED = 8;
/** What a timer can hold. */
const LONGEST_TIMEOUT_SECONDS = 2_000_000;

export async function runTests(context: ProjectContext, given: TestRunOptions): Promise<TestRunResult> {
  const options = withSettings(context, given);
  const { shard, workers, isolateGit } = options;
  const { startupSeconds } = context.config.test;
  const workspace = workspaceFor(context, options);
  const at = options.at === undefined ? undefined : parseCheckpointId(options.at, workspace);
  const session = context.session(at?.workspace ?? workspace);
  const suite = describeSuite(context, session.path, options);
  const weights = new Weights(context, session.path, suite.folder, options.timings);
  const [shared, local] = [weights.shared, weights.local];
  // A suite that cannot be found is refused before any worker is made.
  if (at === undefined) harnessFor(suite, session.path, async () => []);

  const queue = options.queue === undefined ? undefined : await openDispatch(context, options.queue, options.remote);

  const work = async (run: Run, crew: Crew, subject: Subject) => {
    const listing = await crew.list(queue ? 1 : workers);
    if (listing === undefined) return;
    const { command, conflict } = listing;
    const shards = shard ? planShards(listing.files, shared, startupSeconds, shard.count).shards : [listing];
    run.tell({ kind: "plan", command, shards: shards.map(({ files }) => files) });
    const items = weigh(plannedFiles(run.journal.record), local, startupSeconds);
    if (queue) {
      await crew.dismiss();
      return queue.dispatch(run, { session, subject, suite, items, jobs: given.workers, isolateGit });
    }
    if (conflict && Math.min(workers, items.length) > 1) run.note(`One worker runs all files: ${conflict}.`);
    await crew.runFiles(items, Math.min(conflict ? 1 : workers, items.length));
  };
  const result = await fixSubject(session, at?.id, options)
    .then((subject) => startRun(context, subject, suite, options, (run, crew) => work(run, crew, subject)))
    .finally(() => queue?.close());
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
