import {
  array,
  int,
  iso,
  literal,
  maxLength,
  number,
  object,
  enum as oneOf,
  optional,
  record,
  regex,
  string,
} from "zod/mini";
import type { CheckpointDetails } from "../checkpoints/records.js";
import { CoppiceError } from "../core/errors.js";
import { byBytes, toText } from "../core/paths.js";
import type { ObjectSource } from "../files/manifest.js";
import { type IndexEntry, IndexFlag, inIndexOrder } from "../git/index-file.js";
import { type Commit, decodeCommit, encodeTree, Mode, type Oid } from "../git/objects.js";
import type { Git } from "../git/run.js";
import { type Form, isStaged } from "./form/form.js";
import type { FormObjects } from "./form/objects.js";
import { findInTree, leafOf, listTree, sameLeaf } from "./form/trees.js";

/** What a hand-over says besides the work itself. */
export interface Label {
  readonly allocation: string;
  readonly thread: string;
  readonly serial: number;
  /** The hand-over that this one builds on, so that only their difference travels, and how many lie behind it. */
  readonly previous?: { readonly commit: Oid; readonly depth: number };
  readonly branchTips: readonly Oid[];
  /** Earlier checkpoints, oldest first, each a parcel of its own. */
  readonly history: readonly Oid[];
}

export type PastCheckpoint = Pick<CheckpointDetails, "reason" | "label" | "turn"> & {
  readonly id: number;
  readonly time: string;
};

/** A form as one commit, whose tree is the files and whose parents keep all else alive. */
export interface Parcel {
  readonly form: Form;
  readonly label?: Label;
  readonly checkpoint?: PastCheckpoint;
}

const FORMAT = 1;
const SUBJECT = "Coppice hand-over";

/** The only parts of a paused operation that travel. None of them can name a command. */
export const PAUSED_FILES = ["MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "SQUASH_MSG"];
export const PAUSED_REFS = ["CHERRY_PICK_HEAD", "REVERT_HEAD"];

const KNOWN_FLAGS = Object.values(IndexFlag).reduce((all, flag) => all | flag, 0);
const LEAF_MODES = [Mode.file, Mode.executable, Mode.link, Mode.submodule];

export function packParcel(objects: FormObjects, { form, label, checkpoint }: Parcel, headTree: Oid): Oid {
  const { head, anchor, staged, marks, files, paused } = form;
  // A checkpoint makes the same commits each time that it is sent.
  const time = checkpoint && new Date(checkpoint.time);
  const onHead = head.commit === undefined ? [] : [head.commit];
  const carry = (tree: Oid, message: string) => objects.addCommit({ tree, parents: onHead, message }, time);
  const blobs = new Set(marks.filter(({ mode }) => mode !== Mode.submodule).map(({ oid }) => oid));
  const marked = [...blobs].sort(byBytes).map((oid) => ({ name: oid, mode: Mode.file, oid }));
  const parents = [
    ...onHead,
    ...(staged === headTree || staged === files ? [] : [carry(staged, "Index\n")]),
    ...(marked.length === 0 ? [] : [carry(objects.add("tree", encodeTree(marked)), "Marked entries\n")]),
    ...(paused?.commits ?? []),
    ...(label?.previous ? [label.previous.commit] : []),
    ...(label?.history ?? []),
  ];
  const body = JSON.stringify({ format: FORMAT, head, anchor, staged, marks, paused, label, checkpoint });
  return objects.addCommit({ tree: files, parents, message: `${SUBJECT}\n\n${body}\n` }, time);
}

const oid = string().check(regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/));
const token = string().check(regex(/^[\w-]{1,64}$/));
const time = iso.datetime();
const flag = literal([true, false]);
const shortText = string().check(maxLength(4096));

const schema = object({
  format: literal(FORMAT),
  head: object({ branch: optional(string().check(regex(/^refs\/heads\/[!-~\x80-\xff]+$/))), commit: optional(oid) }),
  anchor: optional(oid),
  staged: oid,
  marks: array(
    object({ path: string().check(regex(/^[^\u0100-\uffff]+$/)), mode: literal(LEAF_MODES), oid, flags: int() }),
  ),
  paused: optional(
    object({
      operation: optional(oneOf(["merge", "cherry-pick", "revert"])),
      files: record(string().check(regex(anyOf(PAUSED_FILES))), string()),
      refs: record(string().check(regex(anyOf(PAUSED_REFS))), oid),
      commits: array(oid),
    }),
  ),
  label: optional(
    object({
      allocation: token,
      thread: token,
      serial: int(),
      previous: optional(object({ commit: oid, depth: int() })),
      branchTips: array(oid),
      history: array(oid),
    }),
  ),
  checkpoint: optional(
    object({
      id: int(),
      time,
      reason: token,
      label: optional(shortText),
      turn: optional(
        object({
          start: int(),
          startedAt: time,
          outcome: oneOf(["completed", "failed", "interrupted"]),
          exitCode: optional(number()),
          nested: flag,
          overlapped: flag,
          agent: optional(shortText),
          conversation: optional(shortText),
        }),
      ),
    }),
  ),
});

/** Reads a parcel that has come from elsewhere. Undefined for one that names anything that has not come with it. */
export async function openParcel(source: ObjectSource, git: Git, oid: Oid): Promise<Parcel | undefined> {
  const treeOf = async (commit: Oid) => decodeCommit(await source.read(commit)).tree;
  const commit = decodeCommit(await source.read(oid));
  const parcel = unpackParcel(commit);
  if (parcel === undefined || !(await isBranchName(git, parcel.form.head.branch))) return undefined;
  const { staged, files, marks } = parcel.form;
  // In this order `packParcel` gives HEAD, the index and the marked entries, as far as they are needed.
  const carriers = commit.parents.slice(0, 3);
  const isCarried = async (holds: (tree: Oid) => Promise<boolean>) => {
    for (const parent of carriers) if (await holds(await treeOf(parent))) return true;
    return false;
  };
  if (staged !== files && !(await isCarried(async (tree) => tree === staged))) return undefined;
  const blobs = marks.filter(({ mode }) => mode !== Mode.submodule).map((mark) => mark.oid);
  const holdsBlobs = async (tree: Oid) => {
    const listing = await listTree(source, tree, "");
    return blobs.every((blob) => sameLeaf(listing.get(blob), { mode: Mode.file, oid: blob }));
  };
  if (blobs.length > 0 && !(await isCarried(holdsBlobs))) return undefined;
  for (const mark of marks) {
    const leaf = leafOf(await findInTree(source, staged, mark.path));
    if (!sameLeaf(leaf, isStaged(mark) ? mark : undefined)) return undefined;
  }
  return parcel;
}

async function isBranchName(git: Git, branch: string | undefined): Promise<boolean> {
  if (branch === undefined || /^refs\/heads(\/\w[\w-]*)+$/.test(branch)) return true;
  return (await git.run(["check-ref-format", toText(branch)], { accept: [0, 1] })).exitCode === 0;
}

/** Undefined for a commit that is no well-formed parcel. */
export function unpackParcel({ tree, parents, message }: Commit): Parcel | undefined {
  const body = message.startsWith(`${SUBJECT}\n`) ? parseJson(message.slice(SUBJECT.length)) : undefined;
  if (typeof body?.format === "number" && body.format > FORMAT) {
    throw new CoppiceError("refused", `The hand-over has format ${body.format}; this Coppice reads format ${FORMAT}.`, {
      hint: "Upgrade Coppice on this machine.",
    });
  }
  const { data } = schema.safeParse(body);
  if (data === undefined) return undefined;
  const { format: _, label, checkpoint, ...state } = data;
  const { head, anchor, staged, marks, paused } = state;
  const commits = [
    head.commit,
    ...(paused?.commits ?? []),
    ...Object.values(paused?.refs ?? {}),
    ...(label?.history ?? []),
  ];
  const isSound =
    commits.every((commit) => commit === undefined || parents.includes(commit)) &&
    [anchor ?? tree, staged, ...marks.map((mark) => mark.oid)].every(({ length }) => length === tree.length) &&
    marks.every((mark, at) => mayFollow(marks[at - 1], mark));
  return isSound ? { form: { ...state, files: tree }, label, checkpoint: checkpoint as PastCheckpoint } : undefined;
}

/** An index is sorted, and has either one entry for a path or the stages of a conflict. */
function mayFollow(before: IndexEntry | undefined, mark: IndexEntry): boolean {
  if (mark.flags === 0 || (mark.flags & KNOWN_FLAGS) !== mark.flags) return false;
  if (before === undefined) return true;
  return inIndexOrder(before, mark) < 0 && (before.path !== mark.path || (before.flags & IndexFlag.stage) !== 0);
}

function parseJson(text: string): { format?: unknown } | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function anyOf(names: readonly string[]): RegExp {
  return new RegExp(`^(${names.join("|")})$`);
}
