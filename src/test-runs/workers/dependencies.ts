import { hash } from "node:crypto";
import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { TreeReader } from "../../checkpoints/compare.js";
import type { Pace } from "../../core/pace.js";
import { type BytePath, parentOf, toText } from "../../core/paths.js";
import { type Belongings, findBelongings } from "../../workspaces/belongings.js";
import { copyDependencies, type DependencyState } from "../../workspaces/carry.js";
import type { ProjectContext } from "../../workspaces/context.js";
import { discardFolder } from "../../workspaces/trash.js";
import type { Subject } from "../subject.js";
import { currentFingerprints, type Fingerprints, isUntouched, markUntouched } from "./dependency-changes.js";
import type { Slot } from "./slots.js";

/**
 * Brings one workspace's dependencies to the workers of one run. A worker keeps its copy only if
 * neither that nor the original has changed by a single file, be it by an install, a patch or a test.
 */
export class Dependencies {
  private originals: Promise<{ belongings: Belongings; prints: Fingerprints }> | undefined;

  constructor(
    private readonly context: ProjectContext,
    private readonly subject: Pick<Subject, "home" | "snapshot">,
    private readonly pace: Pace,
  ) {}

  /** `reset` is the reset of the worker's files, which the checks need not wait for. */
  async bringTo(slot: Slot, reset: Promise<void>): Promise<DependencyState> {
    const { context, subject, pace } = this;
    const { copies: known, originals = {} } = slot.readWarmth();
    const copied = known?.folders.map(({ path }) => path) ?? [];
    this.originals ??= this.readOriginals();
    const checks = Promise.all([isUntouched(slot, copied), this.originals]);
    // The reset must have ended before a failure lets the worker go.
    await Promise.allSettled([checks, reset]);
    const [[wasUntouched, { belongings, prints }]] = await Promise.all([checks, reset]);
    const intact = known?.folders.filter(({ path }) => wasUntouched && prints[path] === originals[path]) ?? [];

    // A copy that was cut short is known to nobody, so each folder that is not vouched for goes.
    const doubtful = new Set([...belongings.dependencies, ...copied]);
    for (const { path } of intact) doubtful.delete(path);
    if (intact.length < copied.length) await slot.noteWarmth({ copies: undefined });
    // One that is not ignored has come with the checkpoint.
    for (const path of await this.checkpointed([...doubtful])) doubtful.delete(path);
    for (const path of doubtful) await this.discard(slot, path);

    const request = {
      source: subject.home,
      destination: slot.checkout,
      earlier: known && { ...known, folders: intact },
      pace,
    };
    const { state, copies } = await copyDependencies(context, request, belongings);
    await slot.noteWarmth({ copies, originals: prints });
    markUntouched(slot);
    return state;
  }

  private async readOriginals() {
    const { context, pace } = this;
    const source = this.subject.home;
    // A worker has no nested `.git`, so the checkpoint must say which submodules it has.
    const found = await findBelongings(source, source.workTree, context.config, pace);
    const places = ["", ...(await this.checkpointed(found.dependencies.map(parentOf).filter(Boolean)))];
    const belongings = { ...found, dependencies: found.dependencies.filter((path) => places.includes(parentOf(path))) };
    const folder = join(context.layout.storePath, "test-dependencies");
    mkdirSync(folder, { recursive: true });
    const file = join(folder, hash("sha1", source.workTree));
    return { belongings, prints: await currentFingerprints(source.workTree, belongings.dependencies, file, pace) };
  }

  private async checkpointed(paths: readonly BytePath[]): Promise<BytePath[]> {
    if (paths.length === 0) return [];
    return this.context.withObjects({}, async ({ objects }) => {
      const files = new TreeReader(objects, this.subject.snapshot.files);
      const entries = await Promise.all(paths.map((path) => files.entry(path)));
      return paths.filter((_, at) => entries[at]);
    });
  }

  /** It follows no link. */
  private async discard({ checkout }: Slot, path: BytePath): Promise<void> {
    const folder = join(checkout, toText(path));
    if (!existsSync(folder)) return;
    const parent = dirname(folder);
    if (relative(realpathSync(checkout), realpathSync(parent)) === relative(checkout, parent))
      await discardFolder(this.context, folder);
  }
}
