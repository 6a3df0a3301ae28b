import { CoppiceError } from "../core/errors.js";
import type { ObjectSource } from "../files/manifest.js";
import type { Oid } from "../git/objects.js";
import type { Remote } from "../git/remote.js";
import { handoverRef, incomingRef } from "./exchanges.js";
import type { Form } from "./form/form.js";
import { type Label, openParcel } from "./parcel.js";

/** What a remote has under a workspace's name. */
export interface Listed {
  readonly source: "hand-over" | "branch";
  readonly commit: Oid;
  readonly isFetched?: boolean;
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

/** `known` is an earlier hand-over that is still here. Its successor is fetched at once, and only their difference travels. */
export async function listOffer(remote: Remote, name: string, known?: Oid): Promise<Listed | undefined> {
  const fetched = known && (await remote.fetchTip(handoverRef(name), incomingRef(name), known));
  if (fetched) return { source: "hand-over", commit: fetched, isFetched: true };
  const [handover, branch] = await remote.tips(handoverRef(name), `refs/heads/${name}`);
  if (handover !== undefined) return { source: "hand-over", commit: handover };
  return branch === undefined ? undefined : { source: "branch", commit: branch };
}

export async function fetchOffer(remote: Remote, listed: Listed, objects: ObjectSource): Promise<Offer> {
  const { source, commit } = listed;
  if (!listed.isFetched) await remote.fetch(commit);
  if (source === "branch") return { source, commit, head: commit };
  const { form, label } = (await openParcel(objects, remote.git, commit)) ?? {};
  if (form?.anchor && form.head.commit && label)
    return { source, commit, head: form.head.commit, form: { ...form, anchor: form.anchor }, label };
  throw new CoppiceError("refused", `What ${remote.name} holds as this hand-over, ${commit}, is not one.`, {
    hint: "Nothing was changed. `coppice send --replace` overwrites it.",
  });
}
