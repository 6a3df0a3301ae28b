import { existsSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Job, Queue } from "bullmq";
import type { Session } from "../../checkpoints/session.js";
import { DAY_MS } from "../../core/config.js";
import { explain } from "../../core/errors.js";
import { RECEIPT } from "../../evidence/manifest.js";
import { timeOfRun } from "../../evidence/runs.js";
import { shipCheckpoint } from "../../handover/shipment.js";
import type { ProjectContext } from "../../workspaces/context.js";
import { Merger, readPart } from "../merging.js";
import { balance, type Item, totalCost } from "../planning/balance.js";
import type { TestProblem } from "../public.js";
import type { Run } from "../run.js";
import type { Subject } from "../subject.js";
import type { Suite } from "../suite.js";
import { Connection, JOB_FORMAT, type JobAnswer, type JobData, POLL_MS, PREFIX } from "./connection.js";

export interface Order {
  readonly session: Session;
  readonly subject: Subject;
  readonly suite: Suite;
  readonly items: readonly Item[];
  /** The default is one for every ten seconds of tests, from 2 to 32. */
  readonly jobs?: number;
  readonly isolateGit?: boolean;
}

const REFS = "refs/coppice/tests/";
const HEARTBEAT_MS = 10_000;
const JOB_MS = 10_000;
const [FEWEST_JOBS, MOST_JOBS] = [2, 32];
/** A worker that is stopped, or cannot fetch, hands its job back for another to try. */
const RETRIES = { attempts: 5, backoff: { type: "fixed", delay: 500 } };
/** For the jobs of a run that has died, which nobody else will remove. */
const FORGET = { removeOnComplete: { age: 3600 }, removeOnFail: { age: 3600 } };
/** How long a run that has been stopped waits for the evidence of the jobs that were going on. */
const FAREWELL_MS = 15_000;

export async function openDispatch(context: ProjectContext, url: string, remote: string | undefined) {
  return new Dispatch(await Connection.open(context, url, remote, false));
}

/** Has a run's files run by whoever serves the queue, and takes each job's result in once. */
class Dispatch {
  private readonly queue: Queue<JobData, JobAnswer>;

  constructor(private readonly connection: Connection) {
    this.queue = new connection.bullmq.Queue(connection.name, { connection: connection.redis, prefix: PREFIX });
    // Each failed command is reported where it is awaited.
    this.queue.on("error", () => {});
  }

  async dispatch(run: Run, order: Order): Promise<void> {
    const { connection, queue } = this;
    const { session, subject, suite, items, isolateGit } = order;
    const { id } = run.journal.record.header;
    const wanted = order.jobs ?? Math.max(FEWEST_JOBS, Math.min(MOST_JOBS, Math.ceil(totalCost(items) / JOB_MS)));
    if (items.length === 0) return;
    const shares = balance(items, Math.min(wanted, items.length));
    const ref = REFS + id;
    const options = { remote: connection.remote.name, signal: run.signal };
    const { commit } = await session.locked(options, (held) => shipCheckpoint(held, subject.snapshot, ref, options));
    // Taking in one job's evidence may last longer than the other jobs wait for a sign of life.
    const heartbeat = setInterval(() => run.signal.aborted || connection.keepAlive(id).catch(() => {}), HEARTBEAT_MS);
    try {
      await connection.keepAlive(id);
      const jobs = await queue.addBulk(
        shares.map((share) => ({
          name: id,
          data: { format: JOB_FORMAT, run: id, commit, suite, isolateGit, files: share.map(({ name }) => name) },
          opts: { ...RETRIES, ...FORGET },
        })),
      );
      run.announce({ kind: "started", run: run.folder, files: items.length, workers: jobs.length });
      if ((await queue.getWorkersCount()) === 0)
        run.note(`No \`coppice test worker\` serves queue "${connection.name}" yet.`);
      await this.gather(run, jobs);
    } catch (error) {
      throw connection.explain(error);
    } finally {
      clearInterval(heartbeat);
      await this.deleteRefs(run, ref).catch((error) => {
        run.note(`${ref} could not be deleted from ${options.remote}: ${explain(error).message}`);
      });
    }
  }

  async close(): Promise<void> {
    await this.queue.close();
    this.connection.redis.disconnect();
  }

  /** With its own go those that killed runs have left: this machine's at once, and any other's after a day. */
  private async deleteRefs(run: Run, own: string): Promise<void> {
    const { remote } = this.connection;
    const hasEnded = (id: string) =>
      existsSync(join(dirname(run.folder), id, RECEIPT)) || Date.parse(timeOfRun(id)) < Date.now() - DAY_MS;
    const refs = await remote.list([`${REFS}*`]);
    for (const ref of new Set([own, ...refs.keys()]))
      if (ref === own || hasEnded(ref.slice(REFS.length)))
        await remote.swap(ref, { from: refs.get(ref), to: undefined });
  }

  private async gather(run: Run, jobs: readonly Job<JobData, JobAnswer>[]): Promise<void> {
    const { connection } = this;
    const { id } = run.journal.record.header;
    // The jobs are stopped from here, and this run says why.
    const merger = new Merger(run.folder, (entry) =>
      entry.kind === "problem" && entry.problem.kind === "not-run" ? undefined : run.tell(entry),
    );
    const open = new Set(jobs);
    for (let deadline = Infinity; open.size > 0 && performance.now() < deadline; ) {
      if (run.signal.aborted) deadline = Math.min(deadline, performance.now() + FAREWELL_MS);
      if (run.signal.aborted) await connection.endRun(id);
      for (const job of open) {
        const state = await job.getState();
        const hasEnded = state === "completed" || state === "failed" || state === "unknown";
        if (!hasEnded && (state === "active" || !run.signal.aborted)) continue;
        if (hasEnded) await this.takeIn(run, merger, job, `job-${jobs.indexOf(job) + 1}`);
        open.delete(job);
        await this.queue.remove(job.id as string);
      }
      if (open.size > 0) await setTimeout(POLL_MS);
    }
    await connection.endRun(id);
  }

  /** BullMQ lets only the attempt that still holds a job complete it, so there is one answer at most. */
  private async takeIn(run: Run, merger: Merger, { id, data }: Job<JobData, JobAnswer>, label: string): Promise<void> {
    const complain = (problem: TestProblem) => run.tell({ kind: "problem", problem });
    const { returnvalue: key, failedReason } = (await this.queue.getJob(id as string)) ?? {};
    if (!key) {
      const message = `No worker could finish ${label}: ${failedReason ?? "it was dropped."}`;
      if (!run.signal.aborted) complain({ kind: "missing-report", message, paths: data.files });
      return;
    }
    const file = join(run.folder, `${label}.zip`);
    try {
      await this.connection.takeParcel(key, file);
      await merger.add(await readPart(file), label);
    } catch (error) {
      complain({ kind: "evidence", message: `What ${label} sent could not be taken in: ${explain(error).message}` });
    } finally {
      rmSync(file, { force: true });
    }
  }
}
