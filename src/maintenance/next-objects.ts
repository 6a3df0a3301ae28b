import { mkdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { statCacheOf } from "../checkpoints/ledger-access.js";
import type { WorkspaceState } from "../checkpoints/state.js";
import { MIB } from "../core/config.js";
import { CoppiceError } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { toBytePath } from "../core/paths.js";
import { shareFile, syncPath } from "../files/durable.js";
import { loadStatCache, sealOf } from "../files/stat-cache.js";
import { deleteTree } from "../files/tree.js";
import { type GitLocation, gitAt } from "../git/location.js";
import { ObjectFolder } from "../git/object-folder.js";
import { hashObject, type Oid, oidBytes } from "../git/objects.js";
import { adoptObjects, isPartial } from "../store/adopt.js";
import { copyIntoPack } from "../store/packs.js";
import type { Store } from "../store/store.js";
import { swapFolders } from "../store/swap.js";
import { inflates } from "../workspaces/read-back.js";

/** A loose object above this size is linked as it is, and not packed again. */
const LINKED_ABOVE = MIB;

/**
 * The store's next `objects` folder, built beside the present one: links to what the project has
 * now, and a pack of whatever else is still needed. One atomic swap then drops all the rest.
 */
export class NextObjects {
  readonly folder: ObjectFolder;
  /** Commits of which `folder` has the whole history. */
  private complete: readonly Oid[] = [];
  private hasGaps = false;

  constructor(
    private readonly store: Store,
    private readonly pace: Pace,
  ) {
    this.folder = new ObjectFolder(join(store.path, "objects.next"), store.format);
  }

  async adopt(project: GitLocation | undefined): Promise<void> {
    await this.dispose();
    mkdirSync(this.folder.packFolder, { recursive: true });
    this.hasGaps = isPartial([this.store.objects]);
    if (project === undefined) return;
    // The tips are read first, so that all they lead to is among the links.
    const tips = await gitAt(project).lines(["for-each-ref", "--format=%(objectname)", "refs/heads", "refs/remotes"]);
    const boundaries = await adoptObjects(project.commonDir, this.folder, this.pace);
    await this.store.mirrorBoundaries(boundaries);
    this.hasGaps ||= boundaries.isPartial;
    // A partial clone may lack a blob of its own history that a checkpoint has brought.
    if (!this.hasGaps) this.complete = tips;
  }

  /** Copies in all that these refs and objects lead to. */
  async keep(roots: readonly string[]): Promise<void> {
    const { store, folder } = this;
    const lines = await this.listNeeded(roots).catch(damaged);
    const [objects, touched] = [[] as string[], new Set([folder.path])];
    for (const line of lines) {
      const oid = line.split(" ", 1).join();
      await this.pace.step("reading");
      const [from, to] = [store.objects.loosePath(oid), folder.loosePath(oid)];
      const [ours, theirs] = [from, to].map((file) => statSync(file, { throwIfNoEntry: false }));
      // Git does not sync a loose object, so a power cut can leave the project's empty while the store's is whole.
      if (theirs && theirs.ino !== ours?.ino && !(await inflates(to))) rmSync(to);
      if (folder.has(oid)) continue;
      if (ours && ours.size > LINKED_ABOVE) {
        mkdirSync(dirname(to), { recursive: true });
        await shareFile(from, to);
        touched.add(dirname(to));
      } else objects.push(line);
    }
    await Promise.all([...touched].map(syncPath));
    if (objects.length === 0) return;
    const request = { git: store.git, source: store.objects.path, destination: folder, temporaryFolder: folder.path };
    await copyIntoPack({ ...request, objects, isPromisor: this.hasGaps }).catch(damaged);
  }

  /** The project is trusted to have its own older history, but not what a checkpoint or its commits hold. */
  private async listNeeded(roots: readonly string[]): Promise<string[]> {
    const git = this.store.git.borrowing(this.folder.path);
    const list = (flags: string[], lines: string[]) =>
      git.lines(["rev-list", ...flags, "--stdin"], { input: lines.map((line) => `${line}\n`).join("") });
    const commits = await list(["--boundary"], [...roots, ...this.complete.map((oid) => `^${oid}`)]);
    const flags = ["--objects", "--no-walk=unsorted", `--missing=${this.hasGaps ? "allow-any" : "error"}`];
    return list(flags, [...commits.map((line) => line.replace(/^-/, "")), ...roots]);
  }

  /** What a workspace's state and stat cache name, which no ref may lead to. */
  namedBy(workspace: string, state: WorkspaceState): Oid[] {
    const { store } = this;
    const cache = loadStatCache(statCacheOf(store, workspace));
    const seals = cache
      ? [true, false].map((hasIndex) => hashObject(store.format, "tree", sealOf(cache, hasIndex)))
      : [];
    const mentioned = JSON.stringify(state).match(/\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b/g) ?? [];
    return [...seals, ...mentioned].filter(
      (oid) => oid.length === 2 * oidBytes(store.format) && store.objects.has(oid),
    );
  }

  /** Call it only while `replacingObjects`. */
  async swapIn(): Promise<void> {
    await swapFolders(this.folder.path, this.store.objects.path);
    await syncPath(this.store.path);
  }

  async dispose(): Promise<void> {
    this.folder.close();
    await deleteTree(toBytePath(this.folder.path), this.pace);
  }
}

function damaged(cause: unknown): never {
  if (!(cause instanceof CoppiceError) || cause.code !== "git-failed") throw cause;
  throw new CoppiceError("damaged", `The store could not be packed, and is as it was (${cause.message}).`, {
    hint: "Check that the disk has room, then run `coppice doctor`.",
    cause,
  });
}
