import { join } from "node:path";
import { explain } from "../core/errors.js";
import { Pace, throwIfAborted } from "../core/pace.js";
import type { TreeOptions, TreeResult } from "../core/process-tree.js";
import type { ProjectContext } from "../workspaces/context.js";
import { leasePorts } from "../workspaces/ports.js";
import { Lane } from "./lane.js";
import type { Item } from "./planning/balance.js";
import { Schedule } from "./planning/schedule.js";
import { workerName } from "./records/record.js";
import type { Run } from "./run.js";
import type { Listing } from "./runners/runner.js";
import type { Subject } from "./subject.js";
import { type Harness, harnessFor, mostFilesOf, type Suite } from "./suite.js";
import { Dependencies } from "./workers/dependencies.js";
import { markUntouched } from "./workers/dependency-changes.js";
import { workerEnvironment } from "./workers/environment.js";
import { dismiss, takeFreeSlot } from "./workers/pool.js";
import { Slot } from "./workers/slots.js";
import { Worker } from "./workers/worker.js";

export interface CrewSettings extends Pick<TreeOptions, "onOutput"> {
  readonly isolateGit?: boolean;
}

/** The workers of one run on this machine. `dismiss` must be called, whatever happens. */
export class Crew {
  /** How the last batch to end did so. */
  lastEnd: TreeResult | undefined;
  private readonly slots: Slot[] = [];
  private readonly workers: Worker[] = [];
  private readonly hired: Promise<Lane>[] = [];
  private readonly ready: Promise<Lane | undefined>[] = [];
  private readonly toTearDown: Lane[] = [];
  private readonly dependencies: Dependencies;
  private harness: Harness | undefined;

  constructor(
    private readonly context: ProjectContext,
    private readonly run: Run,
    private readonly subject: Subject,
    private readonly suite: Suite,
    private readonly settings: CrewSettings,
  ) {
    this.dependencies = new Dependencies(context, subject, new Pace({ signal: run.signal }));
  }

  /**
   * Asks the runner in the first worker. Only then is it known how many of `most` are needed, so
   * others get ready meanwhile only if that is cheap, since they exist, or pays, since there is a setup.
   */
  async list(most: number): Promise<(Listing & { readonly command: string }) | undefined> {
    const { subject, suite } = this;
    let files: Promise<string[]> | undefined;
    const filesIn = () => {
      files ??= subject.filesIn(suite.folder);
      return files;
    };
    const likely = Math.min(most, await mostFilesOf(suite, filesIn));
    const warm = Math.min(likely, Slot.numbers(this.context).length);
    // A failure of one of the others is reported when it is needed.
    for (let at = 0; at < warm; at++) this.hire(at).catch(() => {});
    const first = await this.hire(0);
    this.harness = harnessFor(suite, first.worker.slot.checkout, filesIn);
    const command = this.harness.runner.label;
    this.run.tell({ kind: "plan", command, shards: [] });
    if (this.harness.isGuess)
      this.run.note(`The test script starts no runner that Coppice knows. It runs \`${command}\` instead.`);
    const [isReady] = await this.prepare(this.setupSteps(first).length > 0 ? likely : 1);
    if (!isReady || this.run.signal.aborted) return undefined;
    return { ...(await this.harness.list(first.site)), command };
  }

  /** All workers start together, so that each gets the first files of its share. */
  async runFiles(items: readonly Item[], workers: number): Promise<void> {
    const { runner } = this.harness as Harness;
    const { signal } = this.run;
    const lanes = (await this.prepare(workers)).filter((lane) => lane !== undefined);
    if (signal.aborted || lanes.length === 0) return;
    this.run.announce({ kind: "started", run: this.run.folder, files: items.length, workers });
    await Promise.all(lanes.map((lane) => lane.worker.startTesting(this.setupSteps(lane).length > 0)));
    const schedule = new Schedule(items, lanes.length);
    const work = async (lane: Lane, at: number) => {
      for (let isFit = true; isFit && !signal.aborted; ) {
        const files = schedule.take(at, runner.mostFiles);
        if (files.length === 0) return;
        this.lastEnd = await lane.runBatch(runner, files);
        isFit = await lane.inspect(files);
      }
    };
    const fail = (lane: Lane, error: unknown) =>
      signal.aborted || lane.complain("runner-failed", explain(error).message);
    await Promise.all(lanes.map((lane, at) => work(lane, at).catch((error) => fail(lane, error))));
  }

  async dismiss(): Promise<void> {
    await Promise.allSettled([...this.hired, ...this.ready]);
    const { teardown } = this.context.config;
    const tearDown = (lane: Lane) =>
      lane
        .runStep(teardown as string, lane.worker.slot.checkout, "clean-up")
        .catch((error) => lane.complain("clean-up", explain(error).message));
    if (teardown) await Promise.all(this.toTearDown.splice(0).map(tearDown));
    const problems = await Promise.all(this.workers.splice(0).map((worker) => dismiss(worker)));
    for (const slot of this.slots.splice(0)) slot.release();
    for (const problem of problems.flat()) this.run.tell({ kind: "problem", problem });
  }

  /** Undefined stands for a worker that could not be made ready. The others take over its files. */
  private prepare(count: number): Promise<(Lane | undefined)[]> {
    const { run } = this;
    for (let at = this.ready.length; at < count; at++) {
      const fail = (error: unknown) => {
        const message = `${workerName(at + 1)} could not be made ready: ${explain(error).message}`;
        if (!run.signal.aborted) run.tell({ kind: "problem", problem: { kind: "setup-failed", message } });
        return undefined;
      };
      this.ready.push(
        this.hire(at)
          .then((lane) => this.setUp(lane))
          .catch(fail),
      );
    }
    return Promise.all(this.ready.slice(0, count));
  }

  private hire(at: number): Promise<Lane> {
    this.hired[at] ??= this.makeLane(at + 1);
    return this.hired[at];
  }

  private async makeLane(number: number): Promise<Lane> {
    const { context, run, subject } = this;
    const { isolateGit = false, onOutput } = this.settings;
    const { snapshot, gitFolder, home } = subject;
    const { signal } = run;
    const { folder } = this.suite;
    throwIfAborted(signal);
    const slot = await takeFreeSlot(context);
    this.slots.push(slot);
    const worker = await Worker.begin(context, slot, {
      run: run.folder,
      worker: workerName(number),
      snapshot,
      gitFolder,
    });
    this.workers.push(worker);
    const port = await leasePorts(await context.requireStore({}), slot.name);
    const state = await this.dependencies.bringTo(slot, worker.reset({ signal, onProgress: run.onProgress }));
    if (state === "stale" && number === 1)
      run.note("The installed dependencies are for another lockfile than the one under test.");
    const { temporaryFolder } = worker.job;
    const [source, project] = [home.workTree, context.layout.path];
    const env = workerEnvironment({ source, project, slot, folder, temporaryFolder, port, number, isolateGit });
    return new Lane(worker, state, { project, folder, env, port, signal, onOutput }, run.tell);
  }

  private async setUp(lane: Lane): Promise<Lane | undefined> {
    const steps = this.setupSteps(lane);
    if (this.context.config.setup && !this.context.config.test.setup) this.toTearDown.push(lane);
    for (const { line, cwd } of steps) {
      if (await lane.runStep(line, cwd, "setup-failed")) continue;
      this.run.stop("bail");
      return undefined;
    }
    // What a setup has made of the dependencies is as it should be, unless it had to install others.
    if (steps.length > 0 && lane.dependencies === "copied") markUntouched(lane.worker.slot);
    return lane;
  }

  /** A worker starts without ignored files, so whatever builds them runs each time. */
  private setupSteps({ worker: { slot } }: Lane): { line: string; cwd: string }[] {
    const { setup, test } = this.context.config;
    const line = test.setup ?? setup;
    const before = test.setup === undefined ? (this.harness?.before ?? []) : [];
    return [
      ...(line === undefined ? [] : [{ line, cwd: slot.checkout }]),
      ...before.map((step) => ({ line: step, cwd: join(slot.checkout, this.suite.folder) })),
    ];
  }
}
