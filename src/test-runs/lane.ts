import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { MIB } from "../core/config.js";
import { explain } from "../core/errors.js";
import { runTree } from "../core/process-tree.js";
import type { DependencyState } from "../workspaces/carry.js";
import type { TestProblem } from "./public.js";
import type { Entry } from "./records/record.js";
import { type FileResult, hasFailed } from "./reports/results.js";
import type { BatchEnd, Runner, Site } from "./runners/runner.js";
import { ownedBy } from "./workers/environment.js";
import { withPortablePaths } from "./workers/portable-paths.js";
import { endStrays } from "./workers/strays.js";
import type { Worker } from "./workers/worker.js";

const LARGEST_LOG = 64 * MIB;
const PORTS = 10;
/** A teardown runs after a cancellation too, so it needs an end of its own. */
const TEARDOWN_MS = 120_000;

/** One worker's part in a run: it runs commands and batches there, and tells the run what came of them. */
export class Lane {
  readonly name: string;
  readonly site: Site;
  private logged = 0;

  constructor(
    readonly worker: Worker,
    readonly dependencies: DependencyState,
    private readonly place: Pick<Site, "env" | "signal" | "onOutput"> & {
      project: string;
      folder: string;
      port: number;
    },
    private readonly tell: (entry: Entry) => void,
  ) {
    const { slot, job } = worker;
    this.name = job.worker;
    this.site = {
      cwd: join(slot.checkout, place.folder),
      env: ownedBy(place.env, `${job.token}-tests`),
      signal: place.signal,
      scratch: slot.scratch,
      ports: Array.from({ length: PORTS }, (_, offset) => place.port + offset),
      onOutput: (chunk, stream) => {
        this.log(chunk);
        place.onOutput?.(chunk, stream);
      },
    };
  }

  /** Runs a setup or teardown command, whose servers live until the worker is dismissed. */
  async runStep(line: string, cwd: string, kind: "setup-failed" | "clean-up"): Promise<boolean> {
    this.log(`$ ${line}\n`);
    this.worker.mayHaveChanged = true;
    const facts = { COPPICE_PROJECT: this.place.project, COPPICE_DEPENDENCIES: this.dependencies };
    const env = ownedBy({ ...this.place.env, ...facts }, this.worker.job.token);
    const signal = kind === "setup-failed" ? this.site.signal : AbortSignal.timeout(TEARDOWN_MS);
    const { exitCode, tail } = await runTree(line, { ...this.site, cwd, env, signal, keepsBackground: true });
    if (exitCode !== 0 && (kind === "clean-up" || !this.site.signal?.aborted))
      this.complain(kind, `\`${line}\` ended with exit code ${exitCode}.`, { output: tail });
    return exitCode === 0;
  }

  async runBatch(runner: Runner, files: readonly string[]): Promise<BatchEnd> {
    const { name: worker, site } = this;
    const began = performance.now();
    const results: FileResult[] = [];
    this.worker.mayHaveChanged = true;
    this.tell({ kind: "batch", worker, files });
    this.log(`$ ${runner.label}: ${files.join(" ")}\n`);
    try {
      const end = await runner.run(site, files, (result) => {
        results.push(result);
        if (result.isSupport || files.includes(result.file))
          this.tell({ kind: "result", worker, result: withPortablePaths(result, this.worker, site.cwd) });
      });
      if (!site.signal?.aborted) this.judge(runner.label, files, results, end);
      return end;
    } finally {
      await endStrays(`${this.worker.job.token}-tests`);
      this.tell({ kind: "time", worker, seconds: (performance.now() - began) / 1000 });
    }
  }

  /** Each file of the batch, and no other, must have a result, and the exit code must agree with them. */
  private judge(label: string, files: readonly string[], results: readonly FileResult[], end: BatchEnd): void {
    const { exitCode, badReport, errors, tail: output } = end;
    const reported = new Set(results.flatMap(({ file, isSupport }) => (isSupport ? [] : file)));
    const missing = files.filter((file) => !reported.has(file));
    const uninvited = [...reported].filter((file) => !files.includes(file));
    if (badReport || missing.length > 0) {
      const why = badReport ?? "It reported nothing on these files.";
      this.complain("missing-report", `\`${label}\` ended with exit code ${exitCode}. ${why}`, {
        paths: missing,
        output,
      });
    } else if (exitCode !== 0 && errors.length === 0 && !results.some(hasFailed)) {
      const message = `\`${label}\` ended with exit code ${exitCode}, though no test failed.`;
      this.complain("runner-failed", message, { paths: files, output });
    }
    for (const error of errors)
      this.complain("runner-failed", `\`${label}\` failed outside any test.`, { output: error });
    if (uninvited.length > 0)
      this.complain("ran-twice", `\`${label}\` also ran files that it was not given.`, { paths: uninvited });
  }

  /**
   * Keeps the evidence after each batch, since a runner may clear its output folder when it next
   * starts. False means that it could not, and that no more may run here.
   */
  async inspect(files: readonly string[]): Promise<boolean> {
    // What goes wrong here is tried again, and reported, when the worker is dismissed.
    const { failures, changedSource: paths = [] } = (await this.worker.inspect().catch(() => undefined)) ?? {};
    const culprit =
      files.length === 1 ? files[0] : `One of ${files.slice(0, 5).join(", ")}${files.length > 5 ? ", …" : ""}`;
    if (paths.length > 0) this.complain("source-changed", `${culprit} changed tracked files.`, { paths });
    return failures?.every(({ isInUse }) => isInUse) ?? false;
  }

  complain(kind: TestProblem["kind"], message: string, more: Pick<TestProblem, "paths" | "output"> = {}): void {
    const output = more.output && stripVTControlCharacters(more.output).trim();
    this.tell({ kind: "problem", problem: { kind, worker: this.name, message, paths: more.paths, output } });
  }

  private log(text: Buffer | string): void {
    if (this.logged > LARGEST_LOG) return;
    const folder = join(this.worker.job.run, "logs");
    try {
      if (this.logged === 0) mkdirSync(folder, { recursive: true });
      this.logged += text.length;
      appendFileSync(
        join(folder, `${this.name}.log`),
        this.logged > LARGEST_LOG ? "\n[The rest is left out.]\n" : text,
      );
    } catch (error) {
      this.logged = Infinity;
      this.complain("report", `The log of ${this.name} could not be written: ${explain(error).message}`);
    }
  }
}
