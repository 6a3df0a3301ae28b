import { hash } from "node:crypto";
import { existsSync, mkdtempSync, realpathSync, rmSync, statSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { CoppiceError, ifExists } from "../core/errors.js";
import { toText } from "../core/paths.js";
import {
  type GitLocation,
  gitAt,
  isBare,
  locateCheckout,
  locateGitDir,
  objectFormatOf,
  readLine,
} from "../git/location.js";
import type { ObjectFormat } from "../git/objects.js";
import { Git } from "../git/run.js";
import { listWorktrees } from "../git/worktrees.js";

/** Where a project's parts are. */
export interface Layout {
  /** The project's own folder. */
  readonly path: string;
  /** The folder with the project's settings, private files and dependencies: its own, or in a bare layout a worktree. */
  readonly home: string;
  /** Whether `path` has working files, which a bare repository does not. */
  readonly hasRoot: boolean;
  /** The checkout through which the project was opened. Undefined for a plain folder. */
  readonly opened: GitLocation | undefined;
  /** Where it was opened through a workspace that is a clone, that clone; `opened` is then the project itself. */
  readonly clone?: GitLocation;
  readonly storePath: string;
  readonly workspacesFolder: string;
}

/** In the git folder of a workspace that is a clone: that folder, a zero byte, and the project. */
export const PROJECT_LINK = "coppice-project";

/** In the store: the project's own checkout, which a git folder that lies apart from it does not name. */
export const ROOT_NOTE = "root";

export function linkToProject(layout: Layout, clone: string): string {
  return `${join(clone, ".git")}\0${layout.path}`;
}

/** Whether `folder` itself is the top of a repository, of a worktree, or of a plain project. */
export function isProject(folder: string): boolean {
  const path = ifExists(() => realpathSync.native(folder));
  return path !== undefined && (locateRepository(path) !== undefined || findPlainStore(path) !== undefined);
}

/** The existing store of the project that has a top at `folder`. It starts no git. */
export function findStore(folder: string): string | undefined {
  const path = ifExists(() => realpathSync.native(folder));
  if (path === undefined) return undefined;
  const found = locateRepository(path);
  const commonDir = found && (projectOfClone(found) ?? found).commonDir;
  if (commonDir === undefined) return findPlainStore(path);
  return existsSync(join(commonDir, "coppice")) ? join(commonDir, "coppice") : findPlainStore(dirname(commonDir));
}

export function requireFolder(folder: string): string {
  if (typeof folder !== "string" || !isAbsolute(folder)) {
    throw new CoppiceError("usage", `"${folder}" is not an absolute path.`, {
      hint: "Coppice never guesses a folder: pass an absolute path.",
    });
  }
  const path = ifExists(() => realpathSync.native(folder));
  if (path !== undefined && statSync(path).isDirectory()) return path;
  throw new CoppiceError("not-found", `There is no folder at ${folder}.`, { hint: "Check the path." });
}

/** `path` is a real path. A folder that is no repository is laid out as a plain project. */
export async function readLayout(path: string): Promise<Layout> {
  const found = locateRepository(path);
  const clone = found && projectOfClone(found) && found;
  const opened = found && (projectOfClone(found) ?? found);
  if (opened === undefined)
    return {
      path,
      home: path,
      hasRoot: true,
      opened,
      storePath: plainStorePath(path),
      workspacesFolder: workspacesBeside(path),
    };
  await requireTrusted(opened);

  const { commonDir } = opened;
  const root = await findMainCheckout(opened);
  const top = root ?? (basename(commonDir).startsWith(".") ? dirname(commonDir) : commonDir);
  const ownStore = join(commonDir, "coppice");
  // A plain project in which `git init` has since been run keeps its checkpoints.
  const plainStore = existsSync(ownStore) ? undefined : findPlainStore(top);
  const keepsPlainStore = plainStore && formatIn(plainStore) === objectFormatOf(opened);
  return {
    path: top,
    home: root ?? findHome(opened, top),
    hasRoot: root !== undefined,
    opened,
    clone,
    storePath: keepsPlainStore ? plainStore : ownStore,
    workspacesFolder: workspacesBeside(root ?? top.replace(/\.git$/, "")),
  };
}

/** False after `git init` in a plain project, or once a repository's git folder has gone. */
export function isStillLaidOut({ path, opened }: Layout): boolean {
  return opened ? existsSync(join(opened.commonDir, "HEAD")) : locateRepository(path) === undefined;
}

/** The user may have made it a link to another disk. */
function workspacesBeside(path: string): string {
  return ifExists(() => realpathSync.native(`${path}.workspaces`)) ?? `${path}.workspaces`;
}

function locateRepository(path: string): GitLocation | undefined {
  return locateCheckout(path) ?? locateGitDir(path, path);
}

/** A copy of a clone, or one that has been moved, is a project of its own. */
export function projectOfClone({ gitDir }: GitLocation): GitLocation | undefined {
  const [own, project] = readLine(join(gitDir, PROJECT_LINK))?.split("\0") ?? [];
  return own === gitDir && project !== undefined ? locateRepository(project) : undefined;
}

/** Naming one loads `node:crypto`, which those who have no plain project are spared. */
function findPlainStore(path: string): string | undefined {
  return existsSync(plainStoresFolder()) ? [plainStorePath(path)].find(existsSync) : undefined;
}

function plainStorePath(path: string): string {
  return join(plainStoresFolder(), hash("sha256", path).slice(0, 32));
}

function plainStoresFolder(): string {
  const { XDG_STATE_HOME = "" } = process.env;
  const state = isAbsolute(XDG_STATE_HOME) ? XDG_STATE_HOME : join(homedir(), ".local", "state");
  return join(state, "coppice", "projects");
}

/** A plain folder's store takes the format that `git init` would choose, so that it outlives one. */
export async function chooseObjectFormat({ opened, storePath }: Layout): Promise<ObjectFormat> {
  if (opened) return objectFormatOf(opened);
  if (existsSync(join(storePath, "config"))) return formatIn(storePath);
  const trial = mkdtempSync(join(tmpdir(), "coppice-format-"));
  try {
    await new Git({ cwd: trial }).run(["init", "--quiet", "--bare", "--template="]);
    return formatIn(trial);
  } finally {
    rmSync(trial, { recursive: true, force: true });
  }
}

function formatIn(gitDir: string): ObjectFormat {
  return objectFormatOf({ workTree: gitDir, gitDir, commonDir: gitDir });
}

async function findMainCheckout(opened: GitLocation): Promise<string | undefined> {
  const { workTree, gitDir, commonDir } = opened;
  if (isBare(opened)) return undefined;
  if (gitDir === commonDir && workTree !== gitDir) return workTree;
  if (basename(commonDir) === ".git") return dirname(commonDir);
  const noted = readLine(join(commonDir, "coppice", ROOT_NOTE));
  if (noted !== undefined && locateCheckout(noted)?.gitDir === commonDir) return noted;
  // A submodule's git folder lies elsewhere, and names its checkout.
  const [path] = await gitAt(opened).fields(["config", "-z", "--file", join(commonDir, "config"), "core.worktree"], {
    accept: [0, 1],
  });
  return path === undefined ? undefined : resolve(commonDir, toText(path));
}

/** The worktree of the default branch, else the one that was opened. A `coppice.toml` at the top comes first. */
function findHome(opened: GitLocation, top: string): string {
  if (existsSync(join(top, "coppice.toml"))) return top;
  const head = readLine(join(opened.commonDir, "HEAD"));
  const main = listWorktrees(opened).find(
    ({ path, registration }) => readLine(join(registration, "HEAD")) === head && existsSync(path),
  );
  return main?.path ?? opened.workTree;
}

/** Naming a git folder outright skips git's check of its owner, so git gets to make it here. */
async function requireTrusted({ workTree, gitDir }: GitLocation): Promise<void> {
  const user = process.geteuid?.();
  if ([workTree, gitDir].every((path) => statSync(path).uid === user)) return;
  await new Git({ cwd: workTree }).run(["rev-parse", "--git-dir"]);
}
