import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CoppiceError, explain } from "../../core/errors.js";
import { throwIfAborted } from "../../core/pace.js";
import { exportRun } from "../../evidence/export.js";
import type { ProjectContext } from "../../workspaces/context.js";
import { requireCount } from "../planning/plan.js";
import type { QueueWorkerOptions, QueueWorkerResult, TestEvent, TestRunResult } from "../public.js";
import { MOST_WORKERS } from "../run-tests.js";
import { runAlone, startRun } from "../start-run.js";
import type { Subject } from "../subject.js";
import { folderIn } from "../suite.js";
import { Connection, JOB_FORMAT, type JobAnswer, type JobData, POLL_MS, PREFIX } from "./connection.js";
import { receiveSubject } from "./inbox.js";

/** A job whose worker has not been heard from for `lockDuration` goes back into the queue. */
const LIVENESS = { lockDuration: 15_000, stalledInterval: 1000, maxStalledCount: 3 };

export async function serveQueue(context: ProjectContext, options: QueueWorkerOptions): Promise<QueueWorkerResult> {
  const { signal = new AbortController().signal, onEvent } = options;
  const concurrency = requireCount(options.workers ?? 1, MOST_WORKERS, "The number of workers");
  const connection = await Connection.open(context, options.queue, options.remote, true);
  const server = new JobServer(context, connection, signal, onEvent);
  const settings = { connection: connection.redis, prefix: PREFIX, concurrency, ...LIVENESS };
  const worker = new connection.bullmq.Worker<JobData, JobAnswer>(
    connection.name,
    (job) => server.serve(job.data),
    settings,
  );
  let lastComplaint = "";
  const complain = (error: unknown) => {
    const { message } = explain(error);
    if (message !== lastComplaint && !signal.aborted) onEvent?.({ kind: "note", message });
    lastComplaint = message;
  };
  worker.on("error", complain).on("failed", (_, error) => complain(error));
  try {
    await worker.waitUntilReady();
    onEvent?.({ kind: "listening", queue: connection.name });
    if (!signal.aborted) await once(signal, "abort");
  } finally {
    // Without Redis, handing a job back would wait for ever; it is found stalled instead.
    await worker.close(connection.redis.status !== "ready");
    connection.redis.disconnect();
    await server.idle();
  }
  return { kind: "stopped", jobs: server.finished };
}

/** Runs each job as a run of its own, and answers with its export. */
class JobServer {
  finished = 0;
  private readonly running = new Set<Promise<unknown>>();
  private received: { commit: string; subject: Promise<Subject> } | undefined;

  constructor(
    private readonly context: ProjectContext,
    private readonly connection: Connection,
    private readonly signal: AbortSignal,
    private readonly onEvent: QueueWorkerOptions["onEvent"],
  ) {}

  async serve(job: JobData): Promise<JobAnswer> {
    const { context, connection } = this;
    if (job.format !== JOB_FORMAT || !/^[0-9a-f]{40,64}$/.test(job.commit))
      throw new CoppiceError("usage", "The job comes from another version of Coppice.", { hint: "Use one version." });
    if (!(await connection.isAlive(job.run))) return null;
    const running = this.run(job);
    this.running.add(running);
    const result = await running.finally(() => this.running.delete(running));
    // A worker that is stopping hands its job back.
    throwIfAborted(this.signal);

    const scratch = mkdtempSync(join(tmpdir(), "coppice-job-"));
    try {
      const { path } = await exportRun(result.run, context.config.evidence, { out: join(scratch, "run.zip") });
      const key = await connection.putParcel(randomUUID(), path);
      this.finished++;
      this.onEvent?.({ kind: "job", run: result });
      return key;
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  }

  async idle(): Promise<void> {
    await Promise.allSettled(this.running);
  }

  private async run({ run: id, commit, suite, files, isolateGit }: JobData): Promise<TestRunResult> {
    const { context, connection } = this;
    const stopper = new AbortController();
    const stop = () => stopper.abort();
    const watch = setInterval(
      () =>
        connection.isAlive(id).then(
          (isAlive) => isAlive || stop(),
          () => {},
        ),
      POLL_MS,
    );
    this.signal.addEventListener("abort", stop);
    try {
      const subject = { ...(await this.receive(commit)), filesIn: async () => [...files] };
      const here = { ...suite, folder: folderIn(context.layout.path, suite.folder) };
      const onEvent = (event: TestEvent) => event.kind === "note" && this.onEvent?.(event);
      const options = { signal: stopper.signal, isolateGit, onEvent };
      return await startRun(context, subject, here, options, (run, crew) => runAlone(run, crew, files));
    } catch (error) {
      this.received = undefined;
      throw error;
    } finally {
      clearInterval(watch);
      this.signal.removeEventListener("abort", stop);
    }
  }

  /** The jobs of one run come one after another, so the last checkpoint is the one to remember. */
  private receive(commit: string): Promise<Subject> {
    const options = { remote: this.connection.remote.name, signal: this.signal };
    if (this.received?.commit !== commit)
      this.received = { commit, subject: receiveSubject(this.context, commit, options) };
    return this.received.subject;
  }
}
