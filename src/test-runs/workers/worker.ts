import { randomUUID } from "node:crypto";
import { lstatSync, mkdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Capture, capture } from "../../checkpoints/capture.js";
import { recordsFolder } from "../../checkpoints/ledger-access.js";
import type { LockedWorkspace } from "../../checkpoints/locked-workspace.js";
import { Session } from "../../checkpoints/session.js";
import { type OperationOptions, Pace, throwIfAborted } from "../../core/pace.js";
import { toBytePath } from "../../core/paths.js";
import { type CollectResult, collectEvidence, markStart } from "../../evidence/collect.js";
import { deleteTree } from "../../files/tree.js";
import type { ProjectContext } from "../../workspaces/context.js";
import { discardFolder } from "../../workspaces/trash.js";
import { savePresent } from "../subject.js";
import { stampsOf, writeGitFolder } from "./git-folder.js";
import { findChangedSource, removeAdditions, resetFiles } from "./reset.js";
import type { Job, Slot } from "./slots.js";

export interface Inspection extends CollectResult {
  /** Those that no earlier inspection has named. */
  readonly changedSource: readonly string[];
}

/** A job in a slot: the folder that it runs in, from its reset until its evidence is safe. */
export class Worker {
  /** Whether anything has run here since all evidence was last kept. */
  mayHaveChanged = true;
  private readonly knownChanges = new Set<string>();
  private lastCapture: Capture | undefined;
  private isWorthSaving = false;
  private session: Session | undefined;

  constructor(
    private readonly context: ProjectContext,
    readonly slot: Slot,
    public job: Job,
  ) {}

  /** The job is written down before anything is made for it. */
  static async begin(
    context: ProjectContext,
    slot: Slot,
    task: Pick<Job, "run" | "worker" | "snapshot" | "gitFolder">,
  ) {
    const token = randomUUID();
    // Not in the slot: sockets are made here, and their paths must be short.
    const temporaryFolder = join(realpathSync.native(tmpdir()), `coppice-${token.slice(0, 8)}`);
    const job = { ...task, token, temporaryFolder };
    await slot.writeJob(job);
    mkdirSync(temporaryFolder, { mode: 0o700 });
    await slot.tidy();
    return new Worker(context, slot, job);
  }

  /** A folder that earlier tests have left beyond repair is made anew. */
  async reset(options: OperationOptions): Promise<void> {
    const { context, slot } = this;
    const attempt = async () => {
      ensureFolder(slot.checkout);
      await writeGitFolder(slot.checkout, this.job.gitFolder, slot.readWarmth());
      await this.locked(options, (held) => resetFiles(held, this.job.snapshot));
      await slot.noteWarmth(stampsOf(slot.checkout, this.job.gitFolder));
    };
    await attempt().catch(async () => {
      throwIfAborted(options.signal);
      await this.close();
      await discardFolder(context, slot.checkout);
      forgetRecords(context, slot);
      await attempt();
    });
  }

  /** Whatever changes from now on is evidence. */
  async startTesting(wasSetUp: boolean): Promise<void> {
    // As a checkpoint, it can still be compared with after a crash.
    const { snapshot: start } = wasSetUp ? await this.locked({}, savePresent) : this.job;
    this.job = { ...this.job, baseline: { start, since: await markStart(this.slot.folder) } };
    await this.slot.writeJob(this.job);
  }

  /** Keeps the evidence so far. Undefined where no test has started. */
  async inspect(): Promise<Inspection | undefined> {
    const { baseline, run, worker, temporaryFolder } = this.job;
    if (baseline === undefined) return undefined;
    ensureFolder(temporaryFolder, 0o700);
    return this.despiteDamage(async (held) => {
      const present = await capture(held, { full: true });
      const changed = await findChangedSource(held, baseline.start, present.snapshot);
      const collected = await collectEvidence(held, { ...baseline, run, worker, temporaryFolder, present });
      const changedSource = changed.filter((path) => !this.knownChanges.has(path));
      for (const path of changed) this.knownChanges.add(path);
      this.lastCapture = present;
      this.mayHaveChanged = collected.kind !== "collected";
      return { ...collected, changedSource };
    });
  }

  /** Ends the job. Only call it once `inspect` has kept everything. */
  async clear(): Promise<void> {
    const { lastCapture } = this;
    const { temporaryFolder, snapshot } = this.job;
    // Nothing here is needed any more, so whatever a crash leaves is for the next reset.
    await deleteTree(toBytePath(temporaryFolder), new Pace());
    this.slot.endJob();
    if (lastCapture) await this.locked({}, (held) => removeAdditions(held, lastCapture, snapshot));
  }

  async close(): Promise<void> {
    // Nobody reads a worker's checkpoints, so they can stay in its log until there is a stat cache to save.
    if (!this.isWorthSaving) this.session?.forget();
    await this.session?.close();
    this.session = undefined;
  }

  /** A test may have deleted or broken its repository, which is no reason to lose its files. */
  private despiteDamage<T>(work: (held: LockedWorkspace) => Promise<T>): Promise<T> {
    return this.locked({}, work).catch(async (error) => {
      if (!["not-found", "git-failed", "damaged", "unexpected"].includes(error.code)) throw error;
      await this.close();
      await writeGitFolder(this.slot.checkout, this.job.gitFolder);
      return this.locked({}, work);
    });
  }

  private locked<T>(options: OperationOptions, work: (held: LockedWorkspace) => Promise<T>): Promise<T> {
    const { context, slot } = this;
    const path = ensureFolder(slot.checkout);
    const host = {
      config: context.config,
      options: { ...context.options, watch: false },
      findStore: () => context.findStore(),
      requireStore: (waiting: OperationOptions) => context.requireStore(waiting),
    };
    this.session ??= new Session(host, {
      name: slot.name,
      path,
      commonDir: this.job.snapshot.git && join(path, ".git"),
    });
    return this.session.locked(options, (held) =>
      work(held).finally(() => {
        this.isWorthSaving = held.scanner.isWorthSaving;
      }),
    );
  }
}

export function forgetRecords(context: ProjectContext, slot: Slot): void {
  const store = context.findStore();
  if (store) rmSync(recordsFolder(store, slot.name), { recursive: true, force: true });
}

/** A test may have deleted it, or put a link in its place, and nothing may be read or reset through that. */
function ensureFolder(path: string, mode?: number): string {
  if (lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === false) rmSync(path);
  mkdirSync(path, { recursive: true, mode });
  return path;
}
