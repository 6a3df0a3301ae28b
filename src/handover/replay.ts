import { CoppiceError } from "../core/errors.js";
import { surelyContains } from "../git/ancestry.js";
import type { Oid } from "../git/objects.js";
import type { Git } from "../git/run.js";
import { ADOPT_HINT, short } from "./anchor.js";
import { authorshipOf, type Committer, committerOf } from "./committer.js";
import { type Conflict, carryChange } from "./form/carry.js";
import type { Workbench } from "./form/workbench.js";

export interface Replayed {
  readonly kind: "replayed";
  readonly head: Oid;
  readonly replayed: number;
  readonly dropped: number;
}

export interface Range {
  readonly anchor: Oid;
  readonly head: Oid;
  readonly onto: Oid;
}

interface OwnCommit {
  readonly commit: Oid;
  readonly parents: readonly Oid[];
  /** The new base has a commit with the same patch. */
  readonly isUpstream: boolean;
}

/** Makes the commits after the anchor again on `onto`, as `git rebase` would, with no work tree and no hook. */
export async function replay(bench: Workbench, range: Range): Promise<Replayed | (Conflict & { commit: Oid })> {
  const { git, objects, held, remote } = bench;
  const { anchor, head, onto } = range;
  const own = await listOwnCommits(git, range);
  const hasBase = head === onto || own.some(({ parents }) => parents.includes(onto));
  if (hasBase && (await surelyContains(remote, onto, anchor)))
    return { kind: "replayed", head, replayed: 0, dropped: 0 };
  for (const merge of own.filter(({ parents }) => parents.length > 1)) await requirePlainMerge(git, merge);

  const picks = own.filter(({ parents }) => parents.length <= 1);
  let [tip, replayed] = [onto, 0];
  let committer: Committer | undefined;
  for (const { commit, parents } of picks.filter(({ isUpstream }) => !isUpstream)) {
    const before = await objects.treeOf(parents[0]);
    const [after, current] = [await objects.treeOf(commit), await objects.treeOf(tip)];
    const merged = await carryChange(bench, before, after, current);
    if (merged.kind === "conflict") return { ...merged, commit };
    if (merged.result === current && before !== after) continue;
    committer ??= await committerOf(bench);
    tip = parents[0] === tip ? commit : await committer(merged.result, [tip], authorshipOf(await objects.read(commit)));
    replayed++;
    await held.pace.step("writing");
  }
  return { kind: "replayed", head: tip, replayed, dropped: picks.length - replayed };
}

/** Those that neither the anchor nor the new base has, oldest first. */
async function listOwnCommits(git: Git, { anchor, head, onto }: Range): Promise<OwnCommit[]> {
  const listing = ["rev-list", "--reverse", "--topo-order", "--parents", "--cherry-mark", "--right-only"];
  return (await git.lines([...listing, `${onto}...${head}`, `^${anchor}`, "--"])).map((line) => {
    const [commit = "", ...parents] = line.slice(1).split(" ");
    return { commit, parents, isUpstream: line.startsWith("=") };
  });
}

/** A replay leaves merges out, and would silently lose what was written in one. */
async function requirePlainMerge(git: Git, { commit, parents }: OwnCommit): Promise<void> {
  // Git cannot merge more than two parents again; the combined diff shows what none of them has.
  const diff = parents.length > 2 ? "--cc" : "--remerge-diff";
  const { stdout } = await git.run(["show", diff, "--no-show-signature", "--format=", "--name-only", commit, "--"]);
  if (stdout.length === 0) return;
  throw new CoppiceError(
    "refused",
    `Merge commit ${short(commit)} holds changes of its own, which a rebase would lose.`,
    {
      hint: `Merge the new base with git, or rebase by hand; then ${ADOPT_HINT}.`,
    },
  );
}
