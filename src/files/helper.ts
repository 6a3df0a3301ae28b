import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import type { MessagePort, Worker } from "node:worker_threads";
import type { JOBS } from "./jobs.js";

type Jobs = typeof JOBS;
type Threads = typeof import("node:worker_threads");

/** Enough that the thread never waits for work, and few enough that nobody waits long for it. */
const QUEUE_LENGTH = 3;
const IDLE_MS = 30_000;

let current: Promise<Helper | undefined> | undefined;

/**
 * A second thread for the process, which shares the system calls of large scans. It only ever saves
 * time: where it is slow to start, fails, or cannot be had, callers do the work themselves.
 */
export class Helper {
  private readonly waiting: ((result: unknown) => void)[] = [];
  private readonly port: MessagePort;
  private readonly worker: Worker;
  private readonly idle = setTimeout(() => void this.worker.terminate(), IDLE_MS).unref();
  private state: "starting" | "ready" | "ended" = "starting";

  private constructor(private readonly threads: Threads) {
    const { port1, port2 } = new threads.MessageChannel();
    const script = createRequire(import.meta.url).resolve("#helper-thread");
    const resourceLimits = { maxYoungGenerationSizeMb: 3 };
    this.worker = new threads.Worker(script, {
      workerData: port2,
      transferList: [port2],
      execArgv: [],
      env: {},
      resourceLimits,
    });
    this.worker.on("error", () => {}).on("exit", () => this.end());
    this.worker.unref();
    this.port = port1.on("message", (message) => this.receive(message));
    this.port.unref();
  }

  static get(): Promise<Helper | undefined> {
    const start = async () =>
      availableParallelism() > 1 ? new Helper(await import("node:worker_threads")) : undefined;
    current ??= start().catch(() => undefined);
    return current;
  }

  /** Takes in finished work without waiting for the event loop, and says whether it can take more. Only a caller that will never wait for the result `mayQueue` work before the thread has started. */
  hasRoom({ mayQueue = false } = {}): boolean {
    for (let next = this.poll(); next; next = this.poll()) this.receive(next.message);
    return (this.state === "ready" || (mayQueue && this.state === "starting")) && this.waiting.length < QUEUE_LENGTH;
  }

  /** Call it only while `hasRoom`. Undefined means that the thread ended first. */
  run<Name extends keyof Jobs>(
    name: Name,
    ...args: Parameters<Jobs[Name]>
  ): Promise<Awaited<ReturnType<Jobs[Name]>> | undefined> {
    this.idle.refresh();
    this.worker.ref();
    this.port.postMessage([name, args]);
    return new Promise((resolve) => this.waiting.push(resolve as (result: unknown) => void));
  }

  private poll(): { message: unknown } | undefined {
    return this.state === "ended" ? undefined : this.threads.receiveMessageOnPort(this.port);
  }

  private receive(message: unknown): void {
    if (this.state === "starting") this.state = "ready";
    else this.waiting.shift()?.(message);
    if (this.waiting.length === 0) this.worker.unref();
  }

  private end(): void {
    // One that never started will not start next time either.
    if (this.state === "ready") current = undefined;
    this.state = "ended";
    clearTimeout(this.idle);
    for (const resolve of this.waiting.splice(0)) resolve(undefined);
  }
}
