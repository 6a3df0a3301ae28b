import { array, int, iso, literal, number, object, enum as oneOf, optional, record, regex, string } from "zod/mini";
import type { CheckpointDetails } from "../checkpoints/records.js";
import { CoppiceError } from "../core/errors.js";
import { byBytes } from "../core/paths.js";
import { IndexFlag } from "../git/index-file.js";
import { type Commit, encodeTree, Mode, type Oid } from "../git/objects.js";
import type { Form } from "./form/form.js";
import type { FormObjects } from "./form/objects.js";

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
      operation: oneOf(["merge", "cherry-pick", "revert"]),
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
      label: optional(string()),
      turn: optional(
        object({
          start: int(),
          startedAt: time,
          outcome: oneOf(["completed", "failed", "interrupted"]),
          exitCode: optional(number()),
          nested: flag,
          overlapped: flag,
        }),
      ),
    }),
  ),
});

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
  const named = [state.head.commit, ...(state.paused?.commits ?? []), ...(label?.history ?? [])];
  const isSound =
    named.every((commit) => commit === undefined || parents.includes(commit)) &&
    state.marks.every(({ flags }) => flags !== 0 && (flags & KNOWN_FLAGS) === flags);
  return isSound ? { form: { ...state, files: tree }, label, checkpoint: checkpoint as PastCheckpoint } : undefined;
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
