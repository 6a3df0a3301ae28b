import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Pace } from "../core/pace.js";
import { type GitLocation, gitAt } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import type { WaitOptions } from "../store/lock.js";
import type { Store } from "../store/store.js";
import { keepAlive, type Roots, reinstate } from "../store/transfer.js";
import type { ProjectContext } from "./context.js";
import { cloneMirror, type Mirror } from "./mirror.js";
import { type Prepared, prepareWorktree, takeSpare } from "./spares.js";
import { Staging } from "./staging.js";
import { populateSubmodules } from "./submodules.js";

/** A detached checkout in a staging folder: with a mirror a clone, and otherwise a spare or a new worktree. */
export async function prepareCheckout(
  context: ProjectContext,
  store: Store,
  { name, commit, mirror, kin }: { name: string; commit: Oid; mirror?: Mirror; kin?: GitLocation },
  waiting: WaitOptions,
): Promise<Prepared> {
  const options = { ...waiting, kin };
  if (mirror === undefined)
    return (await takeSpare(context, store, commit, options)) ?? prepareWorktree(context, store, name, commit, options);
  const staging = await Staging.create(context, store, name);
  return staging.orDiscard(async () => {
    await cloneMirror(context, mirror, staging.path, new Pace(options));
    writeFileSync(join(staging.path, ".git", "HEAD"), `${commit}\n`);
    await staging.checkOut(commit, options);
    return { staging, submodules: await populateSubmodules(staging.location, context.relatives(kin), options) };
  });
}

/** Copies into the project what it has pruned of a checkpoint's objects, or what only `clone` has had. */
export function bringIntoProject(
  context: ProjectContext,
  roots: Roots,
  clone: GitLocation | undefined,
  options: WaitOptions,
): Promise<void> {
  const { repository } = context;
  return context.withObjects(options, async (access) => {
    const endsWith = (location: GitLocation) => ({ ...access, project: { ...location, git: gitAt(location) } });
    const tips = await gitAt(repository).lines(["for-each-ref", "--format=%(objectname)", "refs/heads"]);
    if (clone) await keepAlive(endsWith(clone), roots);
    await reinstate(endsWith(repository), roots, tips);
  });
}
