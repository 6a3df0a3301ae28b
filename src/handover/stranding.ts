import { countCommits, nameStranded } from "../checkpoints/restore/head-plan.js";
import { withNotice } from "../checkpoints/state.js";
import type { Oid } from "../git/objects.js";
import type { Form } from "./form/form.js";
import type { Workbench } from "./form/workbench.js";

/** The uncommitted edits as a commit on top of HEAD, if there are any. No hook runs. */
export async function commitOfEdits({ objects, held }: Workbench, { head, files }: Form): Promise<Oid | undefined> {
  if (files === (await objects.treeOf(head.commit))) return undefined;
  const parents = head.commit === undefined ? [] : [head.commit];
  const commit = objects.addCommit({ tree: files, parents, message: `Uncommitted edits of ${held.name}\n` });
  await objects.publish({ commits: [commit] });
  return commit;
}

/** Keeps a remote's tip, which has been fetched, before it is overwritten. */
export async function strandRemoteTip(
  bench: Workbench,
  ref: string,
  tip: Oid,
  dryRun: boolean | undefined,
): Promise<string> {
  const { git, held, remote } = bench;
  const count = await countCommits(git, tip, ["--branches"]);
  const [stranded] = await nameStranded(git, held.name, new Map([[tip, count]]));
  const strandedRef = stranded?.ref as string;
  if (dryRun) return strandedRef;
  // The remote is about to lose these objects, and git does not sync those that it has fetched.
  if (count > 0) await bench.objects.keep({ commits: [tip], trees: [] });
  await git.with({ config: { "core.fsync": "reference" } }).run(["update-ref", strandedRef, tip]);
  const message = `What ${ref} held on ${remote.name} before it was replaced is on ${strandedRef}.`;
  await held.ledger.commit(withNotice(held.ledger.state, { kind: "stranded", message }));
  return strandedRef;
}
