import { type Capture, capture } from "../checkpoints/capture.js";
import { draftCheckpoint } from "../checkpoints/records.js";
import { CoppiceError } from "../core/errors.js";
import { type BytePath, toText } from "../core/paths.js";
import { IndexFlag } from "../git/index-file.js";
import type { Oid } from "../git/objects.js";
import { isGitFailure } from "../git/remote.js";
import { Git } from "../git/run.js";
import { joinPaths } from "./form/filters.js";
import { isStaged } from "./form/form.js";
import { type LocalForm, readPresent } from "./form/read.js";
import { diffTrees } from "./form/trees.js";
import type { Workbench } from "./form/workbench.js";
import { checkNested } from "./nested.js";
import { findUnread, type Unread } from "./outgoing.js";
import { requireFiltered } from "./plain-text.js";

const INTEND_TO_ADD = ["--literal-pathspecs", "add", "-N", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];

/** What is left to commit, found under the lock. The commit is made without it, since a hook may call Coppice. */
export interface Edits {
  readonly present: Capture;
  readonly local: LocalForm;
  readonly paths: readonly BytePath[];
  /** Those that stay uncommitted. */
  readonly unread: readonly Unread[];
  /** Runs the user's hooks, and fails where a filter does. */
  readonly git: Git;
}

export async function findEdits(bench: Workbench): Promise<Edits> {
  const { held, objects, filters, checkout, signal } = bench;
  const present = await capture(held, { full: true });
  const local = await readPresent(bench, present, { namesOnly: true });
  const unmerged = local.marks.find(({ flags }) => flags & IndexFlag.stage);
  if (unmerged) {
    throw new CoppiceError("refused", `"${toText(unmerged.path)}" has an unresolved conflict.`, {
      hint: "Resolve it and `git add` it first.",
    });
  }
  // After a receive or a rebase, a commit of everything would silently take such a submodule back.
  const [moved] = await checkNested(bench, present, local, "submodules");
  if (moved !== undefined) {
    throw new CoppiceError("refused", `Submodule "${toText(moved)}" is not at the commit that the index names.`, {
      hint: "Run `git submodule update`, or `git add` it if the move is meant.",
    });
  }
  await requireFiltered(bench, present, local);
  // Whoever marks a file as unchanged wants its edits kept out of commits.
  const hidden = new Set(local.marks.filter(isStaged).map(({ path }) => path));
  const headTree = await objects.treeOf(local.head.commit);
  const staged = (await diffTrees(objects, headTree, local.staged)).filter(({ path }) => hidden.has(path));
  const onDisk = (await diffTrees(objects, headTree, local.files)).filter(({ path }) => !hidden.has(path));
  const unread = await findUnread(bench, present);
  const edits = [...staged, ...onDisk, ...unread.filter(({ isEdited }) => isEdited)];
  const paths = [...new Set(edits.map(({ path }) => path))];
  const config = paths.length > 0 ? await filters.strictConfig("clean") : {};
  const git = new Git({ cwd: checkout.workTree, signal, config }).online().withHooks();
  return { present, local, paths, unread: unread.filter(({ isEdited }) => !isEdited), git };
}

/** Hooks may rewrite files, and the commit replaces what is staged. */
export async function saveBeforeCommit({ held }: Workbench, { present }: Edits): Promise<void> {
  const draft = draftCheckpoint(held, present, { reason: "submit" });
  if (draft.isNew) await held.ledger.commit(draft.state, draft.refs);
}

/** Commits as `git add -A && git commit` would, without private files. A failure leaves the rest of the index as it was. */
export async function commitEdits({ git, local }: Edits, message: string): Promise<void> {
  const unstage = (paths: readonly BytePath[]) =>
    paths.length > 0 &&
    git
      .with({ signal: undefined })
      .run(["update-index", "--force-remove", "-z", "--stdin"], { input: joinPaths(paths) });
  await unstage(local.withheld.map(({ path }) => path));
  try {
    if (local.untracked.length > 0) await git.run(INTEND_TO_ADD, { input: joinPaths(local.untracked) });
    await git.run(["commit", "--all", "--quiet", "--file=-"], { input: message });
  } catch (cause) {
    if (!isGitFailure(cause)) throw cause;
    await unstage(local.untracked);
    throw new CoppiceError("refused", `The edits could not be committed: ${cause.message}`, {
      hint: "Fix what git or the hook reports, then try again.",
      cause,
    });
  }
}

/** Takes the new commit back if it holds a private file, as after a hook that runs `git add .`. */
export async function checkCommit({ objects, git }: Workbench, { local }: Edits, commit: Oid): Promise<void> {
  const before = local.head.commit as Oid;
  const changes = await diffTrees(objects, await objects.treeOf(before), await objects.treeOf(commit));
  const leak = changes.find(({ path, after }) => after && local.left.get(path) === "private");
  if (leak === undefined) return;
  await git.run(["update-ref", "-m", "coppice: take back a private file", "HEAD", before, commit]);
  const message = `A hook put the private file "${toText(leak.path)}" into the commit, so that was taken back.`;
  throw new CoppiceError("refused", message, { hint: "Add the file to .gitignore, then try again." });
}

export function checkMessage(message: string | undefined): void {
  if (message === undefined || (typeof message === "string" && message.trim() !== "")) return;
  throw new CoppiceError("usage", "The commit message is empty.", {
    hint: 'Say what the edits do: -m "Fix the login".',
  });
}

export function uncommitted(workspace: string, { paths }: Edits): CoppiceError {
  const some = paths.slice(0, 3).map(toText).join(", ") + (paths.length > 3 ? ", …" : "");
  return new CoppiceError("refused", `Workspace "${workspace}" has uncommitted edits: ${some}`, {
    hint: "Pass -m MESSAGE to commit them.",
  });
}
