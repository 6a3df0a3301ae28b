import type { Capture, GitState, Snapshot } from "../../checkpoints/capture.js";
import { editFolder } from "../../checkpoints/edit-folder.js";
import type { EntryList } from "../../checkpoints/entry-list.js";
import { type Applied, apply, type Request } from "../../checkpoints/restore/apply.js";
import { planSteps } from "../../checkpoints/restore/steps.js";
import { CoppiceError } from "../../core/errors.js";
import { ancestorsOf, type BytePath, toText } from "../../core/paths.js";
import { DEFAULT_FOLDER, gitModeOf } from "../../files/entry.js";
import { Mode, type Oid } from "../../git/objects.js";
import { findConversions } from "./conversions.js";
import type { Leaves, Rules } from "./filters.js";
import { attributeFilesAbove, commitsOf, type Form } from "./form.js";
import { checkAgainstDisk, type Here } from "./here.js";
import { requireSafe, safeChanges } from "./safety.js";
import { joinIndex } from "./stored-index.js";
import { findInTree, type Leaf, leafOf, sameLeaf } from "./trees.js";
import type { Workbench } from "./workbench.js";

export type Move = Pick<Request, "operation" | "dryRun" | "edits" | "superseded" | "conclude">;

/** Makes the workspace equal to a form, in one step that survives a crash and that `undo` reverses. */
export async function become(bench: Workbench, here: Here, target: Form, move: Move): Promise<Applied<"moved">> {
  const { wanted, git } = await planForm(bench, here, target);
  const plan = await planSteps(bench.held, wanted);
  checkAgainstDisk(here, plan.steps);
  const [obstacle] = plan.blocked;
  if (obstacle) {
    const message = `"${toText(obstacle.path)}" is in the way and cannot be saved (${obstacle.reason}), so nothing was changed.`;
    throw new CoppiceError("refused", message, { hint: "Move it elsewhere, then try again." });
  }
  const request = { ...move, ...plan, scope: "all", left: [], mayMoveHead: true } as const;
  return apply(bench.held, here.present, { ...request, target: { git, anchor: target.anchor } }, "moved");
}

/** What a capture would give if the workspace became `form`. Nothing is written to the workspace. */
export async function snapshotOf(bench: Workbench, here: Here, form: Form): Promise<Snapshot> {
  const { wanted, git } = await planForm(bench, here, form);
  return { files: await editFolder(bench.held.objects, here.present.snapshot.files, wanted), git, anchor: form.anchor };
}

/** The files to write and the git state to take on. All that they name is in the store afterwards. */
async function planForm(bench: Workbench, here: Here, target: Form): Promise<{ wanted: EntryList; git: GitState }> {
  const { objects, held } = bench;
  const { local } = here;
  const changes = new Map(
    (await safeChanges(objects, local.files, target.files)).map(({ path, after }) => [path, after]),
  );
  const restaged = await safeChanges(objects, local.staged, target.staged);
  for (const mark of target.marks) requireSafe(mark.path, mark);

  // A path stays outside the sparse checkout unless there is something to see in it.
  const absent = new Set(local.absent);
  const marked = new Set(target.marks.map(({ path }) => path));
  const touched = [...changes.keys(), ...restaged.map(({ path }) => path), ...marked];
  for (const path of touched.filter((path) => local.absent.has(path))) {
    const file = await findInTree(objects, target.files, path);
    const staged = await findInTree(objects, target.staged, path);
    const staysAbsent = leafOf(staged) && sameLeaf(file, staged) && !marked.has(path);
    if (!staysAbsent) absent.delete(path);
    if (staysAbsent || !leafOf(file)) changes.delete(path);
    else changes.set(path, file);
  }
  const wanted = await checkOut(bench, here, target.files, changes);

  const { head, paused } = target;
  const index = await joinIndex(objects, target, { absent, withheld: local.withheld });
  await objects.keep({ commits: commitsOf(target), trees: [index] });
  return {
    wanted,
    git: { head, index, paused: paused && { operation: paused.operation, oid: held.objects.addJson(paused) } },
  };
}

/** What is to be on disk at each changed path, as this machine's filters have it. */
async function checkOut(
  bench: Workbench,
  { present, local }: Here,
  tree: Oid,
  changes: ReadonlyMap<BytePath, Leaf | undefined>,
): Promise<EntryList> {
  const wanted: EntryList = new Map();
  const leaves = new Map<BytePath, Leaf>();
  for (const [path, leaf] of changes) {
    if (leaf === undefined) {
      wanted.set(path, undefined);
      for (const folder of ancestorsOf(path))
        if (!(await findInTree(bench.objects, tree, folder))) wanted.set(folder, undefined);
    } else if (leaf.mode !== Mode.submodule) leaves.set(path, leaf);
    else if (present.nodes.entry(path)?.kind !== "folder") wanted.set(path, DEFAULT_FOLDER);
  }
  const rules = await findRules(bench, local.files, tree, [...leaves.keys()]);
  return new Map([...wanted, ...(await toContent(bench, present, leaves, rules))]);
}

/** Git is spared where no rule can touch a file, and the one that it replaces gives the permissions. */
async function toContent(bench: Workbench, present: Capture, leaves: Leaves, rules: Rules): Promise<EntryList> {
  const wanted: EntryList = new Map();
  const { mayRewrite, mayAddCarriageReturns } = await findConversions(bench, [...leaves.keys()], rules.files);
  // Git knows only the executable bit, so the other permissions stay as they are here.
  const modeToKeep = (path: BytePath, gitMode: number) => {
    const before = present.nodes.entry(path);
    return before?.kind === "file" && gitModeOf(before) === gitMode ? before.mode : undefined;
  };
  const forGit = new Map<BytePath, Leaf>();
  for (const [path, leaf] of leaves) {
    const mode = mayRewrite || mayAddCarriageReturns ? undefined : modeToKeep(path, leaf.mode);
    if (mode !== undefined && bench.objects.keepAtOnce(leaf.oid))
      wanted.set(path, { kind: "file", oid: leaf.oid, mode });
    else forGit.set(path, leaf);
    await (bench.held.objects.relieve() ?? bench.held.pace.step("reading"));
  }
  for (const [path, entry] of await bench.filters.smudge(forGit, rules))
    wanted.set(path, { ...entry, mode: modeToKeep(path, gitModeOf(entry)) ?? entry.mode });
  return wanted;
}

async function findRules({ objects }: Workbench, from: Oid, to: Oid, paths: readonly BytePath[]): Promise<Rules> {
  const files = new Map<BytePath, Leaf>();
  let areOnDisk = true;
  for (const path of attributeFilesAbove(paths)) {
    const leaf = leafOf(await findInTree(objects, to, path));
    if (leaf) files.set(path, leaf);
    areOnDisk &&= sameLeaf(leaf, await findInTree(objects, from, path));
  }
  return { files, areOnDisk };
}
