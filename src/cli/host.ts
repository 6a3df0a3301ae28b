import { CoppiceError, openProject, type Project, type ProjectOptions } from "../index.js";
import { isTerminal, writeNow } from "./output.js";

/** A command as it was given, wherever it comes to run. */
export interface Call {
  readonly argv: readonly string[];
  /** Stays the same when the command is repeated because its daemon died. */
  readonly id: string;
  readonly pid: number;
  /** A hook's payload. */
  readonly input?: string;
}

/** Where a command's words go. */
export interface Screen {
  isTerminal(fd: 1 | 2): boolean;
  /** False once nothing more can be written there. */
  write(fd: 1 | 2, content: Uint8Array | string): boolean;
  /** For standard error, and of no use unless it is shown at once. */
  flash(text: string): void;
}

/** What a command runs in: its own process, or the daemon in that process's stead. */
export interface Host {
  /** The daemon may die unheard, so it leaves all that cannot be repeated to the command's own process. */
  readonly isDaemon: boolean;
  readonly env: NodeJS.ProcessEnv;
  readonly screen: Screen;
  readonly signal?: AbortSignal;
  cwd(): string;
  open(top: string, options: Pick<ProjectOptions, "lockTimeoutMs">): Promise<Project>;
  release(project: Project): Promise<void>;
}

/** Thrown in the daemon, to have the command run in its own process. */
export class Declined extends Error {}

export const ownProcess: Host = {
  isDaemon: false,
  env: process.env,
  screen: {
    isTerminal,
    write: writeNow,
    flash: (text) => writeNow(2, text),
  },
  cwd() {
    try {
      return process.cwd();
    } catch (cause) {
      const hint = "Change to another folder, or name one with -C.";
      throw new CoppiceError("not-found", "The current folder has been deleted.", { hint, cause });
    }
  },
  // A command is gone before a watcher could pay for itself.
  open: (top, options) => openProject(top, { ...options, watch: false }),
  release: (project) => project.close(),
};
