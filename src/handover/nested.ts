import type { Capture } from "../checkpoints/capture.js";
import { CoppiceError } from "../core/errors.js";
import { type BytePath, toText } from "../core/paths.js";
import { foldersOf } from "../files/nodes.js";
import { readHead } from "../git/head.js";
import { gitAt } from "../git/location.js";
import { Mode } from "../git/objects.js";
import type { Form } from "./form/form.js";
import { findInTree } from "./form/trees.js";
import type { Workbench } from "./form/workbench.js";

/**
 * Refuses work that exists only in a submodule here, or with "all" in any nested repository.
 * Gives the submodules whose checkout is at another commit than the index names.
 */
export async function checkNested(
  { objects, signal }: Workbench,
  { nodes }: Capture,
  form: Form,
  which: "all" | "submodules",
): Promise<BytePath[]> {
  const moved = [];
  for (const [path, { repository }] of foldersOf(nodes.top, (folder) => folder.summary.volatile)) {
    if (path === "" || repository === undefined) continue;
    const staged = await findInTree(objects, form.staged, path);
    const isSubmodule = staged?.mode === Mode.submodule;
    if (!isSubmodule && which === "submodules") continue;
    const { location } = repository.facts;
    const git = gitAt(location).with({ signal });
    const { commit } = await readHead(location, git);
    const atAnchor = await findInTree(objects, await objects.treeOf(form.anchor), path);
    const [edits, unpushed] = await Promise.all([
      git.fields(["status", "--porcelain", "-z", "--untracked-files=normal", "--ignore-submodules=dirty"]),
      commit === undefined || commit === atAnchor?.oid
        ? []
        : git.lines(["rev-list", "-1", commit, "--not", "--remotes"]),
    ]);
    if (edits.length + unpushed.length > 0) {
      const what = isSubmodule ? "Submodule" : "Nested repository";
      const work = edits.length > 0 ? "uncommitted edits" : "commits that no remote has";
      throw new CoppiceError("refused", `${what} "${toText(path)}" has ${work}, which would stay behind.`, {
        hint: "Commit and push that work in its own repository first.",
      });
    }
    if (isSubmodule && staged.oid !== commit) moved.push(path);
  }
  return moved;
}
