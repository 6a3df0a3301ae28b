import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type HeldLedger, type Opening, recordsFolder, withLedger } from "../checkpoints/ledger-access.js";
import { ROOT_WORKSPACE, workspaceKey } from "../checkpoints/locked-workspace.js";
import { type CheckpointName, noSuchCheckpoint } from "../checkpoints/records.js";
import { Session, type SessionHost, withStore } from "../checkpoints/session.js";
import { withNotice } from "../checkpoints/state.js";
import type { Config } from "../core/config.js";
import { CoppiceError } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { type GitLocation, locateCheckout } from "../git/location.js";
import { Git, requireSupportedGit } from "../git/run.js";
import { type WaitOptions, withLock } from "../store/lock.js";
import { finishMoves, hasUnfinishedMoves, type MovePlan } from "../store/moves.js";
import { ObjectPool, UnpackedObjects } from "../store/object-pool.js";
import { Store } from "../store/store.js";
import { isGcDue } from "../store/usage.js";
import { findRemovals } from "./archive.js";
import { requestUpkeep } from "./background.js";
import { chooseObjectFormat, type Layout } from "./layout.js";
import { isMissing, listAllocated, listWorkspaces, type WorkspaceEntry } from "./registry.js";

const MOST_NAMES_IN_HINT = 10;

export type ObjectAccess = Pick<HeldLedger, "store" | "objects" | "pace"> & { readonly temporaryFolder: string };

export type ContextOptions = SessionHost["options"] & {
  /** Whether slow upkeep may be left to a process of its own. */
  readonly background: boolean;
};

/** What an open project holds: its layout, settings and store, and a session for each workspace in use. */
export class ProjectContext implements SessionHost {
  private readonly sessions = new Map<string, Session>();
  private store: Store | undefined;

  constructor(
    readonly layout: Layout,
    readonly config: Config,
    readonly options: ContextOptions,
  ) {}

  /** The checkout through which the project was opened, or the main one once that is removed. A plain folder is refused. */
  get repository(): GitLocation {
    const { opened } = this.layout;
    return opened && existsSync(opened.workTree) ? opened : this.mainRepository;
  }

  /** The project's own folder and git folder, whichever checkout it was opened through. A plain folder is refused. */
  get mainRepository(): GitLocation {
    const { opened, path } = this.layout;
    if (opened) return { workTree: path, gitDir: opened.commonDir, commonDir: opened.commonDir };
    throw new CoppiceError("usage", `${path} is a plain folder, and this needs a git repository.`, {
      hint: "Run `git init` and make a commit first.",
    });
  }

  /** The checkout that new workspaces take after. */
  get source(): GitLocation {
    return locateCheckout(this.layout.home) ?? this.repository;
  }

  /** The checkouts whose submodules a new one can be made from. */
  relatives(kin: GitLocation | undefined): GitLocation[] {
    return [this.source, this.layout.clone ?? this.repository, ...(kin ? [kin] : [])];
  }

  workspaces(): WorkspaceEntry[] {
    return listWorkspaces(this.layout);
  }

  findWorkspace(name: string): WorkspaceEntry | undefined {
    return this.workspaces().find((entry) => entry.name === name);
  }

  /** Those that `new` made, and that git no longer knows of. */
  vanished(): WorkspaceEntry[] {
    const names = new Set(this.workspaces().map(({ name }) => name));
    return listAllocated(this.layout).filter(({ name }) => !names.has(name));
  }

  session(name: string): Session {
    const known = this.sessions.get(name);
    if (known?.isInPlace) return known;
    const entry = this.findWorkspace(name);
    if (entry === undefined) throw this.noSuchWorkspace(name);
    return this.sessionAt(entry);
  }

  sessionAt(entry: WorkspaceEntry): Session {
    const known = this.sessions.get(entry.name);
    if (known?.path === entry.path && known.place.commonDir === entry.commonDir) return known;
    void known?.close();
    const session = new Session(this, entry);
    this.sessions.set(entry.name, session);
    return session;
  }

  /** Frees the watcher and memory of a workspace whose folder has gone. */
  dropSession(name: string): void {
    this.sessions.get(name)?.forget();
  }

  /** Adds the project's limit on waiting for locks. */
  waiting<Options extends WaitOptions>(options: Options): Options & WaitOptions {
    return { ...options, lockTimeoutMs: options.lockTimeoutMs ?? this.options.lockTimeoutMs };
  }

  /** Only one `new`, `remove` or `recover` at a time has a name. */
  async withName<T>(name: string, options: WaitOptions, work: () => Promise<T>): Promise<T> {
    const locks = join((await this.requireStore(options)).path, "names");
    mkdirSync(locks, { recursive: true });
    return withLock(join(locks, workspaceKey(name)), `Workspace "${name}"`, options, work);
  }

  withLedger<T>(name: string, options: Opening, work: (held: HeldLedger) => Promise<T>): Promise<T> {
    return withStore(this, options, (store) => withLedger(store, name, options, work));
  }

  /** For work on published objects that belongs to no workspace. */
  withObjects<T>(options: WaitOptions, work: (access: ObjectAccess) => Promise<T>): Promise<T> {
    return withStore(this, options, async (store) => {
      mkdirSync(store.scratchFolder, { recursive: true });
      const temporaryFolder = mkdtempSync(join(store.scratchFolder, "objects-"));
      const pace = new Pace(options);
      const objects = new ObjectPool(store, new UnpackedObjects(), temporaryFolder, pace);
      store.objects.refresh();
      try {
        return await work({ store, objects, pace, temporaryFolder });
      } finally {
        await objects.close();
        rmSync(temporaryFolder, { recursive: true, force: true });
      }
    });
  }

  /** Lets all see a checkpoint that may so far be only in its workspace's log. That workspace may have been removed. */
  async publish(name: CheckpointName, options: WaitOptions): Promise<Store> {
    const found = this.findStore();
    if (!found || !existsSync(recordsFolder(found, name.workspace)))
      throw this.findWorkspace(name.workspace) ? noSuchCheckpoint(name) : this.noSuchWorkspace(name.workspace);
    return this.withLedger(name.workspace, this.waiting(options), async ({ store, ledger, objects }) => {
      await ledger.publish(objects);
      return store;
    });
  }

  /** Finishes a `new`, `remove` or `recover` whose process died, and leaves a notice. */
  async settle(options: WaitOptions): Promise<MovePlan | undefined> {
    const store = this.findStore();
    if (store === undefined || !hasUnfinishedMoves(store)) return undefined;
    const plan = await store.exclusively(options, () => finishMoves(store));
    if (plan === undefined) return undefined;
    const message = `An interrupted \`coppice ${plan.operation} ${plan.workspace}\` has now been finished.`;
    await this.withLedger(plan.operation === "remove" ? ROOT_WORKSPACE : plan.workspace, options, ({ ledger }) =>
      ledger.commit(withNotice(ledger.state, { kind: "recovered", message })),
    );
    return plan;
  }

  considerUpkeep({ hasGrown }: { readonly hasGrown: boolean }): Promise<void> {
    return requestUpkeep(this, (store) => isGcDue(store, this.config, hasGrown));
  }

  findStore(): Store | undefined {
    this.store = Store.open(this.layout.storePath, this.store);
    return this.store;
  }

  async requireStore(options: WaitOptions): Promise<Store> {
    const existing = this.findStore();
    if (existing) return existing;
    const { opened, storePath, path } = this.layout;
    await requireSupportedGit(new Git({ cwd: path }));
    const created = await Store.create(storePath, await chooseObjectFormat(this.layout), opened?.commonDir, options);
    this.store = Store.open(storePath, this.store ?? created);
    return this.store ?? created;
  }

  async close(): Promise<void> {
    for (const session of this.sessions.values()) await session.close();
    await this.store?.close();
  }

  noSuchWorkspace(name: string): CoppiceError {
    const names = this.workspaces().map((entry) => entry.name);
    const some = names.slice(0, MOST_NAMES_IN_HINT).join(", ") + (names.length > MOST_NAMES_IN_HINT ? ", …" : ".");
    const isRecoverable = findRemovals(this.layout, name).length > 0;
    const vanished = this.vanished().find((entry) => entry.name === name);
    if (isRecoverable || vanished) {
      const hint =
        vanished && !isMissing(vanished)
          ? "`coppice doctor` registers its folder again."
          : `\`coppice recover ${name}\` brings it back.`;
      return new CoppiceError("not-found", `Workspace "${name}" has been ${vanished ? "pruned" : "removed"}.`, {
        hint,
      });
    }
    return new CoppiceError("not-found", `There is no workspace "${name}".`, {
      hint: `Make one with \`coppice new NAME\`.${names.length > 0 ? ` This project has: ${some}` : ""}`,
    });
  }
}
