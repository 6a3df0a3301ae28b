import { once } from "node:events";
import { isatty } from "node:tty";
import { openProject, type Project, type ProjectOptions } from "../index.js";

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
  /** Whoever has much to write waits for a returned promise. */
  write(fd: 1 | 2, content: Uint8Array | string): unknown;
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
    isTerminal: isatty,
    write(fd, content) {
      if (fd === 2) return process.stderr.write(content);
      // A failure is of interest only to a caller that waits.
      const drained = process.stdout.write(content) ? undefined : once(process.stdout, "drain");
      drained?.catch(() => {});
      return drained;
    },
    flash: (text) => process.stderr.write(text),
  },
  cwd: () => process.cwd(),
  // A command is gone before a watcher could pay for itself.
  open: (top, options) => openProject(top, { ...options, watch: false }),
  release: (project) => project.close(),
};
