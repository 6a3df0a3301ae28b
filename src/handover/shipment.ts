import { capture, type Snapshot } from "../checkpoints/capture.js";
import type { LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { CoppiceError } from "../core/errors.js";
import { readHead } from "../git/head.js";
import type { Oid } from "../git/objects.js";
import { become } from "./form/become.js";
import { withHere } from "./form/here.js";
import { readPresent } from "./form/read.js";
import { type BenchOptions, withWorkbench } from "./form/workbench.js";
import { checkNested } from "./nested.js";
import { findUnread, listLeft, prepareForPush, wrap } from "./outgoing.js";
import { openParcel } from "./parcel.js";
import { PastReader } from "./past.js";
import { requireFiltered } from "./plain-text.js";
import type { LeftBehind } from "./public.js";

/** Pushes a checkpoint of the locked workspace to a new `ref`, in the form and with the refusals of `send`. */
export function shipCheckpoint(
  held: LockedWorkspace,
  snapshot: Snapshot,
  ref: string,
  options: BenchOptions,
): Promise<{ commit: Oid; left: LeftBehind[] }> {
  return withWorkbench(held, options, async (bench) => {
    const present = await capture(held, { full: false });
    const local = await readPresent(bench, present);
    await requireFiltered(bench, present, local);
    const form = await new PastReader(bench, { present, local }).read(snapshot);
    if (form === undefined) {
      throw new CoppiceError("refused", "That checkpoint holds a file that is private, ignored or filtered today.", {
        hint: "Use a later checkpoint.",
      });
    }
    const submodules = await checkNested(bench, present, form, "all");
    const left = listLeft(present, form, { unread: await findUnread(bench, present), submodules });
    const commit = await wrap(bench, { form: { ...form, paused: undefined } });
    await prepareForPush(bench, commit);
    if ((await bench.remote.swap(ref, { from: undefined, to: commit, negotiates: true })) === "swapped")
      return { commit, left };
    throw new CoppiceError("conflict", `${ref} exists on ${bench.remote.name} already.`, { hint: "Use another name." });
  });
}

/** Fetches what `shipCheckpoint` has pushed, and makes the locked workspace equal to it, on a detached HEAD. */
export function takeShipment(held: LockedWorkspace, commit: Oid, options: BenchOptions): Promise<void> {
  return withWorkbench(held, options, async (bench) => {
    const { remote, objects, checkout, git } = bench;
    await remote.fetch(commit);
    const form = (await openParcel(objects, git, commit))?.form;
    if (form?.head.commit === undefined) {
      throw new CoppiceError("damaged", `Commit ${commit} on ${remote.name} is no checkpoint.`, {
        hint: "Send it again.",
      });
    }
    const head = await readHead(checkout, checkout.git);
    const target = { ...form, head: { commit: form.head.commit }, anchor: undefined };
    const move = { operation: "receive", superseded: head.commit } as const;
    const { blocked } = await withHere(bench, { head }, (here) => become(bench, here, target, move));
    if (blocked[0])
      throw new CoppiceError("busy", `"${blocked[0].path}" could not be written.`, { hint: "Try again." });
  });
}
