import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Output } from "../core/output.js";
import { type BytePath, type NamedPath, named } from "../core/paths.js";
import {
  type Content,
  type Entry,
  gitModeOf,
  isContent,
  type Skipped,
  type SkipReason,
  sameEntry,
} from "../files/entry.js";
import { addNestedTree, type GitObject, hashObject, type ObjectSink, type Oid } from "../git/objects.js";
import { encodePack } from "../git/pack.js";
import { quotePath } from "../git/quote.js";
import type { Git } from "../git/run.js";
import type { Change } from "./compare.js";
import type { LockedWorkspace } from "./locked-workspace.js";

export interface ChangedFile extends NamedPath {
  readonly status: "added" | "modified" | "deleted" | "renamed";
  /** The name that a renamed file had. */
  readonly from?: NamedPath;
  /** Lines. Absent for a binary or private file, and where no patch was made. */
  readonly additions?: number;
  readonly deletions?: number;
  readonly binary?: true;
  /** Its content is in no patch. */
  readonly private?: true;
  /** Why a checkpoint could not hold one side of it. It is in no patch. */
  readonly skipped?: SkipReason;
  /** Present where the permission bits changed. */
  readonly mode?: { readonly from: number; readonly to: number };
}

type FileChange = Change<Content | Skipped>;

interface LineCount {
  readonly path: BytePath;
  readonly from: BytePath | undefined;
  readonly counts: Pick<ChangedFile, "additions" | "deletions" | "binary">;
}

/** Lists changed files without reading them. */
export function describeChanges(changes: readonly Change[]): ChangedFile[] {
  return fileChanges(changes).map(describeChange);
}

/**
 * Has git compare exactly the files given, by handing it two trees that hold nothing else. These
 * lie in a scratch folder, so a comparison needs no lock and leaves nothing in the store.
 */
export class Comparison {
  private constructor(
    private readonly changes: readonly FileChange[],
    private readonly git: Git,
    private readonly trees: readonly Oid[],
    private readonly scratch: string,
  ) {}

  static async prepare(
    { objects, store, pace }: LockedWorkspace,
    all: readonly Change[],
    signal?: AbortSignal,
  ): Promise<Comparison> {
    const changes = fileChanges(all);
    const unpacked = new Map<Oid, GitObject>();
    const sink: ObjectSink = {
      format: objects.format,
      add(type, content) {
        const oid = hashObject(objects.format, type, content);
        unpacked.set(oid, { type, content });
        return oid;
      },
    };
    const trees = (["before", "after"] as const).map((side) => {
      const files = changes.flatMap((change) =>
        isContent(change[side]) && !isPrivate(change) && !whySkipped(change)
          ? [{ name: change.path, mode: gitModeOf(change[side]), oid: change[side].oid }]
          : [],
      );
      for (const { oid } of files) {
        const blob = objects.inMemory(oid);
        if (blob) unpacked.set(oid, blob);
      }
      return addNestedTree(sink, files);
    });
    const { name, pack, index } = await encodePack(objects.format, unpacked, 0, pace);
    const scratch = mkdtempSync(join(tmpdir(), "coppice-diff-"));
    mkdirSync(join(scratch, "pack"));
    writeFileSync(join(scratch, "pack", `${name}.pack`), pack);
    writeFileSync(join(scratch, "pack", `${name}.idx`), index);
    return new Comparison(changes, store.git.borrowing(scratch).with({ signal }), trees, scratch);
  }

  async files(): Promise<ChangedFile[]> {
    const counted = new Map((await this.countLines()).map((count) => [count.path, count]));
    const renamed = new Set([...counted.values()].map(({ from }) => from));
    return this.changes
      .filter(({ path }) => !renamed.has(path))
      .map((change) => {
        const { from, counts } = counted.get(change.path) ?? {};
        return {
          ...describeChange(change),
          ...(from !== undefined && { status: "renamed", from: named(from) }),
          ...counts,
        };
      });
  }

  /** `git apply` passes over the lines before the first file, which say what a patch cannot. */
  async writePatch(output: Output): Promise<void> {
    const remarks = this.changes.flatMap((change) => remarkOn(change) ?? []);
    if (remarks.length > 0) await output(Buffer.from(remarks.join(""), "latin1"));
    await this.git.run(this.command("--patch", "--binary"), { output });
  }

  async countLines(): Promise<LineCount[]> {
    const fields = (await this.git.fields(this.command("--numstat", "-z"))).reverse();
    const counted = [];
    for (let field = fields.pop(); field !== undefined; field = fields.pop()) {
      const [, additions, deletions, inline = ""] = /^(\S+)\t(\S+)\t(.*)$/s.exec(field) ?? [];
      const from = inline === "" ? fields.pop() : undefined;
      const counts =
        additions === "-"
          ? ({ binary: true } as const)
          : { additions: Number(additions), deletions: Number(deletions) };
      counted.push({ path: inline || `${fields.pop()}`, from, counts });
    }
    return counted;
  }

  dispose(): void {
    rmSync(this.scratch, { recursive: true, force: true });
  }

  private command(...options: string[]): string[] {
    return ["diff-tree", "-r", "--find-renames", ...options, ...this.trees];
  }
}

/** The new name of each file that was renamed. */
export async function findRenames(held: LockedWorkspace, changes: readonly Change[]): Promise<Map<BytePath, BytePath>> {
  const comparison = await Comparison.prepare(
    held,
    changes.filter(({ before, after }) => !before || !after),
  );
  const counted = await comparison.countLines().finally(() => comparison.dispose());
  return new Map(counted.flatMap(({ from, path }) => (from === undefined ? [] : [[from, path]])));
}

export function fileChanges(changes: readonly Change[]): FileChange[] {
  const content = (entry: Entry | undefined) => (entry?.kind === "folder" ? undefined : entry);
  const files = changes
    .map(({ path, before, after }) => ({ path, before: content(before), after: content(after) }))
    .filter(({ before, after }) => !sameEntry(before, after));
  // A private file that has been moved is no less private under its new name.
  const moved = new Set(
    files.flatMap(({ before, after }) => (isContent(before) && before.private && !after ? before.oid : [])),
  );
  for (const format of ["sha1", "sha256"] as const) moved.delete(hashObject(format, "blob", Buffer.alloc(0)));
  return files.map((file) =>
    isContent(file.after) && moved.has(file.after.oid) ? { ...file, after: { ...file.after, private: true } } : file,
  );
}

function isPrivate({ before, after }: FileChange): boolean {
  return [before, after].some((side) => isContent(side) && side.private);
}

function whySkipped({ before, after }: FileChange): SkipReason | undefined {
  return [before, after].find((side) => side?.kind === "skipped")?.reason;
}

function describeChange(change: FileChange): ChangedFile {
  const { path, before, after } = change;
  const modeChanged = before?.kind === "file" && after?.kind === "file" && before.mode !== after.mode;
  return {
    ...named(path),
    status: !before ? "added" : !after ? "deleted" : "modified",
    ...(isPrivate(change) && { private: true }),
    ...(whySkipped(change) && { skipped: whySkipped(change) }),
    ...(modeChanged && { mode: { from: before.mode, to: after.mode } }),
  };
}

function remarkOn(change: FileChange): string | undefined {
  const { status, mode, skipped } = describeChange(change);
  if (isPrivate(change)) return `Private file ${status}, content not shown: ${quotePath(change.path)}\n`;
  if (skipped) return `Skipped file ${status} (${skipped}), content not shown: ${quotePath(change.path)}\n`;
  const gitCanSay = mode && [mode.from, mode.to].every((bits) => bits === 0o644 || bits === 0o755);
  return mode && !gitCanSay
    ? `Mode ${mode.from.toString(8)} became ${mode.to.toString(8)}: ${quotePath(change.path)}\n`
    : undefined;
}
