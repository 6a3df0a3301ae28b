import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { LockedWorkspace } from "../../checkpoints/locked-workspace.js";
import { inspect } from "../../checkpoints/restore/disk.js";
import { CoppiceError } from "../../core/errors.js";
import { type BytePath, onDisk, parentOf, toBuffer, toBytePath, toText } from "../../core/paths.js";
import { type Content, isContent } from "../../files/entry.js";
import { emptyIndex, readIndex } from "../../git/index-reader.js";
import type { Oid } from "../../git/objects.js";
import { isGitFailure } from "../../git/remote.js";
import type { Git } from "../../git/run.js";
import type { FormObjects } from "./objects.js";
import type { Direction, Settings } from "./settings.js";
import type { Leaf, TreeEdits } from "./trees.js";

export type Leaves = ReadonlyMap<BytePath, Leaf>;

export interface CleanRequest {
  readonly paths: readonly BytePath[];
  /** What the index has at these paths and in the `.gitattributes` above them. Line endings and modes follow it. */
  readonly indexed: Leaves;
  /** The files as a checkpoint has them, in place of those on disk. */
  readonly stored?: ReadonlyMap<BytePath, Oid>;
  /** Names the blobs without writing them. */
  readonly namesOnly?: boolean;
}

/** The `.gitattributes` that govern a checkout. */
export interface Rules {
  readonly files: Leaves;
  readonly areOnDisk: boolean;
}

const PASSAGE = { clean: "put into Git's form", smudge: "checked out" };

const SCRATCH_INDEX = {
  "core.sparseCheckout": "false",
  "core.splitIndex": "false",
  "core.untrackedCache": "false",
  "core.safecrlf": "false",
};

/** A filter's command may name a script by its path from the top of the workspace. */
const IN_WORKSPACE = 'cd "$COPPICE_TOP" && export GIT_WORK_TREE="$COPPICE_TOP" && ';

/** Passes files through the repository's filters and line-ending rules. Git does it, on an index of just those files. */
export class Filters {
  constructor(
    private readonly held: LockedWorkspace,
    private readonly git: Git,
    private readonly objects: FormObjects,
    private readonly settings: Settings,
    private readonly remote: string,
  ) {}

  /** What `git add` would make of each path. */
  async clean({ paths, indexed, stored, namesOnly }: CleanRequest): Promise<TreeEdits> {
    if (paths.length === 0) return new Map();
    return this.withScratch("clean", indexed, async (git, { tree, index }) => {
      const runner = stored ? await this.layOut(git, tree, stored) : git;
      const args = ["update-index", "--add", "--remove", ...(namesOnly ? ["--info-only"] : []), "-z", "--stdin"];
      await runner.run(args, { input: joinPaths(paths) });
      const result = readIndex(index, this.objects.format);
      const cleaned: TreeEdits = new Map(paths.map((path) => [path, undefined]));
      for (let at = 0; at < result.size; at++)
        if (cleaned.has(result.pathAt(at)))
          cleaned.set(result.pathAt(at), { mode: result.modeAt(at), oid: result.oidAt(at) });
      return cleaned;
    });
  }

  /** What a checkout would write for each leaf, put into the store. */
  async smudge(leaves: Leaves, rules: Rules): Promise<Map<BytePath, Content>> {
    const written = new Map<BytePath, Content>();
    if (leaves.size === 0) return written;
    const entries = new Map([...rules.files, ...leaves]);
    await this.objects.publish({ blobs: [...entries.values()].map(({ oid }) => oid) });
    return this.withScratch("smudge", entries, async (git, { tree }) => {
      // Git prefers the attributes on disk to those in the index, so it must not see old ones.
      const runner = rules.areOnDisk ? git : await this.layOut(git, tree, new Map());
      await runner.run(["checkout-index", `--prefix=${tree}/`, "-z", "--stdin"], {
        input: joinPaths([...leaves.keys()]),
      });
      for (const path of leaves.keys()) {
        const entry = await inspect({ ...this.held, root: toBytePath(tree) }, path);
        if (!isContent(entry)) {
          const message = `"${toText(path)}" is too large for a checkpoint, so nothing was changed.`;
          throw new CoppiceError("too-large", message, { hint: "Raise max-file-mib in coppice.toml." });
        }
        written.set(path, entry);
        await this.held.pace.step("reading");
      }
      return written;
    });
  }

  /** Git takes the raw content where a filter fails, unless the filter is marked as required. */
  async strictConfig(direction: Direction): Promise<Record<string, string>> {
    return Object.fromEntries(
      (await this.settings.drivers(direction)).map((driver) => [`filter.${driver}.required`, "true"]),
    );
  }

  private async withScratch<T>(
    direction: Direction,
    leaves: Leaves,
    work: (git: Git, paths: { tree: string; index: string }) => Promise<T>,
  ): Promise<T> {
    const scratch = mkdtempSync(join(this.held.ledger.temporaryFolder, "filter-"));
    const [tree, index] = [join(scratch, "tree"), join(scratch, "index")];
    try {
      const entries = [...leaves].map(([path, { mode, oid }]) => ({ path, mode, oid, flags: 0 }));
      writeFileSync(index, emptyIndex(this.objects.format).rewrite([], entries));
      const config = { ...SCRATCH_INDEX, "remote.lfsdefault": this.remote, ...(await this.strictConfig(direction)) };
      return await work(this.git.with({ env: { GIT_INDEX_FILE: index }, config }), { tree, index });
    } catch (cause) {
      if (!isGitFailure(cause)) throw cause;
      throw new CoppiceError("refused", `A file could not be ${PASSAGE[direction]}: ${cause.message}`, {
        hint: `Nothing was changed. If git names a ${direction} filter, repair that, then try again.`,
        cause,
      });
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  }

  /** Writes stored files into a work tree of their own, and gives a git that works there. */
  private async layOut(git: Git, tree: string, stored: ReadonlyMap<BytePath, Oid>): Promise<Git> {
    mkdirSync(tree);
    for (const [path, oid] of stored) {
      mkdirSync(onDisk(toBytePath(tree), parentOf(path)), { recursive: true });
      await this.held.objects.writeTo(onDisk(toBytePath(tree), path), oid, 0o600);
    }
    // LFS measures the file in its working folder, so it must see the stored one.
    const commands = (await this.settings.filterCommands()).filter(({ driver }) => driver !== "lfs");
    const config = Object.fromEntries(
      commands.map(({ driver, role, command }) => [`filter.${driver}.${role}`, IN_WORKSPACE + command]),
    );
    return git.with({ cwd: tree, env: { GIT_WORK_TREE: tree, COPPICE_TOP: toText(this.held.root) }, config });
  }
}

export function joinPaths(paths: readonly BytePath[]): Buffer {
  return toBuffer(paths.map((path) => `${path}\0`).join(""));
}
