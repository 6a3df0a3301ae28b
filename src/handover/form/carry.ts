import { ancestorsOf, type BytePath } from "../../core/paths.js";
import { IndexFlag } from "../../git/index-file.js";
import type { Oid } from "../../git/objects.js";
import type { Git } from "../../git/run.js";
import { type Form, isStaged } from "./form.js";
import type { FormObjects } from "./objects.js";
import { diffTrees, editTree, findInTree, folderOf, leafOf, sameLeaf } from "./trees.js";
import type { Workbench } from "./workbench.js";

export type Merged<T> = { readonly kind: "merged"; readonly result: T } | Conflict;

export interface Conflict {
  readonly kind: "conflict";
  readonly paths: readonly BytePath[];
}

/** Git's own merge of two commits, renames and merge drivers included. It touches no file and no index. */
export async function mergeCommits(git: Git, ours: Oid, theirs: Oid): Promise<Merged<Oid>> {
  const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs];
  // A new file in a folder that was renamed moves with it; as a conflict, it could not be resolved beforehand.
  const merging = git.with({ config: { "merge.directoryRenames": "true" } });
  const { exitCode, stdout } = await merging.run(args, { accept: [0, 1] });
  const [tree = "", ...paths] = stdout.toString("latin1").split("\0").filter(Boolean);
  return exitCode === 0 ? { kind: "merged", result: tree } : { kind: "conflict", paths };
}

/** What git's merge would give where the two sides have changed different files, and no folder of the other's. */
export async function mergeApart(objects: FormObjects, from: Oid, to: Oid, onto: Oid): Promise<Oid | undefined> {
  if (from === to || to === onto) return onto;
  if (from === onto) return to;
  const changes = await diffTrees(objects, from, to);
  for (const path of new Set(changes.flatMap(({ path }) => [path, ...ancestorsOf(path)]))) {
    const sides = await Promise.all([from, onto, to].map((tree) => findInTree(objects, tree, path)));
    // A folder that comes or goes may be a rename, which would take the other side's new files along.
    if (!sameLeaf(sides[0], sides[1]) && !sides.every(folderOf)) return undefined;
  }
  return editTree(objects, onto, new Map(changes.map(({ path, after }) => [path, after])));
}

/** Applies to the tree `onto` the change between the trees `from` and `to`. */
export async function carryChange({ objects, git }: Workbench, from: Oid, to: Oid, onto: Oid): Promise<Merged<Oid>> {
  const result = await mergeApart(objects, from, to, onto);
  if (result !== undefined) return { kind: "merged", result };
  // Git 2.39 cannot be told a merge base, so it gets three commits that have just that one.
  const commitOf = (tree: Oid, ...parents: Oid[]) => objects.addCommit({ tree, parents, message: "Merge input\n" });
  const base = commitOf(from);
  const [ours, theirs] = [commitOf(onto, base), commitOf(to, base)];
  await objects.publish({ commits: [ours, theirs] });
  return mergeCommits(git, ours, theirs);
}

/** The same uncommitted work, staged as it was, on another commit. */
export async function carryEdits(bench: Workbench, form: Form, commit: Oid): Promise<Merged<Form>> {
  const { objects } = bench;
  const unmerged = form.marks.filter(({ flags }) => flags & IndexFlag.stage).map(({ path }) => path);
  if (unmerged.length > 0) return { kind: "conflict", paths: [...new Set(unmerged)] };
  const [from, onto] = [await objects.treeOf(form.head.commit), await objects.treeOf(commit)];
  const files = await carryChange(bench, from, form.files, onto);
  if (files.kind === "conflict") return files;
  const staged = form.staged === form.files ? files : await carryChange(bench, from, form.staged, onto);
  if (staged.kind === "conflict") return staged;

  const marks = [];
  for (const mark of form.marks) {
    const leaf = leafOf(await findInTree(objects, staged.result, mark.path));
    if (isStaged(mark) && leaf) marks.push({ ...mark, mode: leaf.mode, oid: leaf.oid });
    if (!isStaged(mark) && !leaf) marks.push(mark);
  }
  const head = { branch: form.head.branch, commit };
  return { kind: "merged", result: { head, anchor: form.anchor, staged: staged.result, marks, files: files.result } };
}
