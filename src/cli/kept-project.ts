import { CoppiceError, openProject, type Project, type ProjectOptions } from "../index.js";

/** A project in use. It stays open until it is released, even once it is out of date. */
export interface Loan {
  readonly project: Project;
  release(): void;
}

interface Opened {
  readonly top: string;
  readonly project: Project;
  readonly loans: Set<Promise<void>>;
}

/**
 * Keeps a project open for a server, so that its watchers make a call cost what has changed. Each
 * call still gets what a new process would: the project is opened again once it is out of date.
 */
export class KeptProject {
  private opened: Opened | undefined;
  private lastPath: string | undefined;
  private queue: Promise<unknown> = Promise.resolve();
  private closing: Promise<unknown> = Promise.resolve();
  private idleTimer: NodeJS.Timeout | undefined;
  private isClosed = false;

  /** After `idleMs` without a call, the watchers and their memory are given back. */
  constructor(
    private readonly findTop: () => string,
    private readonly options: ProjectOptions & { readonly idleMs?: number } = {},
  ) {}

  get isOpen(): boolean {
    return this.opened !== undefined;
  }

  async use<T>(work: (project: Project) => T | Promise<T>): Promise<T> {
    const { project, release } = await this.borrow();
    try {
      return await work(project);
    } finally {
      release();
    }
  }

  /** One at a time, so that the project is not opened twice. */
  borrow(): Promise<Loan> {
    const loan = this.queue.then(async () => {
      const opened = await this.current();
      clearTimeout(this.idleTimer);
      return this.lend(opened);
    });
    this.queue = loan.catch(() => {});
    return loan;
  }

  /** Waits for the calls that are running. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.queue;
    this.retire();
    await this.closing;
  }

  private async current(): Promise<Opened> {
    if (this.isClosed) throw new CoppiceError("aborted", "Coppice is stopping.", { hint: "Start it again." });
    const top = this.topOrProject();
    if (this.opened?.top === top && this.opened.project.isCurrent()) return this.opened;
    this.retire();
    this.opened = { top, project: await openProject(top, this.options), loans: new Set() };
    this.lastPath = this.opened.project.path;
    return this.opened;
  }

  /** A server outlives the workspace that it was started in, and may be asked to recover it. */
  private topOrProject(): string {
    try {
      return this.findTop();
    } catch (error) {
      if (this.lastPath === undefined) throw error;
      return this.lastPath;
    }
  }

  private lend(opened: Opened): Loan {
    const { project, loans } = opened;
    const { idleMs } = this.options;
    let end: () => void;
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    });
    loans.add(ended);
    const release = () => {
      loans.delete(ended);
      end();
      if (loans.size === 0 && opened === this.opened && idleMs !== undefined)
        this.idleTimer = setTimeout(() => this.retire(), idleMs).unref();
    };
    return { project, release };
  }

  /** Closes the project as soon as nobody is using it. */
  private retire(): void {
    const { project, loans = [] } = this.opened ?? {};
    const closed = Promise.all(loans).then(() => project?.close());
    this.closing = Promise.allSettled([this.closing, closed]).then(() => {});
    this.opened = undefined;
    clearTimeout(this.idleTimer);
  }
}
