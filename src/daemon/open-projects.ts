import { existsSync } from "node:fs";
import { Declined } from "../cli/host.js";
import { findStore, openProject, type Project, type Workspace } from "../index.js";

interface Entry {
  readonly project: Project;
  /** The names of the workspaces that have been made ready. */
  readonly warm: Set<string>;
  usedAt: number;
}

/** Each holds a watcher, and a user may have only 128 of those. */
const MOST_OPEN = 24;
/** Waiting for a lock is left to the command's own process, where Ctrl-C and a hook's deadline apply. */
const LOCK_TIMEOUT_MS = 2000;

/** The project, opened through each folder that commands come from, just as those commands would open it. */
export class OpenProjects {
  private readonly entries = new Map<string, Entry>();
  private queue: Promise<unknown> = Promise.resolve();
  private closing: Promise<unknown> = Promise.resolve();

  constructor(private readonly store: string) {}

  get folders(): string[] {
    return [...this.entries.keys()];
  }

  /** One at a time, so that no folder is opened twice. */
  open(top: string): Promise<Project> {
    const project = this.queue.then(() => this.current(top));
    this.queue = project.catch(() => {});
    return project;
  }

  /** A watcher starts with a workspace's second scan, which no command should have to wait for. */
  async warm(workspace: Workspace, project: Project): Promise<void> {
    const warm = [...this.entries.values()].find((entry) => entry.project === project)?.warm;
    if (warm === undefined || warm.has(workspace.name)) return;
    warm.add(workspace.name);
    for (const _ of ["load", "watch"]) await workspace.status().catch(() => {});
  }

  /** Lets go of folders that are gone, or have not been used since `time`. */
  dropUnused(time: number): void {
    for (const [top, { usedAt }] of this.entries) if (usedAt < time || !existsSync(top)) this.drop(top);
  }

  async close(): Promise<void> {
    await this.queue;
    for (const top of this.folders) this.drop(top);
    await this.closing;
  }

  private async current(top: string): Promise<Project> {
    if (findStore(top) !== this.store) throw new Declined();
    const known = this.entries.get(top);
    if (known?.project.isCurrent()) {
      known.usedAt = Date.now();
      return known.project;
    }
    this.drop(top);
    if (this.entries.size >= MOST_OPEN) throw new Declined();
    const project = await openProject(top, { lockTimeoutMs: LOCK_TIMEOUT_MS });
    this.entries.set(top, { project, warm: new Set(), usedAt: Date.now() });
    return project;
  }

  /** A command that is still using the project fails, and so is run again in its own process. */
  private drop(top: string): void {
    const closed = this.entries.get(top)?.project.close();
    this.closing = Promise.allSettled([this.closing, closed]).then(() => {});
    this.entries.delete(top);
  }
}
