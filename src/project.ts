import { loadConfig } from "./core/config.js";
import { CoppiceError, explained } from "./core/errors.js";
import type { OperationOptions } from "./core/pace.js";
import { Evidence } from "./evidence/evidence.js";
import { Workspace } from "./workspace.js";
import { ProjectContext } from "./workspaces/context.js";
import { createWorkspace, planWorkspace } from "./workspaces/create.js";
import { isProject, readLayout, requireFolder } from "./workspaces/layout.js";
import { requireWorkspaceName } from "./workspaces/names.js";

export interface ProjectOptions {
  /** Whether to watch workspaces between checkpoints. "auto", the default, watches those of 1,000 files and more. */
  readonly watch?: boolean | "auto";
  /** How long to wait for another process's lock before failing as busy. The default is two minutes. */
  readonly lockTimeoutMs?: number;
  /** False starts no process for deleting, spares and `gc`; that work then waits for `gc()` and `spares()`. */
  readonly background?: boolean;
}

export interface CreateOptions extends OperationOptions {
  /** The commit that the work starts from. The default is HEAD of the folder that was opened. */
  readonly base?: string;
}

export interface Allocation {
  readonly name: string;
  readonly path: string;
  readonly branch: string | null;
  /** Null for a worktree that another tool made. */
  readonly anchor: string | null;
}

/** A workspace, and how it came to be there. */
export type CreatedWorkspace = Workspace & Allocation & { readonly kind: "created" | "reused" };

export interface InitResult {
  readonly kind: "initialized" | "unchanged" | "dry-run";
  readonly path: string;
  readonly store: string;
}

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

/** Makes the store for `folder`, which turns a plain folder into a project. It writes nothing into the working files. */
export function initProject(
  folder: string,
  options: OperationOptions & { readonly dryRun?: boolean } = {},
): Promise<InitResult> {
  return explained(async () => {
    const project = await Project.open(requireFolder(folder), {});
    return project.init(options).finally(() => project.close());
  });
}

/** A repository with its worktrees, or a plain folder. Close it when you are done. */
export class Project {
  readonly path: string;
  /** The files that test runs produced. */
  readonly evidence: Evidence;
  readonly #context: ProjectContext;

  private constructor(context: ProjectContext) {
    this.path = context.layout.path;
    this.evidence = new Evidence(context);
    this.#context = context;
  }

  /** @internal */
  static async open(path: string, options: ProjectOptions): Promise<Project> {
    const { watch = "auto", lockTimeoutMs, background = process.env.COPPICE_BACKGROUND !== "0" } = options;
    const layout = await readLayout(path);
    const context = new ProjectContext(layout, await loadConfig(layout.path), { watch, lockTimeoutMs, background });
    context.findStore();
    return new Project(context);
  }

  /** The name and folder of each workspace: `root`, and every worktree, whoever made it. */
  workspaces(): { name: string; path: string }[] {
    return this.#context.workspaces().map(({ name, path }) => ({ name, path }));
  }

  workspace(name: string): Workspace {
    return new Workspace(this.#context, name);
  }

  /** A worktree beside the project, on branch `name`. A workspace of that name is reused as it is. */
  createWorkspace(name: string, options: CreateOptions = {}): Promise<CreatedWorkspace> {
    return explained(async () => {
      requireWorkspaceName(name);
      const isNew = await createWorkspace(this.#context.layout, this.#context, name, {
        lockTimeoutMs: this.#context.options.lockTimeoutMs,
        ...options,
      });
      const workspace = this.workspace(name);
      return Object.assign(workspace, await workspace.allocation(), { kind: isNew ? "created" : "reused" } as const);
    });
  }

  /** What `createWorkspace` would give, without making it. */
  planWorkspace(name: string, options: CreateOptions = {}): Promise<Allocation & { readonly kind: "dry-run" }> {
    return explained(async () => {
      requireWorkspaceName(name);
      if (this.workspaces().some((entry) => entry.name === name))
        return { kind: "dry-run", ...(await this.workspace(name).allocation()) };
      const { path, anchor } = await planWorkspace(this.#context.layout, name, options.base);
      return { kind: "dry-run", name, path, branch: name, anchor };
    });
  }

  /** Finishes background work and frees the watchers. Checkpoints are durable without it. */
  close(): Promise<void> {
    return this.#context.close();
  }

  /** @internal */
  async init(options: OperationOptions & { readonly dryRun?: boolean }): Promise<InitResult> {
    const context = this.#context;
    const kind = context.findStore() ? "unchanged" : options.dryRun ? "dry-run" : "initialized";
    if (kind === "initialized") await context.requireStore(options);
    return { kind, path: this.path, store: context.layout.storePath };
  }
}
