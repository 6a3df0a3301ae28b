import { hash } from "node:crypto";
import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Pace } from "../../core/pace.js";
import { type BytePath, toText } from "../../core/paths.js";
import type { GitLocation } from "../../git/location.js";
import { type Belongings, findBelongings } from "../../workspaces/belongings.js";
import { copyDependencies, type DependencyState } from "../../workspaces/carry.js";
import type { ProjectContext } from "../../workspaces/context.js";
import { discardFolder } from "../../workspaces/trash.js";
import { currentFingerprints, type Fingerprints, isUntouched, markUntouched } from "./dependency-changes.js";
import type { Worker } from "./worker.js";

/**
 * Brings one workspace's dependencies to the workers of one run. A worker keeps its copy only if
 * neither that nor the original has changed by a single file, be it by an install, a patch or a test.
 */
export class Dependencies {
  private originals: Promise<{ belongings: Belongings; prints: Fingerprints }> | undefined;

  constructor(
    private readonly context: ProjectContext,
    private readonly source: GitLocation,
    private readonly pace: Pace,
  ) {}

  /** `reset` is the reset of the worker's files, which the checks need not wait for. */
  async bringTo(worker: Worker, reset: Promise<void>): Promise<DependencyState> {
    const { context, source, pace } = this;
    const { slot } = worker;
    const { copies: known, originals = {} } = slot.readWarmth();
    const copied = known?.folders.map(({ path }) => path) ?? [];
    this.originals ??= this.readOriginals(slot.checkout);
    const checks = Promise.all([isUntouched(slot, copied), this.originals]);
    // The reset must have ended before a failure lets the worker go.
    await Promise.allSettled([checks, reset]);
    const [[wasUntouched, { belongings, prints }]] = await Promise.all([checks, reset]);
    const intact = known?.folders.filter(({ path }) => wasUntouched && prints[path] === originals[path]) ?? [];

    // A copy that was cut short is known to nobody, so each folder that is not vouched for goes.
    const doubtful = new Set([...belongings.dependencies, ...copied]);
    for (const { path } of intact) doubtful.delete(path);
    if (intact.length < copied.length) await slot.noteWarmth({ copies: undefined });
    for (const path of doubtful) await this.discard(worker, path);

    const request = { source, destination: slot.checkout, earlier: known && { ...known, folders: intact }, pace };
    const { state, copies } = await copyDependencies(context, request, belongings);
    await slot.noteWarmth({ copies, originals: prints });
    markUntouched(slot);
    return state;
  }

  private async readOriginals(checkout: string) {
    const { context, source, pace } = this;
    const belongings = await findBelongings(source, checkout, context.config, pace);
    const folder = join(context.layout.storePath, "test-dependencies");
    mkdirSync(folder, { recursive: true });
    const file = join(folder, hash("sha1", source.workTree));
    return { belongings, prints: await currentFingerprints(source.workTree, belongings.dependencies, file, pace) };
  }

  /** It spares a folder that came with the checkpoint, as one does that is not ignored, and follows no link. */
  private async discard(worker: Worker, path: BytePath): Promise<void> {
    const { checkout } = worker.slot;
    const folder = join(checkout, toText(path));
    if (!existsSync(folder) || (await worker.isCheckpointed(path))) return;
    const parent = dirname(folder);
    if (relative(realpathSync(checkout), realpathSync(parent)) === relative(checkout, parent))
      await discardFolder(this.context, folder);
  }
}
