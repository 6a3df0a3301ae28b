import { statSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import {
  CoppiceError,
  isProject,
  type Notice,
  type OperationOptions,
  openProject,
  type Project,
  resolveTaskFolder,
  type Workspace,
} from "../index.js";
import { Exit } from "./exit-codes.js";
import { plain, Terminal } from "./terminal.js";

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
  readonly terminal = new Terminal();
  readonly options: OperationOptions = { onProgress: this.terminal.onProgress };
  flags: GlobalFlags = {};
  private opened: Project | undefined;
  private notices: readonly Notice[] = [];

  /** `afterDashes` are the words after `--`. */
  constructor(readonly afterDashes: readonly string[] | undefined) {}

  get folder(): string {
    return resolveTaskFolder({ folder: resolve(this.flags.C ?? ".") });
  }

  /** The nearest top of a project at or above the folder, searched for as git would. */
  findTop(): string | undefined {
    const { GIT_CEILING_DIRECTORIES = "", GIT_DISCOVERY_ACROSS_FILESYSTEM = "" } = process.env;
    const ceilings = GIT_CEILING_DIRECTORIES.split(delimiter).filter(Boolean).map(realFolder);
    const crossesDevices = /^(1|true|yes|on)$/i.test(GIT_DISCOVERY_ACROSS_FILESYSTEM);
    for (let folder = this.folder; ; folder = dirname(folder)) {
      if (isProject(folder)) return folder;
      const parent = dirname(folder);
      // A worktree whose link is broken must not pass for part of the repository around it.
      const isBrokenLink = statSync(join(folder, ".git"), { throwIfNoEntry: false })?.isFile();
      if (parent === folder || isBrokenLink || ceilings.includes(parent)) return undefined;
      if (!crossesDevices && statSync(parent).dev !== statSync(folder).dev) return undefined;
    }
  }

  async project(): Promise<Project> {
    // A command is gone before a watcher could pay for itself.
    this.opened ??= await openProject(this.findTop() ?? this.folder, { watch: false });
    return this.opened;
  }

  /** The workspace that `-w` names, else the one that holds the folder. Its notices are shown first. */
  async workspace(): Promise<Workspace> {
    const project = await this.project();
    const workspace = project.workspace(this.flags.workspace ?? this.nameOfCurrent(project));
    this.notices = await workspace.takeNotices(this.options);
    if (!this.flags.json) this.terminal.aside(this.notices.flatMap((notice) => this.wordNotice(notice)));
    return workspace;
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
    await this.opened?.close();
  }

  private nameOfCurrent(project: Project): string {
    const top = this.findTop();
    const name = project.workspaces().find(({ path }) => path === top)?.name;
    if (name !== undefined) return name;
    throw new CoppiceError("not-found", `${top} is not one of the project's workspaces.`, {
      hint: "Name one with -w. If this worktree was moved or copied, run `git worktree repair` in it.",
    });
  }

  private wordNotice({ message, paths = [] }: Notice): string[] {
    return [
      `${this.terminal.paintAside("yellow", "notice:")} ${plain(message)}`,
      ...paths.map(({ path }) => `  ${plain(path)}`),
    ];
  }
}

function realFolder(folder: string): string {
  try {
    return resolveTaskFolder({ folder });
  } catch {
    return folder;
  }
}
