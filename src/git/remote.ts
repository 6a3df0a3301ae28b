import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError } from "../core/errors.js";
import { toText } from "../core/paths.js";
import { resolveCommit } from "./head.js";
import { readLine } from "./location.js";
import { readShallow } from "./object-folder.js";
import type { Oid } from "./objects.js";
import type { Git } from "./run.js";

/** Objects only: no ref, tag or FETCH_HEAD of the user's changes. */
const FETCH = [
  "fetch",
  "--quiet",
  "--no-tags",
  "--no-prune",
  "--no-prune-tags",
  "--no-write-fetch-head",
  "--no-write-commit-graph",
  "--no-recurse-submodules",
  "--refmap=",
];
const PUSH = ["push", "--quiet", "--no-follow-tags"];

export interface Swap {
  /** What the ref must hold now. Undefined means that it must not exist. */
  readonly from: Oid | undefined;
  /** Undefined deletes it. */
  readonly to: Oid | undefined;
  /** Asks first what the remote has. Without that, a remote whose branches are all newer is sent the whole history. */
  readonly negotiates?: boolean;
}

/** Another repository, by a remote's name or a URL. */
export class Remote {
  readonly git: Git;
  readonly commonDir: string;

  constructor(
    { git, commonDir }: { readonly git: Git; readonly commonDir: string },
    readonly name: string,
    private readonly address = name,
  ) {
    if (typeof name !== "string" || !/^[^-\0][^\0]*$/.test(name)) {
      throw new CoppiceError("usage", `"${name}" cannot be a remote.`, { hint: "Give a name from `git remote`." });
    }
    this.git = git.online();
    this.commonDir = commonDir;
  }

  /** The same remote, asked at the address that pushes go to. */
  at(pushUrl: string | undefined): Remote {
    return pushUrl === undefined ? this : new Remote(this, this.name, pushUrl);
  }

  /** The same remote, reached by another git. */
  through(git: Git): Remote {
    return new Remote({ git, commonDir: this.commonDir }, this.name, this.address);
  }

  /** What each of these refs holds there. */
  async tips(...refs: string[]): Promise<(Oid | undefined)[]> {
    const listed = await this.list(refs);
    return refs.map((ref) => listed.get(ref));
  }

  /** The refs that match these patterns, and what they hold. */
  async list(patterns: readonly string[]): Promise<Map<string, Oid>> {
    // Patterns only filter what has arrived; this option keeps a large host from listing every ref that it has.
    const scope = patterns.every((pattern) => pattern.startsWith("refs/heads/")) ? ["--heads"] : [];
    const lines = await this.ask(["ls-remote", ...scope, "--", this.address, ...patterns]);
    return new Map(lines.map((line) => toText(line).split("\t").reverse() as [string, Oid]));
  }

  /** `known` is a commit that is here already, though no ref reaches it. */
  async fetch(commit: Oid, known?: Oid): Promise<void> {
    await this.ask(this.fetching(commit, known));
  }

  /**
   * Fetches what a ref holds and names it, in one connection. Undefined means only that `tips` must be asked.
   * Git names a commit only by storing it, so the ref `through` exists for a moment.
   */
  async fetchTip(ref: string, through: string, known: Oid): Promise<Oid | undefined> {
    const git = this.git.with({ config: { "core.logAllRefUpdates": "false" } });
    const file = join(this.commonDir, through);
    try {
      const { exitCode } = await git.run(this.fetching(`+${ref}:${through}`, known), { accept: "any" });
      return exitCode === 0 ? (readLine(file) ?? (await resolveCommit(git, through))) : undefined;
    } finally {
      if (existsSync(file)) rmSync(file, { force: true });
      else await git.with({ signal: undefined }).run(["update-ref", "-d", through], { accept: "any" });
    }
  }

  /** Moves this shallow clone's boundary back. */
  async deepen(commits: number): Promise<void> {
    const deepen = (tips: Iterable<Oid>) =>
      this.ask([...FETCH, `--deepen=${commits}`, "--stdin", "--", this.name], [...tips, ""].join("\n"));
    // Asking for the boundary itself brings nothing else, but not every server allows it.
    await deepen(readShallow(this.commonDir)).catch(async () =>
      deepen(new Set((await this.list(["HEAD", "refs/heads/*"])).values())),
    );
  }

  /** Changes a ref by compare-and-swap. "overtaken" means that it no longer held `from`. */
  async swap(ref: string, { from, to, negotiates = false }: Swap): Promise<"swapped" | "overtaken"> {
    const config = {
      "push.negotiate": String(negotiates),
      "push.useForceIfIncludes": "false",
      // A mirror's remote would refuse to push a single ref.
      ...(/^[\w.-]+$/.test(this.name) && { [`remote.${this.name}.mirror`]: "false" }),
    };
    const lease = `--force-with-lease=${ref}:${from ?? ""}`;
    const submodules = ref.startsWith("refs/heads/") ? [] : ["--recurse-submodules=no"];
    try {
      await this.git.with({ config }).run([...PUSH, ...submodules, lease, "--", this.name, `${to ?? ""}:${ref}`]);
      return "swapped";
    } catch (cause) {
      if (!isGitFailure(cause)) throw cause;
      // Git's exit code does not say why, and a push can arrive though its answer is lost.
      const [tip] = await this.tips(ref);
      if (tip === to) return "swapped";
      if (tip !== from) return "overtaken";
      throw new CoppiceError("refused", `The push of ${ref} to ${this.name} did not go through: ${cause.message}`, {
        hint: "Nothing changed there. Fix what git reports, then try again.",
        cause,
      });
    }
  }

  private fetching(refspec: string, known: Oid | undefined): string[] {
    const tips = known === undefined ? [] : [known, "refs/*"].map((tip) => `--negotiation-tip=${tip}`);
    // A complete clone must not become shallow by fetching from a shallow mirror.
    const shallow = readShallow(this.commonDir).size > 0 ? ["--update-shallow"] : [];
    // A partial clone could not come back for the blobs: the remote may have dropped them by then.
    return [...FETCH, "--no-filter", ...tips, ...shallow, "--", this.address, refspec];
  }

  private async ask(args: readonly string[], input?: string): Promise<string[]> {
    try {
      return await this.git.lines(args, { input });
    } catch (cause) {
      if (!isGitFailure(cause)) throw cause;
      await this.requireKnown();
      throw new CoppiceError("unreachable", `Remote ${this.name} cannot be reached: ${cause.message}`, {
        hint: "Check the connection and your access, then try again.",
        cause,
      });
    }
  }

  private async requireKnown(): Promise<void> {
    const names = (await this.git.lines(["remote"])).map(toText);
    if (names.includes(this.name) || /[/\\:]/.test(this.name)) return;
    throw new CoppiceError("not-found", `There is no remote "${this.name}".`, {
      hint: names.length > 0 ? `Pass --remote with one of: ${names.join(", ")}.` : "Add one with `git remote add`.",
    });
  }
}

export function isGitFailure(error: unknown): error is CoppiceError {
  return error instanceof CoppiceError && error.code === "git-failed";
}
