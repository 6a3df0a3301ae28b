import { createHash } from "node:crypto";
import { existsSync, lstatSync, realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Pace } from "../../core/pace.js";
import { type BytePath, onDisk, toBytePath, toText } from "../../core/paths.js";
import { listNames } from "../../files/tree.js";
import type { GitLocation } from "../../git/location.js";
import { type Belongings, findBelongings } from "../../workspaces/belongings.js";
import { copyDependencies, type DependencyState } from "../../workspaces/carry.js";
import type { ProjectContext } from "../../workspaces/context.js";
import { discardFolder } from "../../workspaces/trash.js";
import type { Fingerprints, Slot } from "./slots.js";

/** What tools write among the dependencies as they run. */
const TOOLS_OWN = new Set([".cache", ".vite", ".vite-temp", ".vitest", ".tmp", "__pycache__"]);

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

  /** `isCheckpointed` spares a folder that came with the checkpoint, as one that is not ignored does. */
  async bringTo(slot: Slot, isCheckpointed: (path: BytePath) => Promise<boolean>): Promise<DependencyState> {
    const { context, source, pace } = this;
    this.originals ??= findBelongings(source, slot.checkout, context.config, pace).then(async (belongings) => ({
      belongings,
      prints: await fingerprint(source.workTree, belongings.dependencies, pace),
    }));
    const { belongings, prints } = await this.originals;
    const { copies: known, originals = {}, copied = {} } = slot.readWarmth();
    const present = await fingerprint(slot.checkout, Object.keys(copied), pace);
    const isIntact = (path: BytePath) =>
      path in copied && prints[path] === originals[path] && present[path] === copied[path];
    const intact = known?.folders.filter(({ path }) => isIntact(path)) ?? [];
    // A copy that was cut short is known to nobody, so each folder that is not vouched for goes.
    for (const path of new Set([...belongings.dependencies, ...Object.keys(copied)])) {
      const folder = join(slot.checkout, toText(path));
      if (!isIntact(path) && isInside(slot.checkout, folder) && !(await isCheckpointed(path)))
        await discardFolder(context, folder);
    }

    const earlier = known && { ...known, folders: intact };
    const request = { source, destination: slot.checkout, earlier, pace };
    const { state, copies } = await copyDependencies(context, request, belongings);
    const fresh = copies.folders.filter((folder) => !intact.includes(folder)).map(({ path }) => path);
    const kept = Object.entries(present).filter(([path]) => isIntact(path));
    await slot.noteWarmth({
      copies,
      originals: prints,
      copied: { ...Object.fromEntries(kept), ...(await fingerprint(slot.checkout, fresh, pace)) },
    });
    return state;
  }

  /** What a setup command has made of the copies is as it should be. */
  async accept(slot: Slot): Promise<void> {
    const paths = Object.keys(slot.readWarmth().copied ?? {});
    await slot.noteWarmth({ copied: await fingerprint(slot.checkout, paths, this.pace) });
  }
}

/** Whether it exists, and no link on the way leads out of the worker. */
function isInside(checkout: string, folder: string): boolean {
  const parent = dirname(folder);
  return existsSync(folder) && relative(realpathSync(checkout), realpathSync(parent)) === relative(checkout, parent);
}

/** By names, sizes and whole milliseconds, which a copy keeps, so that workspaces with one install agree. */
async function fingerprint(top: string, folders: readonly BytePath[], pace: Pace): Promise<Fingerprints> {
  const root = toBytePath(top);
  const prints: Record<BytePath, string> = {};
  for (const start of folders) {
    const hash = createHash("sha1");
    const queue = lstatSync(onDisk(root, start), { throwIfNoEntry: false })?.isDirectory() ? [start] : [];
    for (const folder of queue) {
      let text = "";
      for (const { name, isFolder } of listNames(onDisk(root, folder))) {
        const path = `${folder}/${name}`;
        const stats = isFolder ? undefined : lstatSync(onDisk(root, path), { throwIfNoEntry: false });
        if (stats) text += `${path}\0${stats.isFile() && `${stats.size} ${Math.round(stats.mtimeMs)}`}\0`;
        else if (isFolder && !TOOLS_OWN.has(name)) queue.push(path);
      }
      hash.update(text);
      const pause = pace.step("scanning");
      if (pause) await pause;
    }
    prints[start] = hash.digest("hex");
  }
  return prints;
}
