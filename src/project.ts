import { existsSync } from "node:fs";
import { Session, type SessionHost } from "./checkpoints/session.js";
import { loadConfig } from "./core/config.js";
import { CoppiceError, explain } from "./core/errors.js";
import type { OperationOptions } from "./core/pace.js";
import { Git, requireSupportedGit } from "./git/run.js";
import type { WaitOptions } from "./store/lock.js";
import { Store } from "./store/store.js";
import { Workspace } from "./workspace.js";
import { createWorkspace, planWorkspace } from "./workspaces/create.js";
import { isProject, type Layout, readLayout, requireFolder } from "./workspaces/layout.js";
import { requireWorkspaceName } from "./workspaces/names.js";
import { listWorkspaces, type WorkspaceEntry } from "./workspaces/registry.js";

export interface ProjectOptions {
  /** Whether to watch workspaces between checkpoints. "auto", the default, watches those of 1,000 files and more. */
  readonly watch?: boolean | "auto";
  /** How long to wait for another process's lock before failing as busy. The default is two minutes. */
  readonly lockTimeoutMs?: number;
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
  private readonly sessions = new Map<string, Session>();
  private readonly host: SessionHost;
  private store: Store | undefined;

  private constructor(
    private readonly layout: Layout,
    settings: Pick<SessionHost, "config" | "watch" | "lockTimeoutMs">,
  ) {
    this.path = layout.path;
    this.host = {
      ...settings,
      commonDir: layout.opened?.commonDir,
      findStore: () => this.findStore(),
      createStore: (options) => this.createStore(options),
    };
  }

  /** @internal */
  static async open(path: string, { watch = "auto", lockTimeoutMs }: ProjectOptions): Promise<Project> {
    const layout = await readLayout(path);
    const project = new Project(layout, { config: await loadConfig(layout.path), watch, lockTimeoutMs });
    project.findStore();
    return project;
  }

  /** The name and folder of each workspace: `root`, and every worktree, whoever made it. */
  workspaces(): WorkspaceEntry[] {
    return listWorkspaces(this.layout);
  }

  workspace(name: string): Workspace {
    return new Workspace(this.session(name), (other) => this.session(other));
  }

  /** A worktree beside the project, on branch `name`. A workspace of that name is reused as it is. */
  createWorkspace(name: string, options: CreateOptions = {}): Promise<CreatedWorkspace> {
    return explained(async () => {
      requireWorkspaceName(name);
      const isNew = await createWorkspace(this.layout, this.host, name, {
        lockTimeoutMs: this.host.lockTimeoutMs,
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
      const { path, anchor } = await planWorkspace(this.layout, name, options.base);
      return { kind: "dry-run", name, path, branch: name, anchor };
    });
  }

  /** Finishes background work and frees the watchers. Checkpoints are durable without it. */
  async close(): Promise<void> {
    for (const session of this.sessions.values()) await session.close();
    this.store?.objects.close();
  }

  /** @internal */
  async init(options: OperationOptions & { readonly dryRun?: boolean }): Promise<InitResult> {
    const kind = this.findStore() ? "unchanged" : options.dryRun ? "dry-run" : "initialized";
    if (kind === "initialized") await this.createStore(options);
    return { kind, path: this.path, store: this.layout.storePath };
  }

  private session(name: string): Session {
    const known = this.sessions.get(name);
    if (known && existsSync(known.path)) return known;
    const entries = this.workspaces();
    const entry = entries.find((candidate) => candidate.name === name);
    if (entry === undefined) {
      const names = entries
        .slice(0, 10)
        .map((other) => other.name)
        .join(", ");
      throw new CoppiceError("not-found", `There is no workspace "${name}".`, {
        hint: `Make one with \`coppice new NAME\`.${names && ` This project has: ${names}${entries.length > 10 ? ", …" : "."}`}`,
      });
    }
    if (known?.path === entry.path) return known;
    void known?.close();
    const session = new Session(this.host, name, entry.path);
    this.sessions.set(name, session);
    return session;
  }

  private findStore(): Store | undefined {
    this.store = Store.open(this.layout.storePath, this.store);
    return this.store;
  }

  private async createStore(options: WaitOptions): Promise<Store> {
    const { opened, objectFormat, storePath, path } = this.layout;
    await requireSupportedGit(new Git({ cwd: path }));
    const store = await Store.create(storePath, objectFormat, opened?.commonDir, options);
    this.store = Store.open(storePath, this.store ?? store);
    return this.store ?? store;
  }
}

function explained<T>(work: () => Promise<T>): Promise<T> {
  return work().catch((error) => Promise.reject(explain(error)));
}
