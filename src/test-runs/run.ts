import { setMaxListeners } from "node:events";
import { rmSync } from "node:fs";
import { explain } from "../core/errors.js";
import type { OperationOptions } from "../core/pace.js";
import type { TestEvent, TestRunOptions, TestRunResult } from "./public.js";
import { conclude, type Stop } from "./records/conclude.js";
import { describeFile } from "./records/describe.js";
import type { Journal } from "./records/journal.js";
import type { Entry } from "./records/record.js";
import { hasFailed } from "./reports/results.js";

type RunSettings = Pick<TestRunOptions, "signal" | "onProgress" | "onEvent" | "bail" | "timeoutSeconds">;

/** A run from its start to its verdict: it records what happens, passes that on, and knows when to stop. */
export class Run {
  readonly folder: string;
  readonly signal: AbortSignal;
  readonly onProgress: OperationOptions["onProgress"];
  private readonly stopper = new AbortController();
  private readonly began = performance.now();
  private stopped: Stop | undefined;

  constructor(
    readonly journal: Journal,
    private readonly settings: RunSettings,
  ) {
    this.folder = journal.folder;
    this.signal = this.stopper.signal;
    this.onProgress = settings.onProgress;
    setMaxListeners(0, this.signal);
  }

  /** A fault before any test has started is thrown, and leaves no run. After that, there is always a result. */
  async carryOut(work: () => Promise<void>): Promise<TestRunResult> {
    const { signal, timeoutSeconds } = this.settings;
    const { journal, folder } = this;
    const cancel = () => this.stop("cancelled");
    const timer =
      timeoutSeconds === undefined ? undefined : setTimeout(() => this.stop("timed-out"), timeoutSeconds * 1000);
    signal?.addEventListener("abort", cancel);
    if (signal?.aborted) cancel();
    try {
      await work().catch((error) => this.survive(error));
      return await conclude(folder, journal.record, (performance.now() - this.began) / 1000, this.stopped);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
      journal.close();
    }
  }

  readonly tell = (entry: Entry): void => {
    this.journal.add(entry);
    const result = entry.kind === "result" ? entry : undefined;
    if (result && !result.result.isSupport)
      this.announce({ kind: "file", worker: result.worker, file: describeFile(result.result.file, [result.result]) });
    if (this.settings.bail && (entry.kind === "problem" || (result && hasFailed(result.result)))) this.stop("bail");
  };

  note(message: string): void {
    this.announce({ kind: "note", message });
  }

  announce(event: TestEvent): void {
    this.settings.onEvent?.(event);
  }

  stop(why: Stop): void {
    this.stopped ??= why;
    this.stopper.abort();
  }

  private survive(error: unknown): void {
    const { code, message } = explain(error);
    if (this.stopped && code === "aborted") return;
    if (this.journal.record.workers.length === 0) {
      rmSync(this.folder, { recursive: true, force: true });
      throw error;
    }
    this.tell({ kind: "problem", problem: { kind: "runner-failed", message } });
  }
}
