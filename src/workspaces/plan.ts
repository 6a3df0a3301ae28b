import { existsSync, readdirSync, statSync } from "node:fs";
import { capture, type Snapshot } from "../checkpoints/capture.js";
import { ROOT_WORKSPACE, workspaceKey } from "../checkpoints/locked-workspace.js";
import { draftCheckpoint, parseCheckpointId, readPublished } from "../checkpoints/records.js";
import { CoppiceError } from "../core/errors.js";
import { onDisk, toBytePath, toText } from "../core/paths.js";
import { lookExactly } from "../files/spelling.js";
import { mayHaveRefs, readHead, resolveCommit, shortBranch } from "../git/head.js";
import { type GitLocation, gitAt } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import { findRebaseOf } from "../git/worktrees.js";
import type { WaitOptions } from "../store/lock.js";
import type { ProjectContext } from "./context.js";
import type { Mirror } from "./mirror.js";
import { entryAt, type WorkspaceEntry } from "./registry.js";

export interface Origin {
  /** The commit that the work starts from. The default is HEAD of the folder that was opened. */
  readonly base?: string;
  /** In place of `base`: a checkpoint to fork with its uncommitted work, as `"auth@7"`, or `"auth"` for its present. */
  readonly from?: string;
  /** A clone with its own stash, config and branches, in place of a worktree. */
  readonly clone?: boolean;
}

export interface NewWorkspace {
  readonly entry: WorkspaceEntry;
  /** What the work starts from, in words. */
  readonly base: string;
  readonly anchor: Oid;
  /** What is checked out: the base, or the tip of a branch that exists already. */
  readonly commit: Oid;
  readonly hasBranch: boolean;
  readonly fork?: { readonly workspace: string; readonly snapshot: Snapshot };
}

type PlanOptions = Origin & WaitOptions & { readonly dryRun?: boolean };
type Start = Pick<NewWorkspace, "base" | "commit" | "fork">;

export interface Branch {
  readonly name: string;
  readonly tip: Oid;
  /** The folder in which it is checked out. */
  readonly checkout: string | undefined;
}

/** Decides all about a new workspace, and refuses one that cannot be made. It makes nothing of it. */
export async function planWorkspace(
  context: ProjectContext,
  name: string,
  options: PlanOptions,
  mirror?: Mirror,
): Promise<NewWorkspace> {
  const entry = entryAt(context.layout, name, options.clone ? "clone" : "worktree");
  const project = gitAt(context.repository);
  const start = await (options.from === undefined ? findBase(context, options, mirror) : findFork(context, options));
  const { same: existing, clash } = await listBranchesNear(context.repository, name);
  requireNotNested(context, name);
  const records = [toBytePath(context.layout.storePath), `workspaces/${workspaceKey(name)}`] as const;
  const mayBeRoot = process.platform !== "linux" && name.toLowerCase() === ROOT_WORKSPACE;
  if (mayBeRoot || (existsSync(onDisk(...records)) && !lookExactly(...records)))
    throw refusal(`This file system cannot tell "${name}" from the name of another workspace, present or removed.`);
  if (existing && start.fork) throw refusal(`Branch "${name}" exists already, and a fork needs a new one.`);
  if (!options.clone) {
    if (existing?.checkout) throw refusal(`Branch "${name}" is checked out in ${existing.checkout}.`);
    if (clash) throw refusal(`Git cannot have a branch "${name}" beside "${clash.name}".`);
  }
  if (existing === undefined)
    return { ...start, entry, anchor: start.fork?.snapshot.anchor ?? start.commit, hasBranch: false };

  const git = mirror ? project.borrowing(`${mirror.location.gitDir}/objects`) : project;
  const [anchor] = await git.lines(["merge-base", start.commit, existing.tip], { accept: [0, 1] });
  if (anchor !== undefined) return { ...start, entry, anchor, commit: existing.tip, hasBranch: !options.clone };
  throw new CoppiceError("refused", `Branch "${name}" exists, and shares no known history with ${start.base}.`, {
    hint: "Choose another name, or pass a --base that the branch contains.",
  });
}

export function isOccupied(path: string): boolean {
  return existsSync(path) && (!statSync(path).isDirectory() || readdirSync(path).length > 0);
}

export function requireNotNested(context: ProjectContext, name: string): void {
  const outer = context.workspaces().find((other) => other.type !== "root" && name.startsWith(`${other.name}/`));
  if (outer === undefined) return;
  throw new CoppiceError("refused", `"${name}" would lie inside workspace "${outer.name}".`, {
    hint: "Remove that one first, or use another name.",
  });
}

function refusal(message: string): CoppiceError {
  return new CoppiceError("refused", message, { hint: "Choose another name." });
}

/** The branch of that name, and one that git cannot have beside it. */
export async function listBranchesNear(
  repository: GitLocation,
  name: string,
): Promise<{ same?: Branch; clash?: Branch }> {
  const prefix = `refs/heads/${name.split("/")[0]}`;
  if (!mayHaveRefs(repository, prefix)) return {};
  const format = "--format=%(refname:lstrip=2)%00%(objectname)%00%(worktreepath)%00";
  const fields = (await gitAt(repository).fields(["for-each-ref", format, prefix])).map(toText);
  const branches = Array.from({ length: fields.length / 3 }, (_, row) => {
    const [branch = "", tip = "", checkout] = fields.slice(3 * row, 3 * row + 3);
    return { name: branch.replace(/^\n/, ""), tip, checkout: checkout || undefined };
  });
  const same = branches.find((branch) => branch.name === name);
  return {
    same: same && { ...same, checkout: same.checkout ?? findRebaseOf(repository, toBytePath(`refs/heads/${name}`)) },
    clash: branches.find((branch) => branch.name.startsWith(`${name}/`) || name.startsWith(`${branch.name}/`)),
  };
}

async function findBase(
  context: ProjectContext,
  { base = "HEAD" }: Origin,
  mirror: Mirror | undefined,
): Promise<Start> {
  const opened = context.layout.clone ?? context.repository;
  if (base === "HEAD") {
    const { branch, commit } = await readHead(opened, gitAt(opened));
    if (commit !== undefined) return { base: branch === undefined ? base : shortBranch(branch), commit };
    throw new CoppiceError("not-found", "The repository has no commit to start a workspace from.", {
      hint: "Make a first commit, or pass --base.",
    });
  }
  // The mirror knows the remote's branches better than the project does.
  const prefersMirror = base.replace(/^refs\/remotes\//, "").startsWith(`${context.config.handover.remote}/`);
  for (const place of prefersMirror ? [mirror?.location, opened] : [opened, mirror?.location]) {
    const commit = place && (await resolveCommit(gitAt(place), base));
    if (commit !== undefined) return { base, commit };
  }
  throw new CoppiceError("not-found", `"${base}" names no commit.`, {
    hint: "Pass a branch, a tag or a commit id as --base.",
  });
}

async function findFork(context: ProjectContext, options: PlanOptions): Promise<Start> {
  const { from = "", base } = options;
  if (base !== undefined)
    throw new CoppiceError("usage", "--base and --from cannot be combined.", {
      hint: "A fork keeps its source's base.",
    });
  const { workspace, id, snapshot } = await (from.includes("@") ? readNamed : readPresent)(context, from, options);
  const commit = snapshot.git?.head.commit;
  if (commit !== undefined) return { base: `${workspace}@${id}`, commit, fork: { workspace, snapshot } };
  throw new CoppiceError("not-found", `Checkpoint ${id} was taken before the first commit, so it cannot be forked.`, {
    hint: "Fork a later one.",
  });
}

async function readNamed(context: ProjectContext, given: string, options: PlanOptions) {
  const name = parseCheckpointId(given, given);
  return { ...name, snapshot: (await readPublished(await context.publish(name, options), name)).snapshot };
}

function readPresent(context: ProjectContext, workspace: string, options: PlanOptions) {
  return context.session(workspace).locked(options, async (held) => {
    const present = await capture(held, { full: false });
    const { id, isNew, state, refs } = draftCheckpoint(held, present, { reason: "manual" });
    if (isNew && !options.dryRun) await held.ledger.commit(state, refs);
    await held.ledger.publish(held.objects);
    return { workspace, id, snapshot: present.snapshot };
  });
}
