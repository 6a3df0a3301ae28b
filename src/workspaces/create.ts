import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { workspaceKey } from "../checkpoints/locked-workspace.js";
import { Session, type SessionHost } from "../checkpoints/session.js";
import { CoppiceError } from "../core/errors.js";
import { toBytePath, toText } from "../core/paths.js";
import { resolveCommit } from "../git/head.js";
import { type GitLocation, gitAt } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import { Git } from "../git/run.js";
import { checkoutsOf } from "../git/worktrees.js";
import { type WaitOptions, withLock } from "../store/lock.js";
import type { Store } from "../store/store.js";
import type { Layout } from "./layout.js";
import { listWorkspaces, listWorktrees, STAGING } from "./registry.js";

export interface CreateSettings extends WaitOptions {
  /** The commit that the work starts from. The default is HEAD of the folder that was opened. */
  readonly base?: string;
}

export interface NewWorkspace {
  readonly name: string;
  readonly path: string;
  readonly anchor: Oid;
  /** What is checked out: the base, or the tip of a branch that exists already. */
  readonly commit: Oid;
  readonly hasBranch: boolean;
}

/** Decides all about a new workspace, and refuses one that cannot be made. It changes nothing. */
export async function planWorkspace(layout: Layout, name: string, base = "HEAD"): Promise<NewWorkspace> {
  const git = gitAt(requireRepository(layout));
  const branch = `refs/heads/${name}`;
  const [baseCommit, tip, [checkedOutIn], clash] = await Promise.all([
    resolveCommit(git, base),
    resolveCommit(git, branch),
    checkoutsOf(git, toBytePath(branch)),
    findClashingBranch(git, name),
  ]);
  if (baseCommit === undefined) {
    const [message, hint] =
      base === "HEAD"
        ? ["The repository has no commit to start a workspace from.", "Make a first commit, or pass --base."]
        : [`"${base}" names no commit.`, "Pass a branch, a tag or a commit id as --base."];
    throw new CoppiceError("not-found", message, { hint });
  }
  const path = join(layout.workspacesFolder, name);
  const refuse = (message: string) => new CoppiceError("refused", message, { hint: "Choose another name." });
  if (checkedOutIn !== undefined && !checkedOutIn.endsWith(stagingSuffix(name)))
    throw refuse(`Branch "${name}" is checked out in ${checkedOutIn}.`);
  if (clash !== undefined) throw refuse(`Git cannot have a branch "${name}" beside "${clash}".`);
  if (existsSync(path) && readdirSync(path).length > 0) throw refuse(`${path} exists already, and is no workspace.`);
  const outer = listWorkspaces(layout).find((other) => name.startsWith(`${other.name}/`));
  if (outer !== undefined) throw refuse(`"${name}" would lie inside workspace "${outer.name}".`);

  const [anchor] =
    tip === undefined ? [baseCommit] : await git.lines(["merge-base", baseCommit, tip], { accept: [0, 1] });
  if (anchor === undefined) {
    throw new CoppiceError("refused", `Branch "${name}" exists, and shares no known history with ${base}.`, {
      hint: `Choose another name, or pass a --base that the branch contains.`,
    });
  }
  return { name, path, anchor, commit: tip ?? baseCommit, hasBranch: tip !== undefined };
}

/** Makes the workspace unless it exists, and answers whether it did. Safe when many run at once. */
export async function createWorkspace(
  layout: Layout,
  host: SessionHost,
  name: string,
  settings: CreateSettings,
): Promise<boolean> {
  const exists = () => listWorkspaces(layout).some((entry) => entry.name === name);
  if (exists()) return false;
  // Bad input must be refused before the store is made. With a store, another `new` may be halfway.
  if (host.findStore() === undefined)
    await planWorkspace(layout, name, settings.base).catch((error) => host.findStore() ?? Promise.reject(error));
  const store = await host.requireStore(settings);
  const locks = join(store.path, "creating");
  mkdirSync(locks, { recursive: true });
  return withLock(join(locks, workspaceKey(name)), `Workspace "${name}"`, settings, async (lock) => {
    if (exists()) return false;
    // Git fails on a worktree that another git is halfway through registering.
    const plan = await store.exclusively(settings, () => planWorkspace(layout, name, settings.base));
    await build(layout, host, store, plan, gitAt(requireRepository(layout)).with({ lock: lock.fd }), {
      ...settings,
      lock: lock.fd,
    });
    return true;
  });
}

async function build(
  layout: Layout,
  host: SessionHost,
  store: Store,
  plan: NewWorkspace,
  git: Git,
  options: WaitOptions & { lock: number },
): Promise<void> {
  const { name, path, commit } = plan;
  const staging = layout.workspacesFolder + stagingSuffix(name);
  const inStaging = new Git({ cwd: staging, lock: options.lock });
  const branch = `refs/heads/${name}`;
  const discard = () => store.exclusively({}, async () => discardStaging(layout, name));
  await discard();
  try {
    await store.exclusively(options, () => git.run(["worktree", "add", "--detach", "--no-checkout", staging, commit]));
    const checkout = inStaging.online().with({ signal: options.signal, config: { "checkout.workers": "0" } });
    await checkout.run(["reset", "--hard", "--quiet", "--no-recurse-submodules"]);
    const session = new Session(host, { name, path: staging, commonDir: layout.opened?.commonDir });
    await session.startAfresh(plan.anchor, options).finally(() => session.close());
    if (!plan.hasBranch) await git.run(["update-ref", "-m", "coppice: new", branch, commit, ""]);
    await inStaging.run(["symbolic-ref", "HEAD", branch]);
    mkdirSync(dirname(path), { recursive: true });
    if (existsSync(path)) rmdirSync(path);
    await store.exclusively({}, () => git.run(["worktree", "move", staging, path]));
  } catch (error) {
    await discard();
    throw error;
  }
}

/** Nobody has worked in a staging folder, so whatever is there can go. */
function discardStaging(layout: Layout, name: string): void {
  const { commonDir } = requireRepository(layout);
  const suffix = stagingSuffix(name);
  rmSync(layout.workspacesFolder + suffix, { recursive: true, force: true });
  for (const { id, path } of listWorktrees(layout)) {
    if (path.endsWith(suffix)) rmSync(join(commonDir, "worktrees", id), { recursive: true });
  }
}

function stagingSuffix(name: string): string {
  return join("/", STAGING, workspaceKey(name));
}

async function findClashingBranch(git: Git, name: string): Promise<string | undefined> {
  const [top] = name.split("/");
  const branches = (await git.lines(["for-each-ref", "--format=%(refname:lstrip=2)", `refs/heads/${top}`])).map(toText);
  return branches.find((branch) => branch.startsWith(`${name}/`) || name.startsWith(`${branch}/`));
}

function requireRepository({ opened, path }: Layout): GitLocation {
  if (opened !== undefined) return opened;
  throw new CoppiceError("usage", `${path} is a plain folder, so it has no workspace but "root".`, {
    hint: "Workspaces are git worktrees: run `git init` and make a commit first.",
  });
}
