import { isAbsolute, parse, resolve } from "node:path";
import {
  CoppiceError,
  type Notice,
  type OperationOptions,
  type Project,
  type ProjectOptions,
  resolveTaskFolder,
  type Workspace,
} from "../index.js";
import { Exit } from "./exit-codes.js";
import { type Call, Declined, type Host } from "./host.js";
import { plain, Terminal } from "./terminal.js";
import { topsAbove } from "./tops.js";

export interface GlobalFlags {
  readonly C?: string;
  readonly workspace?: string;
  readonly json?: boolean;
}

/** What a command hands back: the facts for `--json`, and the words for people. */
export interface Reply {
  readonly result: { readonly kind: string };
  readonly lines?: readonly string[];
  /** For standard error. */
  readonly aside?: readonly string[];
  readonly exitCode?: number;
}

/** One run of the command line: where it was started, and what it has opened. */
export class Invocation {
  readonly terminal: Terminal;
  readonly options: OperationOptions & { readonly requestId: string };
  /** The words before `--`. */
  readonly words: readonly string[];
  /** The words after `--`. */
  readonly afterDashes: readonly string[] | undefined;
  flags: GlobalFlags = {};
  /** The workspace that the command has worked in. */
  used: Workspace | undefined;
  private readonly opened = new Map<string, Project>();
  private home: Project | undefined;
  private readonly notices: Notice[] = [];
  private cancellation: AbortSignal | undefined;

  constructor(
    readonly call: Call,
    readonly host: Host,
  ) {
    const dashes = call.argv.indexOf("--");
    this.words = dashes < 0 ? call.argv : call.argv.slice(0, dashes);
    this.afterDashes = dashes < 0 ? undefined : call.argv.slice(dashes + 1);
    this.terminal = new Terminal(host);
    this.options = {
      onProgress: this.terminal.onProgress,
      requestId: call.id,
      ...(host.signal && { signal: host.signal }),
    };
  }

  get folder(): string {
    const { C: folder = "." } = this.flags;
    return resolveTaskFolder({ folder: resolve(isAbsolute(folder) ? "/" : this.host.cwd(), folder) });
  }

  /** The nearest top of a project at or above the folder. */
  findTop(): string | undefined {
    return topsAbove(this.folder, this.host.env).next().value;
  }

  /** Leaves the folder, in which a process would count as working, and gives a way to find its top again. */
  becomeServer(): () => string {
    const { folder } = this;
    process.chdir(parse(folder).root);
    return () => topsAbove(resolveTaskFolder({ folder }), this.host.env).next().value ?? folder;
  }

  async project(): Promise<Project> {
    if (this.home) return this.home;
    this.home = await this.projectAt(this.findTop() ?? this.folder);
    for (const { id } of await this.home.tests.settle()) {
      const message = `Test run ${id} was interrupted. Its processes have been ended, and its evidence kept.`;
      this.show([{ kind: "recovered", message }]);
    }
    return this.home;
  }

  async projectAt(top: string, options: Pick<ProjectOptions, "lockTimeoutMs"> = {}): Promise<Project> {
    const project = this.opened.get(top) ?? (await this.host.open(top, options));
    this.opened.set(top, project);
    return project;
  }

  /** The workspace that `-w` names, else the one that holds the folder. Its notices are shown first. */
  async workspace(): Promise<Workspace> {
    const project = await this.project();
    const { workspace: name } = this.flags;
    this.used = name === undefined ? workspaceAt(project, this.findTop()) : project.workspace(name);
    this.show(await this.takeNotices(this.used));
    return this.used;
  }

  async takeNotices(source: Pick<Workspace, "takeNotices">): Promise<readonly Notice[]> {
    const notices = await source.takeNotices({ ...this.options, dryRun: this.host.isDaemon });
    if (notices.length > 0) this.requireOwnProcess();
    return notices;
  }

  /** `options` with a signal that Ctrl-C, SIGTERM and SIGHUP fire, in place of ending the process. A repeat does end it. */
  cancellable(): OperationOptions & { readonly signal: AbortSignal } {
    this.requireOwnProcess();
    if (this.cancellation === undefined) {
      const controller = new AbortController();
      for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => controller.abort());
      this.cancellation = controller.signal;
    }
    return { ...this.options, signal: this.cancellation };
  }

  /** Call it before whatever must not happen twice, or depends on the process that it happens in. */
  requireOwnProcess(): void {
    if (!this.host.isDaemon) return;
    this.terminal.clearProgress();
    throw new Declined();
  }

  isInside(workspace: { path: string }): boolean {
    return this.findTop() === workspace.path;
  }

  /** Paths on the command line count from the folder, or from the top of a workspace elsewhere. */
  pathIn(workspace: Workspace, path: string): string {
    return path && resolve(this.isInside(workspace) ? this.folder : workspace.path, path);
  }

  pathsIn(workspace: Workspace): string[] | undefined {
    return this.afterDashes?.map((path) => this.pathIn(workspace, path));
  }

  reply({ result, lines = [], aside = [], exitCode = Exit.done }: Reply): number {
    if (this.flags.json) {
      this.terminal.print([JSON.stringify(this.notices.length > 0 ? { ...result, notices: this.notices } : result)]);
    } else {
      this.terminal.print(lines);
      this.terminal.aside(aside);
    }
    return exitCode;
  }

  async close(): Promise<void> {
    for (const project of this.opened.values()) await this.host.release(project);
  }

  private show(notices: readonly Notice[]): void {
    this.notices.push(...notices);
    if (!this.flags.json) this.terminal.aside(notices.flatMap((notice) => this.wordNotice(notice)));
  }

  private wordNotice({ message, paths = [] }: Notice): string[] {
    return [
      `${this.terminal.paintAside("yellow", "notice:")} ${plain(message)}`,
      ...paths.map(({ path }) => `  ${plain(path)}`),
    ];
  }
}

export function workspaceAt(project: Project, top: string | undefined): Workspace {
  const name = project.workspaces().find(({ path }) => path === top)?.name;
  if (name !== undefined) return project.workspace(name);
  throw new CoppiceError("not-found", `${top} is not one of the project's workspaces.`, {
    hint: "Name one with -w, or change to its folder. If this worktree was moved or copied, run `git worktree repair` in it.",
  });
}
