import type { Checkout, LockedWorkspace } from "../../checkpoints/locked-workspace.js";
import type { OperationOptions } from "../../core/pace.js";
import { Remote } from "../../git/remote.js";
import type { Git } from "../../git/run.js";
import type { ProjectContext } from "../../workspaces/context.js";
import { Filters } from "./filters.js";
import { FormObjects } from "./objects.js";
import { Settings } from "./settings.js";

export interface BenchOptions extends OperationOptions {
  /** A remote's name, or a URL. The default is `handover.remote`. */
  readonly remote?: string;
}

/** What the holder of a workspace's lock needs to work in Git's form. */
export interface Workbench {
  readonly held: LockedWorkspace;
  readonly checkout: Checkout;
  /** It may fetch what a partial clone lacks, and can be cancelled. */
  readonly git: Git;
  readonly objects: FormObjects;
  readonly settings: Settings;
  readonly filters: Filters;
  readonly remote: Remote;
  readonly signal: AbortSignal | undefined;
}

/** Runs `work` under the workspace's lock. A plain folder is refused. */
export async function atWorkbench<T>(
  context: ProjectContext,
  name: string,
  options: BenchOptions,
  work: (bench: Workbench) => Promise<T>,
): Promise<T> {
  void context.repository;
  return context.session(name).locked(options, (held) => withWorkbench(held, options, work));
}

/** For a workspace of a repository whose lock is held already. */
export async function withWorkbench<T>(
  held: LockedWorkspace,
  { signal, remote: remoteName = held.config.handover.remote }: BenchOptions,
  work: (bench: Workbench) => Promise<T>,
): Promise<T> {
  const checkout = held.checkout as Checkout;
  const git = checkout.git.online().with({ signal });
  const remote = new Remote({ git, commonDir: checkout.commonDir }, remoteName);
  const objects = new FormObjects(held, checkout);
  const settings = new Settings(held, git);
  try {
    const filters = new Filters(held, git, objects, settings, remoteName);
    return await work({ held, checkout, git, objects, settings, filters, remote, signal });
  } finally {
    await together(objects.close(), settings.close());
  }
}

/** The same bench, with the remote as a push finds it. With a `pushurl`, as for a fork, a fetch looks elsewhere. */
export async function forPushing(bench: Workbench): Promise<Workbench> {
  const { remote, settings } = bench;
  return { ...bench, remote: remote.at(await settings.pushUrlOf(remote.name)) };
}

/** As `Promise.all`, but none is still running when it fails, since the lock must outlast them. */
export async function together<T extends unknown[]>(...tasks: T): Promise<{ [At in keyof T]: Awaited<T[At]> }> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
