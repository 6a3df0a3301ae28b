import { capture, type Snapshot } from "../checkpoints/capture.js";
import { CoppiceError } from "../core/errors.js";
import type { OperationOptions } from "../core/pace.js";
import { toBytePath, toText } from "../core/paths.js";
import { type Commit, Mode, type Oid } from "../git/objects.js";
import { readSettledHead, requireOnAnchor } from "../handover/anchor.js";
import { checkCommit, commitEdits, findEdits, saveBeforeCommit, uncommitted } from "../handover/commit-edits.js";
import { committerOf } from "../handover/committer.js";
import { snapshotOf } from "../handover/form/become.js";
import { type Conflict, type Merged, mergeApart, mergeCommits } from "../handover/form/carry.js";
import { cleanForm } from "../handover/form/form.js";
import { readPresent } from "../handover/form/read.js";
import { diffTrees, editTree } from "../handover/form/trees.js";
import { atWorkbench, together, type Workbench } from "../handover/form/workbench.js";
import { copyCommit } from "../handover/revisions.js";
import { commitOfEdits } from "../handover/stranding.js";
import type { ProjectContext } from "../workspaces/context.js";
import type { LandOptions } from "./public.js";
import type { Target } from "./target.js";

/** A workspace's commits on top of the target. */
export interface Built extends Commit {
  readonly kind: "built";
  readonly commit: Oid;
  /** That commit checked out, beside the workspace's private files and submodules. */
  readonly snapshot: Snapshot;
}

/** The commit that holds all of a workspace's work. It refuses a workspace that is not fit to land. */
export async function settleWork(
  context: ProjectContext,
  name: string,
  { message, dryRun, signal, onProgress }: LandOptions,
): Promise<Oid> {
  const options = { signal, onProgress };
  const { head, edits } = await atWorkbench(context, name, options, async (bench) => {
    const head = await provenHead(bench);
    const edits = await findEdits(bench);
    if (edits.paths.length === 0) return { head };
    if (message === undefined) throw uncommitted(name, edits);
    if (dryRun) return { head: (await commitOfEdits(bench, await readPresent(bench, edits.present))) ?? head };
    await saveBeforeCommit(bench, edits);
    return { head, edits };
  });
  if (edits === undefined) return head;
  await commitEdits(edits, message as string);
  return atWorkbench(context, name, options, async (bench) => {
    const commit = await provenHead(bench);
    await checkCommit(bench, edits, commit);
    return commit;
  });
}

/** Merges `head` into `tip`, unless it contains that already. No file and no ref changes. */
export function build(
  context: ProjectContext,
  name: string,
  { target, tip, head }: { target: Target; tip: Oid; head: Oid },
  { signal, onProgress }: OperationOptions,
): Promise<Built | Conflict | { readonly kind: "already-landed" }> {
  return atWorkbench(context, name, { signal, onProgress }, async (bench) => {
    const { held, checkout, git, objects, settings } = bench;
    settings.expect();
    await copyCommit(held, tip, target.project, checkout);
    const bases = await git.lines(["merge-base", "--all", tip, head], { accept: [0, 1] });
    if (bases.includes(head)) return { kind: "already-landed" } as const;
    if (bases.length === 0) {
      throw new CoppiceError("refused", `"${name}" shares no known history with ${target.name}.`, {
        hint: "Rebase it onto the target. In a shallow clone, run `git fetch --unshallow` first.",
      });
    }
    let commit = head;
    if (!bases.includes(tip)) {
      const [merged, committer] = await together(merge(bench, bases, tip, head), committerOf(bench));
      if (merged.kind === "conflict") return merged;
      commit = await committer(merged.result, [tip, head], {
        message: toBytePath(`Merge ${name} into ${target.name}\n`),
      });
      await objects.publish({ commits: [commit] });
    }
    await copyCommit(held, commit, checkout, target.project);
    return {
      kind: "built",
      ...(await objects.commit(commit)),
      commit,
      snapshot: await checkOut(bench, commit),
    } as const;
  });
}

async function merge({ objects, git }: Workbench, bases: readonly Oid[], tip: Oid, head: Oid): Promise<Merged<Oid>> {
  const [from, to, onto] = [await objects.treeOf(bases[0]), await objects.treeOf(head), await objects.treeOf(tip)];
  const result = bases.length === 1 ? await mergeApart(objects, from, to, onto) : undefined;
  return result === undefined ? mergeCommits(git, tip, head) : { kind: "merged", result };
}

/** Puts into the store what the workspace would hold if it checked out all of `commit`, however sparse it is. */
async function checkOut(bench: Workbench, commit: Oid): Promise<Snapshot> {
  const { objects, held } = bench;
  const form = await cleanForm(objects, { commit }, undefined);
  const present = await capture(held, { full: false });
  const local = await readPresent(bench, present);
  for (const { path, after } of await diffTrees(objects, local.files, form.files))
    if (after?.mode === Mode.submodule && present.nodes.folder(path)?.repository) throw staleSubmodule(path);
  const files = await editTree(objects, local.files, new Map([...local.absent].map((path) => [path, undefined])));
  const snapshot = await snapshotOf(
    bench,
    { present, local: { ...local, files, absent: new Set(), withheld: [] } },
    form,
  );
  // The check's folder is another workspace, which sees only what is packed.
  await held.objects.pack();
  return snapshot;
}

async function provenHead(bench: Workbench): Promise<Oid> {
  const head = await readSettledHead(bench, "any");
  const { anchor } = bench.held.ledger.state;
  if (anchor !== undefined) return requireOnAnchor(bench, anchor, head);
  if (head.commit !== undefined) return head.commit;
  throw new CoppiceError("refused", `Workspace "${bench.held.name}" has no commit.`, {
    hint: "Commit its work first.",
  });
}

/** The check would see other files than the tree names. */
function staleSubmodule(path: string): CoppiceError {
  return new CoppiceError("refused", `Submodule "${toText(path)}" is not at the commit that would land.`, {
    hint: "Rebase the workspace onto the target, and run `git submodule update` in it.",
  });
}
