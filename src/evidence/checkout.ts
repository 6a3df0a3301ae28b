import { array, nullable, object, string } from "zod/mini";
import { capture } from "../checkpoints/capture.js";
import { compare } from "../checkpoints/compare.js";
import type { Session } from "../checkpoints/session.js";
import type { OperationOptions } from "../core/pace.js";
import { toText } from "../core/paths.js";
import { isContent } from "../files/entry.js";
import { decodeCommit, type ObjectFormat, type Oid } from "../git/objects.js";
import { describeSource, type Source } from "./receipt.js";

/** What evidence is held against. */
export interface CheckoutFacts {
  readonly format: ObjectFormat;
  /** The blob of each file in HEAD. */
  readonly tracked: ReadonlyMap<string, Oid>;
  /** How the receipt differs from the checkout. */
  readonly mismatch?: string;
}

const receiptSchema = object({
  commit: nullable(string()),
  parents: array(string()),
  tree: string(),
  patchHash: string(),
  added: array(string()),
});

export function parseReceipt(bytes: Uint8Array): Source | undefined {
  try {
    return receiptSchema.parse(JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    return undefined;
  }
}

export function readCheckout(
  session: Session,
  receipt: Source | undefined,
  options: OperationOptions,
): Promise<CheckoutFacts> {
  return session.locked(options, async (held) => {
    const { objects } = held;
    const { snapshot } = await capture(held, { full: true });
    const commit = snapshot.git?.head.commit;
    const head = commit === undefined ? undefined : decodeCommit(await objects.read(commit));
    const tracked = new Map<string, Oid>();
    for (const { path, after } of await compare(objects, undefined, head))
      if (isContent(after)) tracked.set(toText(path), after.oid);
    if (receipt === undefined) return { format: objects.format, tracked };
    // Untracked files that came later, such as the downloaded ZIP itself, are no part of what was run.
    const added = new Set(receipt.added);
    const source = await describeSource(held, snapshot, (path) => added.has(path));
    return { format: objects.format, tracked, mismatch: mismatchOf(receipt, source) };
  });
}

function mismatchOf(receipt: Source, checkout: Source): string | undefined {
  const short = ({ commit }: Source) => commit?.slice(0, 10) ?? "no commit";
  if (receipt.commit !== checkout.commit)
    return `It is for ${short(receipt)}, and the checkout is at ${short(checkout)}.`;
  if (receipt.patchHash !== checkout.patchHash) return "Its uncommitted changes are not those of the checkout.";
  if (receipt.parents.join() !== checkout.parents.join()) return "Its parents are not those of the commit.";
  return receipt.tree === checkout.tree ? undefined : "Its tree is not that of the checkout's files.";
}
