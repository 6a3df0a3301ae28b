import { type Config, loadConfig, readConfigText } from "./core/config.js";
import { CoppiceError, explained } from "./core/errors.js";
import type { OperationOptions } from "./core/pace.js";
import { Evidence } from "./evidence/evidence.js";
import type { ReceiveOptions, ReceiveResult } from "./handover/public.js";
import type { LandOptions, LandResult } from "./landing/public.js";
import type { DoctorOptions, DoctorResult, GcOptions, GcResult } from "./maintenance/public.js";
import { hasUnfinishedMoves } from "./store/moves.js";
import { TestRuns } from "./test-runs/test-runs.js";
import { Workspace } from "./workspace.js";
import { describeRemoval, listRemovals } from "./workspaces/archive.js";
import { ProjectContext } from "./workspaces/context.js";
import type { HookOptions, HooksResult, InitOptions, InitResult } from "./workspaces/hooks/public.js";
import { isProject, isStillLaidOut, readLayout, requireFolder } from "./workspaces/layout.js";
import type {
  Allocation,
  CreateOptions,
  ListOptions,
  RecoverOptions,
  RecoverResult,
  RemovedWorkspace,
  RemoveManyResult,
  RemoveOptions,
  RemoveResult,
  SparesResult,
  TrustOptions,
  TrustResult,
  WorkspaceList,
} from "./workspaces/public.js";

export interface ProjectOptions {
  /** Whether to watch workspaces between checkpoints. "auto", the default, watches those of 1,000 files and more. */
  readonly watch?: boolean | "auto";
  /** How long to wait for another process's lock before failing as busy. The default is two minutes. */
  readonly lockTimeoutMs?: number;
  /** False starts no process for deleting, spares and `gc`; that work then waits for `gc()` and `spares()`. */
  readonly background?: boolean;
}

/** A workspace, and how it came to be there. */
export type CreatedWorkspace = Workspace & Allocation;

/** Opens the repository, worktree or plain project whose top is `folder`. It never looks above it. */
export function openProject(folder: string, options: ProjectOptions = {}): Promise<Project> {
  return explained(async () => {
    const path = requireFolder(folder);
    if (isProject(path)) return Project.open(path, options);
    throw new CoppiceError("not-a-project", `${path} is not a project.`, {
      hint: "Open the top folder of a git repository, or run `coppice init` to take checkpoints of a plain folder.",
    });
  });
}

/** Makes the store for `folder`, which turns a plain folder into a project. Only `agents` makes it write working files. */
export function initProject(folder: string, options: InitOptions = {}): Promise<InitResult> {
  return explained(async () => {
    const project = await Project.open(requireFolder(folder), {});
    return project.init(options).finally(() => project.close());
  });
}

/** A repository with its worktrees, or a plain folder. Close it when you are done. */
export class Project {
  readonly path: string;
  /** Test suites in isolated workers. */
  readonly tests: TestRuns;
  /** The files that test runs produced. */
  readonly evidence: Evidence;
  readonly #context: ProjectContext;
  readonly #configText: string | undefined;

  private constructor(context: ProjectContext, configText: string | undefined) {
    this.#configText = configText;
    this.path = context.layout.path;
    this.tests = new TestRuns(context);
    this.evidence = new Evidence(context, () => this.tests.settle());
    this.#context = context;
  }

  /** @internal */
  static async open(path: string, options: ProjectOptions): Promise<Project> {
    const { watch = "auto", lockTimeoutMs, background = process.env.COPPICE_BACKGROUND !== "0" } = options;
    const layout = await readLayout(path);
    const configText = readConfigText(layout.home);
    const context = new ProjectContext(layout, await loadConfig(layout.home, configText), {
      watch,
      lockTimeoutMs,
      background,
    });
    await context.settle(context.waiting({}));
    return new Project(context, configText);
  }

  /** The settings of `coppice.toml` as they were when the project was opened. */
  get config(): Config {
    return this.#context.config;
  }

  /** False once opening the project again would differ: its settings or repository have changed, or a crash is to be settled. */
  isCurrent(): boolean {
    const store = this.#context.findStore();
    if (!isStillLaidOut(this.#context.layout) || (store && hasUnfinishedMoves(store))) return false;
    return readConfigText(this.config.folder) === this.#configText;
  }

  /** The name and folder of each workspace: `root`, the clones, and every worktree, whoever made it. */
  workspaces(): { name: string; path: string }[] {
    return this.#context.workspaces().map(({ name, path }) => ({ name, path }));
  }

  workspace(name: string): Workspace {
    return new Workspace(this.#context, name);
  }

  /** A worktree or clone beside the project, on branch `name`. A workspace of that name is reused as it is. */
  createWorkspace(name: string, options: CreateOptions = {}): Promise<CreatedWorkspace> {
    return explained(async () => {
      const allocation = await (await import("./workspaces/create.js")).createWorkspace(this.#context, name, options);
      return Object.assign(this.workspace(name), allocation);
    });
  }

  /** What `createWorkspace` would give, without making it. */
  planWorkspace(name: string, options: CreateOptions = {}): Promise<Allocation> {
    return explained(async () =>
      (await import("./workspaces/create.js")).previewWorkspace(this.#context, name, options),
    );
  }

  /** How each workspace stands, the files that several have changed, and the workspaces that were removed. */
  listWorkspaces(options: ListOptions = {}): Promise<WorkspaceList> {
    return explained(async () => (await import("./workspaces/list.js")).describeWorkspaces(this.#context, options));
  }

  /** Archives a workspace and takes its folder away. */
  removeWorkspace(name: string, options: RemoveOptions = {}): Promise<RemoveResult> {
    return explained(async () =>
      (await import("./workspaces/remove.js")).removeWorkspace(this.#context, name, options),
    );
  }

  /** Removes several, or all that have landed and hold no uncommitted work. One that must stay stops no other. */
  removeWorkspaces(which: readonly string[] | "landed", options: RemoveOptions = {}): Promise<RemoveManyResult> {
    return explained(async () =>
      (await import("./workspaces/remove-many.js")).removeWorkspaces(this.#context, which, options),
    );
  }

  /** What `recoverWorkspace` can bring back, newest first. */
  removedWorkspaces(): RemovedWorkspace[] {
    return listRemovals(this.#context.layout).map(describeRemoval);
  }

  /** Brings back a removed workspace, or the last checkpoint of one whose folder was deleted. */
  recoverWorkspace(name: string, options: RecoverOptions = {}): Promise<RecoverResult> {
    return explained(async () =>
      (await import("./workspaces/recover.js")).recoverWorkspace(this.#context, name, options),
    );
  }

  /** Tells how many spares are ready. With `count`, keeps that many from now on, and waits until they are. */
  spares(count?: number, options: OperationOptions & { readonly dryRun?: boolean } = {}): Promise<SparesResult> {
    return explained(async () => {
      const { describeSpares, keepSpares } = await import("./workspaces/spares.js");
      return count === undefined ? describeSpares(this.#context) : keepSpares(this.#context, count, options);
    });
  }

  /** Lets the setup and teardown commands of `coppice.toml` run, until they change. */
  trust(options: TrustOptions = {}): Promise<TrustResult> {
    return explained(async () => (await import("./workspaces/trust.js")).trust(this.#context, options));
  }

  /** Packs the store, clears leftovers, and thins old checkpoints. It also runs by itself. */
  gc(options: GcOptions = {}): Promise<GcResult> {
    return explained(async () => (await import("./maintenance/gc.js")).collectGarbage(this.#context, options));
  }

  /** Checks the store, locks, journals and registrations, and repairs what is safe to repair. */
  doctor(options: DoctorOptions = {}): Promise<DoctorResult> {
    return explained(async () => (await import("./maintenance/doctor.js")).examine(this.#context, options));
  }

  /** Takes the remote's hand-over or branch of this name, and makes the workspace if there is none. */
  receive(name: string, options: ReceiveOptions = {}): Promise<ReceiveResult> {
    return explained(async () => (await import("./handover/receive.js")).receive(this.#context, name, options));
  }

  /** Merges each workspace into the target if the result passes the check. */
  land(names: readonly string[], options: LandOptions = {}): Promise<LandResult> {
    return explained(async () => (await import("./landing/land.js")).land(this.#context, names, options));
  }

  /** Takes Coppice's hooks out of agents' settings, in every workspace. Checkpoints stay. */
  removeHooks(options: Omit<HookOptions, "program"> = {}): Promise<HooksResult> {
    return explained(async () =>
      (await import("./workspaces/hooks/install.js")).setHooks(this.#context, "remove", options),
    );
  }

  /** Finishes background work and frees the watchers. Checkpoints are durable without it. */
  close(): Promise<void> {
    return this.#context.close();
  }

  /** @internal */
  async init(options: InitOptions): Promise<InitResult> {
    return (await import("./workspaces/hooks/init.js")).initialize(this.#context, options);
  }
}
