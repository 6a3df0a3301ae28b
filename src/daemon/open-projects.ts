import { existsSync } from "node:fs";
import { Declined } from "../cli/host.js";
import { workspaceAt } from "../cli/invocation.js";
import { KeptProject, type Loan } from "../cli/kept-project.js";
import { findStore, type Project } from "../index.js";

/** Each holds a watcher, and a user may have only 128 of those. */
const MOST_OPEN = 24;
/** Waiting for a lock is left to the command's own process, where Ctrl-C and a hook's deadline apply. */
const LOCK_TIMEOUT_MS = 2000;

/** The project, opened through each folder that commands come from, just as those commands would open it. */
export class OpenProjects {
  private readonly kept = new Map<string, KeptProject>();
  private isClosed = false;
  private readonly warmed = new WeakMap<Project, Set<string>>();

  constructor(
    private readonly store: string,
    private readonly idleMs: number,
  ) {}

  get folders(): string[] {
    return [...this.kept].filter(([, { isOpen }]) => isOpen).map(([top]) => top);
  }

  async borrow(top: string): Promise<Loan> {
    const kept =
      this.kept.get(top) ?? new KeptProject(() => top, { lockTimeoutMs: LOCK_TIMEOUT_MS, idleMs: this.idleMs });
    const isFull = !kept.isOpen && this.folders.length >= MOST_OPEN;
    if (this.isClosed || isFull || findStore(top) !== this.store) throw new Declined();
    this.kept.set(top, kept);
    return kept.borrow();
  }

  /** A watcher starts with a workspace's second scan, which no command should have to wait for. */
  async warm(top: string, name?: string): Promise<void> {
    const { project, release } = await this.borrow(top);
    try {
      const workspace = name === undefined ? workspaceAt(project, top) : project.workspace(name);
      const warmed = this.warmed.get(project) ?? new Set();
      if (warmed.has(workspace.name)) return;
      this.warmed.set(project, warmed.add(workspace.name));
      for (const _ of ["load", "watch"]) await workspace.status();
    } finally {
      release();
    }
  }

  /** Lets go of the folders that are gone. */
  prune(): void {
    for (const [top, kept] of this.kept) if (!existsSync(top) && this.kept.delete(top)) void kept.close();
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.kept.values()].map((kept) => kept.close()));
  }
}
