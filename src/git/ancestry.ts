import { readShallow } from "./object-folder.js";
import type { Oid } from "./objects.js";
import type { Git } from "./run.js";

export type Ancestry =
  | { readonly kind: "yes" }
  | { readonly kind: "no" }
  | { readonly kind: "unknown"; readonly reason: "shallow-history" | "missing-object" };

/** Git's yes holds in any clone. Its no holds only where the descendant's history is complete. */
export async function isAncestor(
  { git, commonDir }: { readonly git: Git; readonly commonDir: string },
  ancestor: Oid,
  descendant: Oid,
): Promise<Ancestry> {
  if (ancestor === descendant) return { kind: "yes" };
  const { exitCode } = await git.run(["merge-base", "--is-ancestor", ancestor, descendant], { accept: "any" });
  if (exitCode === 0) return { kind: "yes" };
  if (exitCode !== 1) return { kind: "unknown", reason: "missing-object" };
  const shallow = readShallow(commonDir);
  const ends = shallow.size === 0 ? [] : await git.lines(["rev-list", "--max-parents=0", descendant, "--"]);
  return ends.some((oid) => shallow.has(oid)) ? { kind: "unknown", reason: "shallow-history" } : { kind: "no" };
}
