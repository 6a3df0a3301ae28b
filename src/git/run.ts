import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { delimiter } from "node:path";
import type { Readable, Writable } from "node:stream";
import { CoppiceError, hasErrno } from "../core/errors.js";
import type { Output } from "../core/output.js";
import { throwIfAborted } from "../core/pace.js";
import { withoutRepositoryVariables } from "./environment.js";

export interface GitContext {
  readonly cwd: string;
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly config?: Readonly<Record<string, string | undefined>>;
  /** A held lock. Git inherits it, so it stays held until git ends even if this process dies. */
  readonly lock?: number;
  readonly signal?: AbortSignal;
}

export interface RunOptions {
  readonly input?: Buffer | string;
  /** The exit codes that are answers rather than failures. */
  readonly accept?: readonly number[] | "any";
  /** Receives standard output in place of the result. */
  readonly output?: Output;
}

export interface GitResult {
  readonly exitCode: number;
  readonly stdout: Buffer;
}

export interface GitProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  /** Waits for git to end, and throws unless its exit code is accepted. */
  finish(accept?: RunOptions["accept"]): Promise<number>;
  isRunning(): boolean;
  /** Whether it keeps this process alive, as it does at first. */
  setAwaited(isAwaited: boolean): void;
}

/** Git takes this name on Windows too, where it cannot open the one that Node gives. */
export const NO_FILE = "/dev/null";

const QUIET_CONFIG = {
  "core.hooksPath": NO_FILE,
  "core.fsmonitor": "false",
  "gc.auto": "0",
  "maintenance.auto": "false",
  // All branches of a reftable share one lock, for which git would wait only a tenth of a second.
  "reftable.lockTimeout": "3000",
};

/** Set for Coppice's own gits, which do not count as someone working in a folder. */
export const OWN_GIT = "COPPICE_GIT";

const OFFLINE_ENV = { GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "" };

/** The one way to run git: no inherited repository, no hooks, no daemons, and offline by default. */
export class Git {
  constructor(private readonly context: GitContext) {}

  with(more: Partial<GitContext>): Git {
    const { env, config } = this.context;
    return new Git({
      ...this.context,
      ...more,
      env: { ...env, ...more.env },
      config: { ...config, ...more.config },
    });
  }

  /** Lets git fetch what a partial clone lacks, as the user's own git would. */
  online(): Git {
    const { GIT_NO_LAZY_FETCH, GIT_ALLOW_PROTOCOL } = process.env;
    return this.with({ env: { GIT_NO_LAZY_FETCH, GIT_ALLOW_PROTOCOL } });
  }

  /** For what git does in the user's name. Never use it under a workspace's lock: a hook may call Coppice. */
  withHooks(): Git {
    return this.with({ config: { "core.hooksPath": undefined }, env: { [OWN_GIT]: undefined } });
  }

  /** Lets git read the objects in another folder too. */
  borrowing(objects: string): Git {
    const quoted = objects.includes(delimiter) ? `"${objects.replace(/["\\]/g, "\\$&")}"` : objects;
    const folders = [this.context.env?.GIT_ALTERNATE_OBJECT_DIRECTORIES ?? [], quoted].flat();
    return this.with({ env: { GIT_ALTERNATE_OBJECT_DIRECTORIES: folders.join(delimiter) } });
  }

  async run(args: readonly string[], options: RunOptions = {}): Promise<GitResult> {
    const git = this.start(args);
    git.stdin.end(options.input);
    const chunks: Buffer[] = [];
    try {
      for await (const chunk of git.stdout) await (options.output ? options.output(chunk) : chunks.push(chunk));
    } catch (error) {
      await git.finish("any");
      throw error;
    }
    return { exitCode: await git.finish(options.accept), stdout: Buffer.concat(chunks) };
  }

  /** Standard output as lines of bytes, one character per byte. */
  async lines(args: readonly string[], options?: RunOptions): Promise<string[]> {
    return split((await this.run(args, options)).stdout, "\n");
  }

  /** The fields of `-z` output as bytes, one character per byte. */
  async fields(args: readonly string[], options?: RunOptions): Promise<string[]> {
    return split((await this.run(args, options)).stdout, "\0");
  }

  start(args: readonly string[]): GitProcess {
    const { cwd, env, config, lock, signal } = this.context;
    throwIfAborted(signal);
    const settings = Object.entries({ ...QUIET_CONFIG, ...config }).flatMap(([key, value]) =>
      value === undefined ? [] : ["-c", `${key}=${value}`],
    );
    // With -C rather than a working folder, a failure to start can only mean that git is missing.
    const child = spawn("git", ["-C", cwd, ...settings, ...args], {
      env: {
        ...withoutRepositoryVariables(process.env),
        ...OFFLINE_ENV,
        [OWN_GIT]: "1",
        GIT_FLUSH: undefined,
        GIT_OPTIONAL_LOCKS: "0",
        GIT_TERMINAL_PROMPT: "0",
        GIT_NO_REPLACE_OBJECTS: "1",
        ...env,
      },
      stdio: lock === undefined ? "pipe" : ["pipe", "pipe", "pipe", lock],
      windowsHide: true,
    });
    const { stdin, stdout, stderr } = child as unknown as Record<"stdin" | "stdout" | "stderr", Socket>;
    const complaints: Buffer[] = [];
    stderr.on("data", (chunk) => complaints.push(chunk));
    // Git may end without reading all of its input; its exit code tells the story.
    stdin.on("error", () => {});
    const exited = new Promise((resolve) => child.once("exit", resolve));
    const stop = () => {
      child.kill();
      // A transport that git leaves behind on a dead connection would keep the pipes open.
      void exited.then(() => [stdout.destroy(), stderr.destroy()]);
    };
    signal?.addEventListener("abort", stop);
    const ended = new Promise<number | Error>((resolve) => {
      child.once("error", resolve).once("close", (code) => resolve(code ?? -1));
    }).finally(() => signal?.removeEventListener("abort", stop));

    const finish = async (accept: RunOptions["accept"] = [0]) => {
      const outcome = await ended;
      throwIfAborted(signal);
      if (typeof outcome !== "number") throw hasErrno(outcome, "ENOENT") ? gitMissing(outcome) : outcome;
      if (accept === "any" || accept.includes(outcome)) return outcome;
      const said = Buffer.concat(complaints)
        .toString()
        .trim()
        .replace(/\s*\n\s*/g, " ");
      throw new CoppiceError("git-failed", `git ${args[0]} failed: ${said || `exit code ${outcome}`}`, {
        hint: "Fix what git reports, then try again.",
      });
    };
    const setAwaited = (isAwaited: boolean) => {
      for (const handle of [child, stdin, stdout, stderr]) handle[isAwaited ? "ref" : "unref"]();
    };
    return { stdin, stdout, finish, setAwaited, isRunning: () => (child.exitCode ?? child.signalCode) === null };
  }
}

function split(output: Buffer, terminator: string): string[] {
  return output.toString("latin1").split(terminator).slice(0, -1);
}

function gitMissing(cause: unknown): CoppiceError {
  return new CoppiceError("git-missing", "git was not found.", {
    hint: "Install git 2.39 or later, and put it on the PATH.",
    cause,
  });
}

export async function requireSupportedGit(git: Git): Promise<void> {
  const [line = ""] = await git.lines(["version"]);
  const [, major = 0, minor = 0] = (/(\d+)\.(\d+)/.exec(line) ?? []).map(Number);
  if (major > 2 || (major === 2 && minor >= 39)) return;
  throw new CoppiceError("git-missing", `${line} is too old.`, { hint: "Install git 2.39 or later." });
}
