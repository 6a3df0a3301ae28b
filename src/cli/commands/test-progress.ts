import { isatty } from "node:tty";
import type { TestEvent } from "../../index.js";
import { plain, type Terminal } from "../terminal.js";
import { count } from "../wording.js";
import { wordSeconds } from "./test-wording.js";

const TICK_MS = 500;

/** On a terminal: a line for each file as it ends, above a running total. Notes are shown everywhere. */
export class TestProgress {
  private readonly isLive = isatty(2);
  private readonly began = performance.now();
  private readonly done = new Set<string>();
  private readonly failed = new Set<string>();
  private readonly ticker = setInterval(() => this.draw(), TICK_MS).unref();
  private planned: Extract<TestEvent, { kind: "started" }> | undefined;
  private isShown = false;

  constructor(private readonly terminal: Terminal) {}

  readonly onEvent = (event: TestEvent): void => {
    const { terminal } = this;
    this.erase();
    if (event.kind === "note") terminal.aside([`${terminal.paintAside("yellow", "note:")} ${plain(event.message)}`]);
    if (event.kind === "started") this.planned = event;
    if (event.kind === "file" && this.isLive) {
      const { path, seconds, status } = event.file;
      this.done.add(path);
      if (status !== "passed") this.failed.add(path);
      const mark = status === "passed" ? terminal.paintAside("green", "ok  ") : terminal.paintAside("red", "FAIL");
      terminal.aside([
        `${mark} ${plain(path)} ${terminal.paintAside("dim", `${wordSeconds(seconds)}, ${event.worker}`)}`,
      ]);
    }
    this.draw();
  };

  close(): void {
    clearInterval(this.ticker);
    this.erase();
  }

  private draw(): void {
    if (!this.isLive) return;
    const { planned, done, failed } = this;
    const state = planned
      ? `${done.size}/${count(planned.files, "file")}${failed.size > 0 ? `, ${failed.size} failed` : ""}, ${count(planned.workers, "worker")}`
      : "Preparing workers";
    process.stderr.write(`\r\x1b[K${state}… ${Math.floor((performance.now() - this.began) / 1000)} s`);
    this.isShown = true;
  }

  private erase(): void {
    if (this.isShown) process.stderr.write("\r\x1b[K");
    this.isShown = false;
  }
}
