import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { capture, type Snapshot } from "../checkpoints/capture.js";
import { becomeCheckpoint } from "../checkpoints/fork.js";
import { recordsFolder, startAfresh } from "../checkpoints/ledger-access.js";
import type { LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { draftCheckpoint } from "../checkpoints/records.js";
import { CoppiceError } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { type NamedPath, named, toBytePath } from "../core/paths.js";
import { type Ancestry, isAncestor } from "../git/ancestry.js";
import { readHead, shortBranch } from "../git/head.js";
import { type GitLocation, gitAt, locateCheckout } from "../git/location.js";
import type { WaitOptions } from "../store/lock.js";
import type { Store } from "../store/store.js";
import { requestUpkeep } from "./background.js";
import { findBelongings } from "./belongings.js";
import { copyDependencies, copyPrivateFiles, type DependencyState } from "./carry.js";
import { bringIntoProject, prepareCheckout } from "./checkout.js";
import type { ProjectContext } from "./context.js";
import { carryHooks } from "./hooks/install.js";
import { type Mirror, type MirrorState, refreshMirror } from "./mirror.js";
import { requireWorkspaceName } from "./names.js";
import { clearOldFolder } from "./old-folder.js";
import { isOccupied, type NewWorkspace, type Origin, planWorkspace } from "./plan.js";
import { leasePorts, readLeases } from "./ports.js";
import { isMissing, repositoryOf, type WorkspaceEntry, type WorkspaceType } from "./registry.js";
import { markSetupPending, runPendingSetup, type ScriptOptions, type ScriptResult } from "./scripts.js";
import type { Prepared } from "./spares.js";
import { Staging } from "./staging.js";
import type { SubmoduleState } from "./submodules.js";

export interface CreateOptions extends Origin, ScriptOptions {
  /** False leaves out the setup command of `coppice.toml`. */
  readonly setup?: boolean;
}

export interface Allocation {
  readonly kind: "created" | "reused" | "dry-run";
  readonly name: string;
  readonly type: WorkspaceType;
  readonly path: string;
  /** Null where HEAD is detached. */
  readonly branch: string | null;
  /** Null for a worktree that another tool made. */
  readonly anchor: string | null;
  /** The first of its ten ports. A dry run leases none. */
  readonly port: number | null;
  /** For a new one: the branch, commit or checkpoint that it starts from. */
  readonly base?: string;
  /** For one that exists: whether HEAD still descends from the anchor. */
  readonly onAnchor?: Ancestry["kind"];
  /** It was made from a spare. */
  readonly spare?: boolean;
  /** The private files that were copied into it. */
  readonly carried?: readonly NamedPath[];
  /** Those that were not, since they cannot be read, or its ignore rules would leave them open to a commit. */
  readonly withheld?: readonly NamedPath[];
  /** The checkpoint under which an old checkout in its place was archived. */
  readonly replaced?: number;
  readonly dependencies?: DependencyState;
  readonly submodules?: SubmoduleState;
  readonly mirror?: MirrorState;
  readonly setup?: ScriptResult;
}

/** Makes the workspace unless it exists. It is safe to repeat, to interrupt, and to run many at once. */
export async function createWorkspace(
  context: ProjectContext,
  name: string,
  given: CreateOptions,
): Promise<Allocation> {
  requireWorkspaceName(name);
  const options = context.waiting(given);
  await context.settle(options);
  // Bad input must be refused before the store is made. With a store, another `new` may be halfway.
  if (context.findStore() === undefined && !options.clone)
    await previewWorkspace(context, name, options).catch((error) => context.findStore() ?? Promise.reject(error));
  const store = await context.requireStore(options);
  const allocation = await context.withName(name, options, async () => {
    const existing = await findReusable(context, name, options);
    if (existing) return describeExisting(context, existing, options);
    return build(
      context,
      store,
      name,
      options,
      options.clone ? await refreshMirror(context, store, options) : undefined,
    );
  });
  const port = await leasePorts(store, name);
  const setup = options.setup === false ? undefined : await runPendingSetup(context, store, allocation, options);
  if (allocation.kind === "created") await requestUpkeep(context);
  return { ...allocation, port, setup };
}

/** What `createWorkspace` would give. */
export async function previewWorkspace(
  context: ProjectContext,
  name: string,
  options: CreateOptions,
): Promise<Allocation> {
  requireWorkspaceName(name);
  const existing = await findReusable(context, name, options);
  if (existing) return { ...(await describeExisting(context, existing, options)), kind: "dry-run" };
  const plan = await planWorkspace(context, name, { ...options, dryRun: true });
  if (!options.clone) requireVacant(plan.entry);
  return describePlan("dry-run", plan);
}

/** With `clone`, a folder that has no anchor is nobody's line of work, and is not reused. */
async function findReusable(context: ProjectContext, name: string, options: CreateOptions) {
  const entry = context.findWorkspace(name);
  if (entry === undefined) return undefined;
  if (isMissing(entry)) {
    throw new CoppiceError("not-found", `The folder of workspace "${name}" is missing.`, {
      hint: `Bring it back with \`coppice recover ${name}\`, or give it up with \`coppice remove ${name}\`.`,
    });
  }
  return options.clone && (await readAnchor(context, name, options)) === undefined ? undefined : entry;
}

async function readAnchor(context: ProjectContext, name: string, options: WaitOptions): Promise<string | undefined> {
  const session = context.session(name);
  return session.hasRecords ? session.locked(options, async ({ ledger }) => ledger.state.anchor) : undefined;
}

async function describeExisting(
  context: ProjectContext,
  entry: WorkspaceEntry,
  options: WaitOptions,
): Promise<Allocation> {
  const { name, type, path } = entry;
  const location = context.session(name).locate() as GitLocation;
  const checkout = { ...location, git: gitAt(location) };
  const [head, anchor] = await Promise.all([readHead(location, checkout.git), readAnchor(context, name, options)]);
  const ancestry =
    anchor && (head.commit ? await isAncestor(checkout, anchor, head.commit) : ({ kind: "no" } as const));
  const store = context.findStore();
  return {
    kind: "reused",
    name,
    type,
    path,
    branch: head.branch === undefined ? null : shortBranch(head.branch),
    anchor: anchor ?? null,
    port: (store && readLeases(store).get(name)) ?? null,
    onAnchor: ancestry ? ancestry.kind : undefined,
  };
}

function describePlan(
  kind: Allocation["kind"],
  { entry: { name, type, path }, anchor, base }: NewWorkspace,
): Allocation {
  return { kind, name, type, path, branch: name, anchor, port: null, base };
}

function requireVacant({ path }: WorkspaceEntry): void {
  if (!isOccupied(path)) return;
  throw new CoppiceError("refused", `${path} exists already, and is no workspace.`, {
    hint: "Choose another name. If it was one, `coppice doctor` registers it again.",
  });
}

async function build(
  context: ProjectContext,
  store: Store,
  name: string,
  options: CreateOptions & WaitOptions,
  mirror?: Mirror,
): Promise<Allocation> {
  await Staging.sweep(context, store);
  const plan = await planWorkspace(context, name, options, mirror);
  const { entry, commit } = plan;
  const replaced = mirror && (await clearOldFolder(context, store, entry, mirror, options));
  requireVacant(entry);
  const clone = plan.fork ? undefined : context.layout.clone;
  if (plan.fork || clone)
    await bringIntoProject(context, { commits: [commit, plan.anchor], others: [] }, clone, options);

  const lineage = { anchor: plan.anchor, allocation: randomUUID(), ownsBranch: !plan.hasBranch };
  const startRecords = () => context.withLedger(name, { ...options, lineage }, (held) => startAfresh(held, lineage));
  // After a checkout each sync is slow. But an earlier folder's records must outlive a checkout that fails.
  const early = existsSync(recordsFolder(store, name)) ? undefined : startRecords();
  const settled = Promise.allSettled([early]);
  const preparing = prepareCheckout(context, store, { name, commit, mirror, kin: forkedOf(context, plan) }, options);
  const prepared = await preparing.catch((error) => settled.then(() => Promise.reject(error)));
  const { staging, copies, submodules } = prepared;
  return staging.orDiscard(async () => {
    staging.handOverCache(name);
    const started = early ?? startRecords();
    if (plan.fork) await started.then(() => becomeFork(staging, plan, options));
    // The one waits for the disk while the other reads folders.
    const furnishing = furnish(context, prepared, plan, options);
    await Promise.allSettled([started, furnishing]);
    const [furnished] = await Promise.all([furnishing, started]);
    await carryHooks(context.layout, staging.path);
    const needsSetup = options.setup !== false && context.config.setup !== undefined;
    const [repository, ref] = [repositoryOf(context, entry), `refs/heads/${name}`];
    const moves = [
      markSetupPending(store, name, needsSetup ? furnished.dependencies : undefined),
      ...(plan.hasBranch ? [] : [{ kind: "branch", repository, ref, commit } as const]),
      ...(await staging.attachHead(entry, ref)),
    ];
    await staging.moveTo(entry, "new", moves, options);
    const spare = copies !== undefined;
    return { ...describePlan("created", plan), ...furnished, spare, replaced, submodules, mirror: mirror?.state };
  });
}

async function becomeFork(staging: Staging, plan: NewWorkspace, options: WaitOptions) {
  const { entry, anchor, base, commit, fork } = plan;
  const session = staging.openSession(entry.name);
  const become = async (held: LockedWorkspace) => {
    await becomeCheckpoint(held, { ...(fork?.snapshot as Snapshot), anchor }, undefined);
    const { snapshot, commits } = await capture(held, { full: true });
    // Its branch is made only when the folder moves into place.
    const git = snapshot.git && { ...snapshot.git, head: { branch: toBytePath(`refs/heads/${entry.name}`), commit } };
    const draft = draftCheckpoint(held, { snapshot: { ...snapshot, git }, commits }, { reason: "fork", label: base });
    await held.ledger.commit({ ...draft.state, undo: undefined }, draft.refs);
  };
  await session.locked(options, become).finally(() => session.close());
}

function forkedOf(context: ProjectContext, { fork }: Pick<NewWorkspace, "fork">): GitLocation | undefined {
  const entry = fork && context.findWorkspace(fork.workspace);
  return entry && locateCheckout(entry.path);
}

/** A fork has its source's private files from the checkpoint, and takes its dependencies too. */
async function furnish(
  context: ProjectContext,
  { staging, copies, survey }: Prepared,
  { entry, fork }: NewWorkspace,
  options: WaitOptions,
) {
  const source = forkedOf(context, { fork }) ?? context.source;
  const request = {
    source,
    destination: staging.path,
    finalPath: entry.path,
    earlier: copies,
    pace: new Pace(options),
  };
  const belongings = await findBelongings(source, staging.path, context.config, request.pace, survey);
  const { carried, withheld } = fork ? { carried: [], withheld: [] } : await copyPrivateFiles(request, belongings);
  const { state } = await copyDependencies(context, request, belongings);
  return { carried: carried.map(named), withheld: withheld.map(named), dependencies: state };
}
