import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { type Config, MIB } from "../core/config.js";
import { CoppiceError, explain } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { named, toBytePath } from "../core/paths.js";
import { Scanner, type WatchMode } from "../files/scanner.js";
import { type GitLocation, gitAt, locateCheckout } from "../git/location.js";
import { Ledger } from "../store/ledger.js";
import type { WaitOptions } from "../store/lock.js";
import type { Store } from "../store/store.js";
import { capture } from "./capture.js";
import { finishComeback } from "./comeback.js";
import { recordsFolder, statCacheOf, withLedger } from "./ledger-access.js";
import type { LockedWorkspace } from "./locked-workspace.js";
import { draftCheckpoint } from "./records.js";
import { releaseIndexLock } from "./restore/index-lock.js";
import { recover } from "./restore/journal.js";
import { type WorkspaceState, withNotice } from "./state.js";
import { closeDeadTurns } from "./turns/lifecycle.js";

/** What a session needs from its project. */
export interface SessionHost {
  readonly config: Config;
  readonly options: { readonly watch: WatchMode; readonly lockTimeoutMs?: number };
  findStore(): Store | undefined;
  requireStore(options: WaitOptions): Promise<Store>;
  /** Starts a `gc` in the background if one is due. It never fails. */
  considerUpkeep?(reason: { readonly hasGrown: boolean }): Promise<void>;
}

/** Runs `work` on the store, which is made if need be, and from which no object goes meanwhile. */
export async function withStore<T>(
  host: SessionHost,
  options: WaitOptions,
  work: (store: Store) => Promise<T>,
): Promise<T> {
  const store = await host.requireStore(options);
  return store.keepingObjects(options, async () => work(await host.requireStore(options)));
}

export interface Place {
  /** Names the records in the store. */
  readonly name: string;
  readonly path: string;
  /** The git folder that the workspace must belong to. Undefined for a plain folder. */
  readonly commonDir: string | undefined;
}

/** What is kept in memory between operations. It belongs to one store and one git folder. */
interface Memory {
  readonly store: Store;
  readonly gitDir: string | undefined;
  readonly ledger: Ledger<WorkspaceState>;
  readonly scanner: Scanner;
}

/** Long enough for the caller to pass its answer on first. */
const VERIFY_AFTER_MS = 50;
const TIDY_AFTER_IDLE_MS = 1000;
/** Longer than most turns, whose end should find the watcher still there. */
const FORGET_AFTER_IDLE_MS = 3_600_000;

/** One workspace in one process: it takes the lock, settles what a crash left, and tidies up when idle. */
export class Session {
  readonly name: string;
  readonly path: string;
  private memory: Memory | undefined;
  private queue: Promise<unknown> = Promise.resolve();
  private verifying: Promise<unknown> = Promise.resolve();
  private isVerifyQueued = false;
  private idleTimers: NodeJS.Timeout[] = [];
  private isClosed = false;

  constructor(
    private readonly host: SessionHost,
    readonly place: Place,
  ) {
    this.name = place.name;
    this.path = place.path;
  }

  /** False until the first checkpoint. Questions about such a workspace need create nothing. */
  get hasRecords(): boolean {
    const store = this.host.findStore();
    return store !== undefined && existsSync(recordsFolder(store, this.name));
  }

  get isInPlace(): boolean {
    return this.find() !== undefined;
  }

  get revision(): string {
    const store = this.host.findStore();
    const describe = (file: string) => {
      const stats = store && statSync(join(recordsFolder(store, this.name), file), { throwIfNoEntry: false });
      return stats ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : "";
    };
    return ["log", "missed-turns"].map(describe).join();
  }

  get knownFiles(): number {
    return this.memory?.scanner.knownFiles ?? 0;
  }

  /** Runs `work` under the lock, on a workspace in which nothing is half done. */
  locked<T>(options: WaitOptions, work: (held: LockedWorkspace) => Promise<T>): Promise<T> {
    if (this.isClosed)
      return Promise.reject(
        new CoppiceError("usage", "The project has been closed.", { hint: "Call openProject again." }),
      );
    this.stopIdleTimers();
    return this.settled(options, work).finally(() => this.startIdleTimers());
  }

  /** Lets other workspaces, and stock git, see all of this one's checkpoints. */
  publish(options: WaitOptions): Promise<void> {
    return this.enqueue(options, (held) => held.ledger.publish(held.objects));
  }

  get isWarm(): boolean {
    const store = this.host.findStore();
    return this.knownFiles > 0 || (store !== undefined && existsSync(statCacheOf(store, this.name)));
  }

  /** Reads all files now, so that the first checkpoint need not. */
  warm(options: WaitOptions): Promise<void> {
    return this.settled(options, async (held) => {
      await capture(held, { full: true });
      await publishAndSave(held);
    });
  }

  /** Checks the watcher against a full scan, in the background and mostly without the lock. */
  verifySoon(): void {
    const scanner = this.memory?.scanner;
    if (!scanner?.isWatching || this.isVerifyQueued) return;
    this.isVerifyQueued = true;
    this.verifying = this.verifying
      .then(async () => {
        await pause(VERIFY_AFTER_MS);
        this.isVerifyQueued = false;
        const stale = await scanner.findStale(new Pace({}, () => this.queue));
        if (stale.length > 0) await this.settled({}, (held) => correct(held, stale));
      })
      // Without a watcher the next capture scans in full, and meets any lasting fault itself.
      .catch(() => scanner.close());
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.verifying;
    await this.queue;
    this.stopIdleTimers();
    await this.tidy();
    this.forget();
  }

  /** Frees the watcher and all that is in memory. The next operation starts from the disk. */
  forget(): void {
    this.memory?.scanner.close();
    this.memory = undefined;
  }

  private settled<T>(options: WaitOptions, work: (held: LockedWorkspace) => Promise<T>): Promise<T> {
    return this.enqueue(options, async (held) => {
      const { ledger, objects } = held;
      releaseIndexLock(held);
      if (ledger.state.journal) await recover(held, ledger.state.journal);
      await finishComeback(held);
      await closeDeadTurns(held).catch(unlessUncapturable);
      if (ledger.isOverdue) await ledger.publish(objects);
      return work(held);
    });
  }

  private enqueue<T>(options: WaitOptions, work: (held: LockedWorkspace) => Promise<T>): Promise<T> {
    const result = this.queue
      .then(() => this.hold({ lockTimeoutMs: this.host.options.lockTimeoutMs, ...options }, work))
      .catch((error) => Promise.reject(explain(error)));
    this.queue = result.catch(() => {});
    return result;
  }

  private async hold<T>(options: WaitOptions, work: (held: LockedWorkspace) => Promise<T>): Promise<T> {
    const { host, name } = this;
    const location = this.locate();
    return withStore(host, options, (store) => {
      const { ledger, scanner } = this.remember(store, location);
      return withLedger(store, name, { ...options, ledger }, async ({ objects, pace, lock }) => {
        // It may have been removed during the wait.
        if (!existsSync(this.path)) throw this.gone();
        const checkout = location && { ...location, git: gitAt(location).with({ lock }) };
        const root = toBytePath(this.path);
        try {
          return await work({ name, root, checkout, config: host.config, store, ledger, objects, scanner, pace });
        } finally {
          if (objects.bytesWritten > MIB) await host.considerUpkeep?.({ hasGrown: true });
        }
      });
    });
  }

  locate(): GitLocation | undefined {
    const found = this.find();
    if (found === undefined) throw this.gone();
    return found.location;
  }

  /** A plain folder is found without a location. */
  private find(): { location: GitLocation | undefined } | undefined {
    const { commonDir } = this.place;
    const location = commonDir === undefined ? undefined : locateCheckout(this.path);
    return location?.commonDir === commonDir && existsSync(this.path) ? { location } : undefined;
  }

  private gone(): CoppiceError {
    return new CoppiceError("not-found", `Workspace "${this.name}" is no longer at ${this.path}.`, {
      hint: `If it was deleted, \`coppice recover ${this.name}\` brings it back. If it was moved, run \`git worktree repair\` in its new folder.`,
    });
  }

  private remember(store: Store, location: GitLocation | undefined): Memory {
    if (this.memory?.store === store && this.memory.gitDir === location?.gitDir) return this.memory;
    this.memory?.scanner.close();
    const folder = recordsFolder(store, this.name);
    const scanner = new Scanner({
      location: location ?? { workTree: this.path, gitDir: store.path, commonDir: store.path },
      config: this.host.config,
      watch: this.host.options.watch,
      storePath: store.path,
      cacheFile: statCacheOf(store, this.name),
    });
    this.memory = { store, gitDir: location?.gitDir, scanner, ledger: new Ledger(store, folder) };
    return this.memory;
  }

  private startIdleTimers(): void {
    this.stopIdleTimers();
    if (this.isClosed) return;
    this.idleTimers = [
      setTimeout(() => void this.tidy(), TIDY_AFTER_IDLE_MS).unref(),
      setTimeout(() => this.forget(), FORGET_AFTER_IDLE_MS).unref(),
    ];
  }

  private stopIdleTimers(): void {
    for (const timer of this.idleTimers.splice(0)) clearTimeout(timer);
  }

  /** All is durable in the log already, so whatever fails or is busy here can wait for next time. */
  private async tidy(): Promise<void> {
    const { memory } = this;
    if (memory === undefined || (memory.ledger.isPublished && !memory.scanner.isWorthSaving)) return;
    // What only a question has read is not worth storing for good.
    const work = (held: LockedWorkspace) =>
      held.scanner.isWorthSaving && !(held.ledger.isPublished && held.ledger.unpacked.unlogged.size > 0)
        ? publishAndSave(held)
        : held.ledger.publish(held.objects);
    try {
      if (!this.hasRecords) return;
      await this.enqueue({ lockTimeoutMs: 0 }, work);
      await this.host.considerUpkeep?.({ hasGrown: false });
    } catch {}
  }
}

/** Old checkpoints must stay within reach when a turn has wrecked the repository or the settings. */
function unlessUncapturable(error: unknown): void {
  if (!["damaged", "git-failed", "bad-config", "too-large"].includes(explain(error).code)) throw error;
}

async function publishAndSave({ ledger, objects, scanner }: LockedWorkspace): Promise<void> {
  scanner.seal(objects);
  await ledger.publish(objects);
  await objects.pack();
  scanner.save();
}

async function correct(held: LockedWorkspace, stale: readonly string[]): Promise<void> {
  const missed = held.scanner.missedByWatcher(stale);
  if (missed.length === 0) return;
  const draft = draftCheckpoint(held, await capture(held, { full: true }), { reason: "correction" });
  if (!draft.isNew) return;
  const message = `Some files changed unseen by the watcher. Checkpoint ${draft.id} holds them.`;
  await held.ledger.commit(
    withNotice(draft.state, { kind: "missed-change", message, paths: missed.map(named) }),
    draft.refs,
  );
}
