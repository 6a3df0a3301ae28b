import { CoppiceError } from "../core/errors.js";
import { toText } from "../core/paths.js";
import { decodeCommit, type Oid } from "../git/objects.js";
import type { Remote } from "../git/remote.js";
import { handoverRef } from "./exchanges.js";
import type { Form } from "./form/form.js";
import type { FormObjects } from "./form/objects.js";
import { type Label, unpackParcel } from "./parcel.js";

/** What a remote has under a workspace's name. */
export interface Listed {
  readonly source: "hand-over" | "branch";
  readonly commit: Oid;
}

export interface Handover {
  readonly source: "hand-over";
  readonly commit: Oid;
  readonly head: Oid;
  readonly form: Form & { readonly anchor: Oid };
  readonly label: Label;
}

export interface Branch {
  readonly source: "branch";
  readonly commit: Oid;
  readonly head: Oid;
}

/** The same, once it has been fetched and checked. */
export type Offer = Handover | Branch;

export async function listOffer(remote: Remote, name: string): Promise<Listed | undefined> {
  const [handover, branch] = await remote.tips(handoverRef(name), `refs/heads/${name}`);
  if (handover !== undefined) return { source: "hand-over", commit: handover };
  return branch === undefined ? undefined : { source: "branch", commit: branch };
}

/** `known` is an earlier hand-over, from which only the difference need travel if it is still here. */
export async function fetchOffer(
  remote: Remote,
  { source, commit }: Listed,
  objects?: FormObjects,
  known?: Oid,
): Promise<Offer> {
  await remote.fetch(commit, known && objects?.isInRepository(known) ? known : undefined);
  if (source === "branch") return { source, commit, head: commit };
  const content = await (objects?.read(commit) ??
    remote.git.run(["cat-file", "commit", commit]).then(({ stdout }) => stdout));
  const { form, label } = unpackParcel(decodeCommit(content)) ?? {};
  if (form?.anchor && form.head.commit && label && (await isBranchName(remote, form.head.branch)))
    return { source, commit, head: form.head.commit, form: { ...form, anchor: form.anchor }, label };
  throw new CoppiceError("refused", `What ${remote.name} holds as this hand-over, ${commit}, is not one.`, {
    hint: "Nothing was changed. `coppice send --replace` overwrites it.",
  });
}

async function isBranchName({ git }: Remote, branch: string | undefined): Promise<boolean> {
  if (branch === undefined || /^refs\/heads(\/\w[\w-]*)+$/.test(branch)) return true;
  return (await git.run(["check-ref-format", toText(branch)], { accept: [0, 1] })).exitCode === 0;
}
