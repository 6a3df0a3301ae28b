import { explained } from "../core/errors.js";
import type { ProjectContext } from "../workspaces/context.js";
import type {
  MergeOptions,
  MergePreview,
  PlanOptions,
  QueueWorkerOptions,
  QueueWorkerResult,
  TestPlan,
  TestRunOptions,
  TestRunResult,
  TestRunSummary,
  TimingsOptions,
  TimingsResult,
} from "./public.js";
import { listJournals } from "./records/journals.js";

/** Joins shards into the folder `out`, with no project. */
export function mergeTestRuns(
  paths: readonly string[],
  options: MergeOptions & { readonly out: string },
): Promise<TestRunResult> {
  return explained(async () => (await import("./merge-shards.js")).mergeShards(undefined, paths, options));
}

/** What merging these shards would give. It keeps nothing, and needs no project. */
export function previewMerge(paths: readonly string[], options: MergeOptions = {}): Promise<MergePreview> {
  return explained(async () => (await import("./merge-shards.js")).previewMerge(paths, options));
}

/** A project's test suites, run in isolated workers. Every command loads this class, so all work is behind `import()`. */
export class TestRuns {
  readonly #context: ProjectContext;

  /** @internal */
  constructor(context: ProjectContext) {
    this.#context = context;
  }

  /** Failed tests, a cancellation and a time-out are results. Only what keeps the run from starting is thrown. */
  run(options: TestRunOptions = {}): Promise<TestRunResult> {
    return explained(async () => {
      await this.settle();
      return (await import("./run-tests.js")).runTests(this.#context, options);
    });
  }

  /** How the suite would be split. */
  plan(options: PlanOptions = {}): Promise<TestPlan> {
    return explained(async () => (await import("./plan-tests.js")).planTests(this.#context, options));
  }

  /** Joins the runs of all shards, given as absolute paths of folders or ZIPs, into a new run. */
  merge(paths: readonly string[], options: MergeOptions = {}): Promise<TestRunResult> {
    return explained(async () => (await import("./merge-shards.js")).mergeShards(this.#context, paths, options));
  }

  /** Updates the timings file from JUnit or Vitest JSON reports, or without any from the latest run. */
  timings(reports: readonly string[] = [], options: TimingsOptions = {}): Promise<TimingsResult> {
    return explained(async () => (await import("./learn-timings.js")).learnTimings(this.#context, reports, options));
  }

  /** Runs the jobs of a queue until `signal` is aborted. */
  worker(options: QueueWorkerOptions): Promise<QueueWorkerResult> {
    return explained(async () => {
      await this.settle();
      return (await import("./queue/serve.js")).serveQueue(this.#context, options);
    });
  }

  /** The runs that have ended and are still kept, newest first. */
  list(): Promise<{ kind: "test-runs"; runs: TestRunSummary[] }> {
    return explained(async () => {
      await this.settle();
      return { kind: "test-runs", runs: (await import("./records/history.js")).listRuns(this.#context.findStore()) };
    });
  }

  /** `run` is an id, or "latest". */
  show(run: string): Promise<TestRunResult> {
    return explained(async () => {
      await this.settle();
      return (await import("./records/history.js")).showRun(this.#context.findStore(), run);
    });
  }

  /** Finishes the runs whose process has died: ends their tests, keeps their evidence and writes their reports. */
  settle(): Promise<TestRunResult[]> {
    return explained(async () => {
      const store = this.#context.findStore();
      const settled = [];
      for (const id of listJournals(store))
        settled.push(store && (await (await import("./settle.js")).settleRun(this.#context, store, id)));
      return settled.filter((result) => result !== undefined);
    });
  }
}
