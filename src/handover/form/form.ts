import { hash } from "node:crypto";
import { ancestorsOf, type BytePath, childOf } from "../../core/paths.js";
import type { Head } from "../../git/head.js";
import { type IndexEntry, IndexFlag } from "../../git/index-file.js";
import type { Oid } from "../../git/objects.js";
import type { Paused } from "../../git/paused.js";
import type { FormObjects } from "./objects.js";

/** A workspace's work in Git's form: filtered, without private files, and equal on every machine. */
export interface Form {
  readonly head: Head;
  readonly anchor?: Oid;
  /** The tree that `git commit` would make. */
  readonly staged: Oid;
  /** The index entries that a tree cannot express: those with a stage or a flag. */
  readonly marks: readonly IndexEntry[];
  /** The tree that `git add -A` would stage. */
  readonly files: Oid;
  readonly paused?: Paused;
}

/** Equal only for equal work. */
export function workOf({ head, anchor, staged, marks, files, paused }: Form): string {
  const marked = marks.map(({ path, mode, oid, flags }) => [path, mode, oid, flags]);
  const parts = [head.branch, head.commit, anchor, staged, marked, files, paused?.operation];
  return hash("sha256", JSON.stringify(parts)).slice(0, 32);
}

export function commitsOf({ head, anchor, paused }: Form): Oid[] {
  return [...new Set([head.commit, anchor, ...(paused?.commits ?? [])])].filter((oid) => oid !== undefined);
}

/** A commit as it is just after a checkout. */
export async function cleanForm(objects: FormObjects, head: Head, anchor: Oid | undefined): Promise<Form> {
  const tree = await objects.treeOf(head.commit);
  return { head, anchor, staged: tree, marks: [], files: tree };
}

export async function hasEdits(objects: FormObjects, { head, staged, files }: Form): Promise<boolean> {
  const tree = await objects.treeOf(head.commit);
  return staged !== tree || files !== tree;
}

/** Whether an entry is part of the staged tree, as all are but conflicts and those only intended. */
export function isStaged({ flags }: IndexEntry): boolean {
  return (flags & (IndexFlag.stage | IndexFlag.intentToAdd)) === 0;
}

/** Where the `.gitattributes` that govern these paths would be. */
export function attributeFilesAbove(paths: readonly BytePath[]): BytePath[] {
  const folders = new Set(paths.flatMap((path) => ["", ...ancestorsOf(path)]));
  return [...folders].map((folder) => childOf(folder, ".gitattributes"));
}
