import { existsSync, mkdirSync, rmdirSync, rmSync, statSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { type Capture, capture } from "../checkpoints/capture.js";
import { startAfresh, statCacheOf } from "../checkpoints/ledger-access.js";
import { type Checkout, endsOf, type LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { draftCheckpoint } from "../checkpoints/records.js";
import { withIndexLock } from "../checkpoints/restore/index-lock.js";
import { CoppiceError, hasErrno } from "../core/errors.js";
import { ancestorsOf, type BytePath, byBytes, childOf, type NamedPath, named, onDisk, toText } from "../core/paths.js";
import { CACHE_TAG, loadCoverage } from "../files/coverage.js";
import { foldersOf } from "../files/nodes.js";
import { openUp } from "../files/tree.js";
import { shortBranch } from "../git/head.js";
import { readLine } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import type { WaitOptions } from "../store/lock.js";
import { carryOutMoves, type Move } from "../store/moves.js";
import type { Store } from "../store/store.js";
import { keepAlive } from "../store/transfer.js";
import { archiveOf, parkingOf, type Removal } from "./archive.js";
import { requestUpkeep } from "./background.js";
import { readBranchSettings, writeBranchSettings } from "./branch-settings.js";
import type { ProjectContext } from "./context.js";
import { requireNoTurn, requireRemovable, requireUnused } from "./obstacles.js";
import { leaseFiles } from "./ports.js";
import { rebuildMissing } from "./rebuild.js";
import { isMissing, isOwnPlace, markAllocated, type WorkspaceEntry } from "./registry.js";
import { runScript, type ScriptOptions, type ScriptResult } from "./scripts.js";
import { findLandedBranch } from "./spent-branch.js";

export interface RemoveOptions extends ScriptOptions {
  readonly dryRun?: boolean;
  /** Keeps the branch even if it has landed. */
  readonly keepBranch?: boolean;
  /** False leaves out the teardown command of `coppice.toml`. */
  readonly teardown?: boolean;
}

export interface RemoveResult {
  readonly kind: "removed" | "dry-run";
  readonly name: string;
  readonly path: string;
  /** The checkpoint that holds it. A dry run takes none. */
  readonly checkpoint?: number;
  /** The folder that holds `archived`. */
  readonly archive?: string;
  /** What no checkpoint covers and is kept all the same: ignored and skipped files, and git folders. */
  readonly archived: readonly NamedPath[];
  /** Null where HEAD was detached. */
  readonly branch: string | null;
  readonly branchDeleted: boolean;
  readonly teardown?: ScriptResult;
  /** For one whose folder had been deleted: where the files went that were in its place. */
  readonly setAside?: string;
}

/** Archives a workspace and takes its folder away. `recover` brings it back. */
export async function removeWorkspace(
  context: ProjectContext,
  name: string,
  given: RemoveOptions,
): Promise<RemoveResult> {
  const options = context.waiting(given);
  await context.settle(options);
  const found = context.findWorkspace(name) ?? context.vanished().find((entry) => entry.name === name);
  if (found === undefined) throw context.noSuchWorkspace(name);
  requireRemovable(context, found);
  const isGone = isMissing(found);
  if (isGone && options.dryRun)
    return { kind: "dry-run", name, path: found.path, archived: [], branch: null, branchDeleted: false };
  const command = options.teardown === false || isGone ? undefined : context.config.teardown;
  await requireUnused(found, { ...options, sparesSetup: command !== undefined });

  const store = await context.requireStore(options);
  const teardown =
    command === undefined || options.dryRun ? undefined : await tearDown(context, store, found, command, options);
  return context.withName(name, options, async () => {
    // Another command may have brought it back during the wait.
    const rebuilt = isGone && isMissing(found) ? await rebuildMissing(context, store, found, options) : undefined;
    const entry = context.findWorkspace(name);
    if (entry === undefined) throw context.noSuchWorkspace(name);
    return { ...(await archiveWorkspace(context, store, entry, options)), teardown, setAside: rebuilt?.setAside };
  });
}

async function tearDown(
  context: ProjectContext,
  store: Store,
  entry: WorkspaceEntry,
  command: string,
  options: RemoveOptions,
) {
  await context.session(entry.name).locked(options, async (held) => requireNoTurn(held));
  const result = await runScript(context, store, entry, command, options);
  if (result.kind === "failed") {
    const lastLine = result.output.trimEnd().split("\n").at(-1);
    const message = `The teardown of "${entry.name}" failed with exit code ${result.exitCode}`;
    throw new CoppiceError("refused", lastLine ? `${message}: ${lastLine}` : `${message}.`, {
      hint: "Fix what it reports, or pass --no-teardown.",
    });
  }
  await requireUnused(entry, options);
  return result;
}

/** The caller holds the name, and has made sure that nobody works there. */
export async function archiveWorkspace(
  context: ProjectContext,
  store: Store,
  entry: WorkspaceEntry,
  options: RemoveOptions & WaitOptions,
): Promise<RemoveResult> {
  const { name, path } = entry;
  const result = await context.sessionAt(entry).locked(options, async (held): Promise<RemoveResult> => {
    requireNoTurn(held);
    const checkout = held.checkout as Checkout;
    // Git answers these while the files are scanned.
    const questions = Promise.all([
      findOwnCommits(held, checkout),
      options.keepBranch ? undefined : findLandedBranch(context, held, entry),
    ]);
    questions.catch(() => {});
    // A change that the watcher missed is not lost: it fails the sifting's hash, and stays in the archive.
    const scan = () => capture(held, { full: false });
    const present = await (options.dryRun ? scan() : withIndexLock(held, scan));
    const [commits, landed] = await questions;
    const head = present.snapshot.git?.head ?? {};
    const branch = head.branch === undefined ? null : shortBranch(head.branch);
    const branchDeleted = landed !== undefined && landed === head.commit;
    const report = { name, path, archived: await listUncovered(held, present), branch, branchDeleted };
    if (options.dryRun) return { kind: "dry-run", ...report };

    await keepAlive(endsOf(held, checkout), { commits, others: [] });
    const all = [...new Set([...present.commits, ...commits])];
    const draft = draftCheckpoint(held, { ...present, commits: all }, { reason: "before-remove" });
    await held.ledger.commit(draft.state, draft.refs);
    const { anchor, allocation, handover, ownsBranch, listedFiles, exposed } = draft.state;
    const lineage = { anchor, allocation, handover, ownsBranch, listedFiles, exposed };
    const branchSettings = branch && branchDeleted ? await readBranchSettings(checkout, branch) : [];
    const removal = {
      entry,
      head,
      lineage,
      branchSettings,
      checkpoint: draft.id,
      removedAt: new Date().toISOString(),
      isOwnPlace: isOwnPlace(context.layout, entry),
    };
    const parked = await park(context, store, removal, branchDeleted, options);
    await startAfresh(held, {});
    rmSync(statCacheOf(store, name), { force: true });
    // Otherwise the next branch of that name would pull from, and push to, this one's upstream.
    if (branch && parked.branchDeleted && branchSettings.length > 0)
      await writeBranchSettings(context.mainRepository, branch, []);
    return { kind: "removed", ...report, checkpoint: draft.id, ...parked };
  });
  if (result.kind === "dry-run") return result;
  context.dropSession(name);
  removeEmptyParents(context, path);
  await requestUpkeep(context);
  return result;
}

/** Renames the folder into the archive, or beside itself where the archive is on another file system. */
async function park(
  context: ProjectContext,
  store: Store,
  removal: Removal,
  deletesBranch: boolean,
  options: WaitOptions,
): Promise<Pick<RemoveResult, "archive" | "branchDeleted">> {
  const { layout } = context;
  const { entry, head } = removal;
  const archive = archiveOf(layout, removal);
  // Renaming a folder writes to it.
  openUp(entry.path, statSync(entry.path));
  mkdirSync(archive.folder, { recursive: true, mode: 0o700 });
  const rest: Move[] = [
    { kind: "write", path: archive.record, content: JSON.stringify(removal) },
    ...markAllocated(layout, entry.name, undefined),
    ...leaseFiles(store, entry.name).map((path): Move => ({ kind: "write", path })),
  ];
  if (entry.registration) rest.push({ kind: "rename", from: entry.registration, to: archive.git });
  // The project may have been opened through the very folder that goes.
  const repository = context.mainRepository;
  if (deletesBranch && head.branch && head.commit)
    rest.push({ kind: "unbranch", repository, ref: toText(head.branch), commit: head.commit });
  try {
    const folder = { from: entry.path, to: archive.files };
    const passedOver = await carryOutMoves(
      store,
      { operation: "remove", workspace: entry.name, folder, rest },
      options,
    );
    return { archive: archive.files, branchDeleted: deletesBranch && passedOver.length === 0 };
  } catch (error) {
    if (hasErrno(error, "EXDEV") && !removal.parkedAt)
      return park(context, store, { ...removal, parkedAt: parkingOf(layout, removal) }, deletesBranch, options);
    // Windows names no process, but renames no folder that one stands in or has a file of open.
    if (process.platform !== "win32" || !hasErrno(error, "EBUSY", "EPERM")) throw error;
    throw new CoppiceError("refused", `"${entry.name}" is in use, so its folder cannot be moved.`, {
      hint: "Leave it in every shell, and close the programs that have it open. Then try again.",
      cause: error,
    });
  }
}

/** The commits that only a worktree's own reflog and refs keep from git's gc. A clone keeps its whole git folder. */
async function findOwnCommits({ objects }: LockedWorkspace, { git, gitDir, commonDir }: Checkout): Promise<Oid[]> {
  if (gitDir === commonDir) return [];
  const hasOwnRefs = ["refs/worktree", "refs/bisect", "reftable"].some((name) => existsSync(join(gitDir, name)));
  const logged = readLine(join(gitDir, "logs", "HEAD"))?.match(/(?<=^\w+ )\w+/gm) ?? [];
  if (!hasOwnRefs && logged.every((oid) => objects.has(oid))) return [...new Set(logged)];
  const lists = await Promise.all([
    git.lines(["rev-list", "--walk-reflogs", "HEAD", "--"], { accept: "any" }),
    hasOwnRefs ? git.lines(["rev-list", "--no-walk", "--glob=refs/worktree", "--glob=refs/bisect"]) : [],
  ]);
  return [...new Set(lists.flat())];
}

async function listUncovered({ root, config }: LockedWorkspace, { nodes }: Capture): Promise<NamedPath[]> {
  const coverage = await loadCoverage(root, config);
  const isCache = (path: BytePath) => coverage.isCache(path) || existsSync(onDisk(root, childOf(path, CACHE_TAG)));
  const ignored = nodes
    .ignored()
    .filter(
      ({ path, isFolder }) => !nodes.file(path) && ![...(isFolder ? [path] : []), ...ancestorsOf(path)].some(isCache),
    );
  const repositories = foldersOf(nodes.top, ({ summary }) => summary.volatile).filter(
    ([path, { repository }]) => path && repository,
  );
  const paths = [
    ...[...ignored, ...nodes.skipped()].map(({ path }) => path),
    ...repositories.map(([path]) => `${path}/.git`),
  ];
  return paths.sort(byBytes).map(named);
}

/** A name with slashes has folders of its own above it. */
function removeEmptyParents({ layout }: ProjectContext, path: string): void {
  try {
    for (let folder = dirname(path); folder.startsWith(layout.workspacesFolder + sep); folder = dirname(folder))
      rmdirSync(folder);
  } catch (error) {
    if (!hasErrno(error, "ENOTEMPTY", "EEXIST", "ENOENT")) throw error;
  }
}
