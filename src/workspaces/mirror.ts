import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { explain } from "../core/errors.js";
import { Pace, throwIfAborted } from "../core/pace.js";
import { toBytePath } from "../core/paths.js";
import { copyTree } from "../files/tree.js";
import { type GitLocation, gitAt, objectFormatOf } from "../git/location.js";
import { type WaitOptions, withLock } from "../store/lock.js";
import type { Store } from "../store/store.js";
import type { ProjectContext } from "./context.js";
import { copyRepository, linkObjects, readLocalSettings, writeSettings } from "./copy-repository.js";

/** A stale mirror still serves, with what it fetched last. */
export type MirrorState = { readonly kind: "fresh" } | { readonly kind: "stale"; readonly reason: string };

export interface Mirror {
  readonly location: GitLocation;
  readonly state: MirrorState;
}

const REFRESH_LIMIT_MS = 60_000;
const PUBLISHED = ["refs/remotes", "refs/tags"];
/** What a clone needs from the project's git folder to ignore, filter and check as the project does. */
const INHERITED = ["hooks", "info/exclude", "info/attributes", "info/sparse-checkout"];

/** The one local copy of the remote that all clones are made from. Fetching into it moves none of the user's refs. */
export function refreshMirror(context: ProjectContext, store: Store, options: WaitOptions): Promise<Mirror> {
  const gitDir = mirrorOf(store);
  return withLock(join(store.path, "mirror.lock"), "The mirror", options, async ({ fd: lock }) => {
    if (!existsSync(gitDir)) {
      const draft = `${gitDir}~`;
      rmSync(draft, { recursive: true, force: true });
      await copyRepository({ source: context.repository, gitDir: draft, refs: PUBLISHED, pace: new Pace(options) });
      renameSync(draft, gitDir);
    }
    const location = { workTree: gitDir, gitDir, commonDir: gitDir };
    await followSettings(context, gitDir);
    const limit = AbortSignal.timeout(REFRESH_LIMIT_MS);
    const signal = options.signal ? AbortSignal.any([options.signal, limit]) : limit;
    const fetch = ["fetch", "--quiet", "--prune", "--no-recurse-submodules", "--", context.config.handover.remote];
    let state: MirrorState = { kind: "fresh" };
    try {
      await gitAt(location).online().with({ lock, signal }).run(fetch);
    } catch (error) {
      throwIfAborted(options.signal);
      state = { kind: "stale", reason: limit.aborted ? "the remote took over a minute" : explain(error).message };
    }
    return { location, state };
  });
}

export function mirrorOf(store: Store): string {
  return join(store.path, "mirror.git");
}

/** A git folder in `path` with the mirror's refs, and the objects of both the mirror and the project. */
export async function cloneMirror(context: ProjectContext, mirror: Mirror, path: string, pace: Pace): Promise<void> {
  const { repository } = context;
  const gitDir = join(path, ".git");
  await copyRepository({ source: mirror.location, gitDir, refs: PUBLISHED, pace });
  await linkObjects(repository, gitDir, pace);
  mkdirSync(join(gitDir, "info"), { recursive: true });
  for (const part of INHERITED) {
    const from = part.endsWith("sparse-checkout") ? repository.gitDir : repository.commonDir;
    if (existsSync(join(from, part))) await copyTree(part, { from: toBytePath(from), to: toBytePath(gitDir), pace });
  }
}

/** The project's settings as they are now. Where it has no remote, it is itself the remote, as for `git clone`. */
async function followSettings({ repository, layout, config }: ProjectContext, gitDir: string): Promise<void> {
  const name = toBytePath(config.handover.remote);
  const [url, fetch] = [`remote.${name}.url`, `remote.${name}.fetch`];
  const settings = (await readLocalSettings(repository)).filter(
    ([key, value]) => key !== fetch || value.includes(":refs/remotes/") || value.startsWith("^"),
  );
  const known = new Map(settings);
  if (!known.has(url)) settings.push([url, toBytePath(layout.path)]);
  if (!known.has(fetch)) settings.push([fetch, `+refs/heads/*:refs/remotes/${name}/*`]);
  writeSettings(gitDir, objectFormatOf(repository), settings);
}
