import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, dirname, join } from "node:path";
import { recordsFolder, statCacheOf } from "../checkpoints/ledger-access.js";
import { Session } from "../checkpoints/session.js";
import { ifExists } from "../core/errors.js";
import { type GitLocation, gitAt, locateCheckout, readLine } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import { registerWorktree, usesReftable } from "../git/register-worktree.js";
import type { Git } from "../git/run.js";
import { listWorktrees } from "../git/worktrees.js";
import { type Lock, tryLock, type WaitOptions } from "../store/lock.js";
import { carryOutMoves, finishMoves, type Move, type MovePlan } from "../store/moves.js";
import type { Store } from "../store/store.js";
import type { ProjectContext } from "./context.js";
import { ROOT_NOTE } from "./layout.js";
import { isOwnPlace, linksOf, markAllocated, type WorkspaceEntry } from "./registry.js";
import { repointSubmodules } from "./submodules.js";
import { discardFolder } from "./trash.js";

/**
 * A hidden folder in which a workspace is made, to appear under its name only once it is whole.
 * Nobody has had time to work in one, so one whose lock is free and that is no ready spare can be deleted.
 */
export class Staging {
  readonly path: string;
  /** Exists while it is a ready spare. */
  readonly readyFile: string;
  /** The name that its stat cache is kept under. */
  readonly recordsName: string;

  private constructor(
    private readonly context: ProjectContext,
    private readonly store: Store,
    readonly id: string,
    private readonly lock: Lock,
  ) {
    this.path = join(stagingFolder(context), id);
    this.readyFile = Staging.readyFileOf(store, id);
    this.recordsName = `.staging/${id}`;
  }

  static async create(context: ProjectContext, store: Store, name: string): Promise<Staging> {
    for (const folder of [stagingFolder(context), locksOf(store)]) mkdirSync(folder, { recursive: true });
    const id = `${name.replace(/[^\w-]+/g, "-").replace(/^-/, "_")}-${randomBytes(4).toString("hex")}`;
    return (await Staging.claim(context, store, id)) as Staging;
  }

  /** Undefined while another holds it. */
  static async claim(context: ProjectContext, store: Store, id: string): Promise<Staging | undefined> {
    mkdirSync(locksOf(store), { recursive: true });
    const lock = await tryLock(join(locksOf(store), id));
    return lock && new Staging(context, store, id, lock);
  }

  static readyFileOf(store: Store, id: string): string {
    return join(locksOf(store), `${id}.json`);
  }

  static readyIds(store: Store): string[] {
    const files = ifExists(() => readdirSync(locksOf(store))) ?? [];
    return files.filter((file) => file.endsWith(".json")).map((file) => basename(file, ".json"));
  }

  /** Discards what processes that died have left, and says how many there were. */
  static async sweep(context: ProjectContext, store: Store, { dryRun = false } = {}): Promise<number> {
    const registered = listWorktrees(context.layout.opened).filter(
      ({ path }) => dirname(path) === stagingFolder(context),
    );
    // A bare repository beside the project shares the folder, and has locks of its own.
    const folders = (ifExists(() => readdirSync(stagingFolder(context))) ?? []).filter((id) =>
      existsSync(join(locksOf(store), id)),
    );
    const ready = Staging.readyIds(store);
    let swept = 0;
    for (const id of new Set([...folders, ...registered.map(({ path }) => basename(path))])) {
      const staging = ready.includes(id) ? undefined : await Staging.claim(context, store, id);
      if (staging === undefined) continue;
      const isSpare = existsSync(staging.readyFile);
      if (isSpare || dryRun) staging.release();
      if (!isSpare && (dryRun || (await staging.discard()))) swept++;
    }
    return swept;
  }

  get location(): GitLocation {
    return locateCheckout(this.path) as GitLocation;
  }

  /** It holds the lock, so the folder is not swept while a git that has outlived us writes to it. */
  get git(): Git {
    return gitAt(this.location).with({ lock: this.lock.fd });
  }

  /** For capturing the folder before it is in its place, under the records of `name`. Close it before the move. */
  openSession(name: string): Session {
    return new Session(this.context, { name, path: this.path, commonDir: this.location.commonDir });
  }

  /** Gives a workspace the stat cache that its folder got as a spare. */
  handOverCache(name: string): void {
    const [from, to] = [statCacheOf(this.store, this.recordsName), statCacheOf(this.store, name)];
    mkdirSync(dirname(to), { recursive: true });
    if (existsSync(from)) renameSync(from, to);
    else rmSync(to, { force: true });
  }

  addWorktree(commit: Oid): Promise<void> {
    return registerWorktree(this.context.repository, this.registration, this.path, commit);
  }

  /** Runs the user's filters, and fetches what a partial clone lacks, as the user's own git would. */
  async checkOut(commit: Oid, { signal }: WaitOptions): Promise<void> {
    // Git shares the files out by their number, so with few workers one is left with most of the bytes.
    const workers = String(Math.max(4, availableParallelism()));
    const git = this.git.online().with({ signal, config: { "checkout.workers": workers } });
    await git.run(["reset", "--hard", "--quiet", "--no-recurse-submodules", commit]);
  }

  /** What puts HEAD on `ref` in the folder's place. It is the last move, so that other gits never meet a HEAD without a commit. */
  async attachHead(entry: WorkspaceEntry, ref: string): Promise<Move[]> {
    const { location } = this;
    const gitDir = entry.type === "clone" ? join(entry.path, ".git") : location.gitDir;
    if (!usesReftable(location)) return [{ kind: "write", path: join(gitDir, "HEAD"), content: `ref: ${ref}\n` }];
    await this.git.run(["symbolic-ref", "HEAD", ref]);
    return [];
  }

  /** Renames the folder into its place, with all its git links, and ends the staging. */
  async moveTo(entry: WorkspaceEntry, operation: MovePlan["operation"], more: readonly Move[], options: WaitOptions) {
    const { layout } = this.context;
    const registration = entry.type === "clone" ? undefined : this.location.gitDir;
    if (registration) await repointSubmodules(this.location, entry.path);
    const type = isOwnPlace(layout, entry) ? entry.type : undefined;
    const rest: Move[] = [...linksOf(layout, entry, registration), ...markAllocated(layout, entry.name, type), ...more];
    const isApart = layout.hasRoot && dirname(this.context.repository.commonDir) !== layout.path;
    if (isApart) rest.push({ kind: "write", path: join(this.store.path, ROOT_NOTE), content: layout.path });
    const folder = { from: this.path, to: entry.path };
    await carryOutMoves(this.store, { operation, workspace: entry.name, folder, rest }, options);
    this.forget();
  }

  async orDiscard<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      // The first failure is the one to report, and the next sweep clears what this cannot.
      await this.discard().catch(() => {});
      throw error;
    }
  }

  /** Answers whether there was anything to discard. */
  async discard(): Promise<boolean> {
    try {
      rmSync(this.readyFile, { force: true });
      const wasRegistered = await this.store.exclusively({}, async () => {
        // Its folder may have been moved already, with the registration yet to follow.
        await finishMoves(this.store);
        const link = readLine(join(this.registration, "gitdir"));
        const isOurs = existsSync(this.registration) && (!link || dirname(link) === this.path);
        if (isOurs) rmSync(this.registration, { recursive: true });
        return isOurs;
      });
      const hadFolder = existsSync(this.path);
      if (hadFolder) await discardFolder(this.context, this.path);
      return wasRegistered || hadFolder;
    } finally {
      this.forget();
    }
  }

  release(): void {
    this.lock.release();
  }

  private get registration(): string {
    return join(this.context.repository.commonDir, "worktrees", this.id);
  }

  private forget(): void {
    try {
      rmSync(recordsFolder(this.store, this.recordsName), { recursive: true, force: true });
      rmSync(join(locksOf(this.store), this.id), { force: true });
    } finally {
      this.release();
    }
  }
}

function stagingFolder({ layout }: ProjectContext): string {
  return join(layout.workspacesFolder, ".staging");
}

function locksOf(store: Store): string {
  return join(store.path, "staging");
}
