import { createHash } from "node:crypto";
import type { Git } from "../git/run.js";
import type { Receipt } from "./public.js";

const PATCH = ["diff-tree", "--patch", "--binary", "--full-index", "--no-renames"];
/** The settings that colour even plumbing's patches. */
const PLAIN = { "core.quotePath": "true", "diff.suppressBlankEmpty": "false", "diff.indentHeuristic": "true" };

export async function makeReceipt(git: Git, facts: Omit<Receipt, "patchSha256">): Promise<Receipt> {
  const { base, head, tree, parents } = facts;
  const patch = createHash("sha256");
  await git.with({ config: PLAIN }).run([...PATCH, base, head], { output: (chunk) => patch.update(chunk) });
  return { base, head, tree, parents, patchSha256: patch.digest("hex") };
}
