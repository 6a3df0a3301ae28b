import { basename, join } from "node:path";
import { CoppiceError } from "../core/errors.js";
import { toBytePath } from "../core/paths.js";
import { loadCoverage } from "../files/coverage.js";
import { type GitLocation, gitAt, locateCheckout } from "../git/location.js";
import type { WaitOptions } from "../store/lock.js";
import type { Store } from "../store/store.js";
import type { ProjectContext } from "./context.js";
import type { Mirror } from "./mirror.js";
import { requireRemovable, requireUnused } from "./obstacles.js";
import { isOccupied } from "./plan.js";
import type { WorkspaceEntry } from "./registry.js";
import { archiveWorkspace } from "./remove.js";

/** Makes room for a new clone, if the checkout in its place provably holds nothing that the remote lacks. */
export async function clearOldFolder(
  context: ProjectContext,
  store: Store,
  wanted: WorkspaceEntry,
  mirror: Mirror,
  options: WaitOptions,
): Promise<number | undefined> {
  const known = context.findWorkspace(wanted.name);
  const { path } = known ?? wanted;
  if (!isOccupied(path)) return undefined;
  requireRemovable(context, known ?? wanted);
  await requireUnused(known ?? wanted, options);
  const location = locateCheckout(path);
  const isOurs = known?.path === wanted.path || (known === undefined && location?.gitDir === wanted.commonDir);
  const doubt = location && isOurs ? await findUnpublished(context, location, mirror) : "it is no clone of its own";
  if (doubt !== undefined) {
    throw new CoppiceError("refused", `${path} has no anchor, and cannot be replaced: ${doubt}.`, {
      hint: "Push its work or move the folder away, or choose another name.",
    });
  }
  return (await archiveWorkspace(context, store, known ?? wanted, { ...options, keepBranch: true })).checkpoint;
}

async function findUnpublished(
  context: ProjectContext,
  location: GitLocation,
  mirror: Mirror,
): Promise<string | undefined> {
  if (mirror.state.kind === "stale") return "the remote cannot be asked what it has";
  const git = gitAt(location).with({ config: { "core.quotePath": "false" } });
  const coverage = await loadCoverage(toBytePath(location.workTree), context.config);
  const status = [
    "status",
    "--porcelain",
    "-z",
    "--ignored=matching",
    "--untracked-files=normal",
    "--ignore-submodules=none",
  ];
  const isCache = (line: string) => line.startsWith("!! ") && coverage.isCache(line.slice(3).replace(/\/$/, ""));
  if (!(await git.fields(status)).every(isCache)) return "it has uncommitted or ignored files";
  if ((await git.fields(["ls-files", "-v", "-z"])).some((line) => /^[a-z]/.test(line)))
    return "it has files that git is told not to look at";

  // Its own idea of the remote may be out of date, so only the mirror's counts.
  const published = await gitAt(mirror.location).lines(["for-each-ref", "--format=^%(objectname)", "refs/remotes"]);
  const own = basename(location.gitDir) === ".git" ? ["--exclude=refs/remotes/*", "--all"] : ["HEAD"];
  const unpublished = await git
    .borrowing(join(mirror.location.gitDir, "objects"))
    .lines(["rev-list", "--max-count=1", "--ignore-missing", ...own, "--stdin"], {
      input: `${published.join("\n")}\n`,
    });
  return unpublished.length > 0 ? "it has commits or stashes that the remote lacks" : undefined;
}
