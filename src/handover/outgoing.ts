import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Capture } from "../checkpoints/capture.js";
import { CoppiceError } from "../core/errors.js";
import { type BytePath, byPath, isText, named, toText } from "../core/paths.js";
import type { SkipReason } from "../files/entry.js";
import type { Oid } from "../git/objects.js";
import type { Paused } from "../git/paused.js";
import { isGitFailure } from "../git/remote.js";
import { pausedOperation } from "./anchor.js";
import type { LocalForm } from "./form/read.js";
import type { Workbench } from "./form/workbench.js";
import { PAUSED_FILES, PAUSED_REFS, type Parcel, packParcel } from "./parcel.js";
import type { LeftBehind, LeftBehindReason } from "./public.js";

/** Makes the parcel's commit, in memory. */
export async function wrap({ objects, held }: Workbench, parcel: Parcel): Promise<Oid> {
  const { form } = parcel;
  if (!canTravel(form.paused)) throw pausedOperation(held.name, `${form.paused?.operation}`);
  const paused = form.paused && portable(form.paused);
  return packParcel(objects, { ...parcel, form: { ...form, paused } }, await objects.treeOf(form.head.commit));
}

/** A to-do list can hold commands, and a stash private files, so an operation that has either stays here. */
export function canTravel(paused: Paused | undefined): boolean {
  if (paused === undefined) return true;
  return Object.keys(paused.files).every((name) => PAUSED_FILES.includes(name)) && !paused.refs.MERGE_AUTOSTASH;
}

function portable({ operation, files, refs: all }: Paused): Paused {
  const refs = Object.fromEntries(Object.entries(all).filter(([name]) => PAUSED_REFS.includes(name)));
  return { operation, files, refs, commits: [...(files.MERGE_HEAD?.match(/\w+/g) ?? []), ...Object.values(refs)] };
}

/** Writes a parcel into the repository, and uploads the LFS files that it names, as git's pre-push hook would. */
export async function prepareForPush(
  { objects, settings, git, checkout, remote }: Workbench,
  commit: Oid,
): Promise<void> {
  await objects.publish({ commits: [commit] });
  if (!existsSync(join(checkout.commonDir, "lfs", "objects")) || !(await settings.drivers("clean")).includes("lfs"))
    return;
  await git.run(["lfs", "push", remote.name, commit]).catch((cause) => {
    if (!isGitFailure(cause)) throw cause;
    throw new CoppiceError("unreachable", `The LFS files could not be uploaded: ${cause.message}`, {
      hint: "Nothing was sent. Fix what git reports, then try again.",
      cause,
    });
  });
}

/** A file that may hold work, and that no checkpoint can hold. */
export interface Unread {
  readonly path: BytePath;
  readonly reason: SkipReason;
  /** Git tracks it, and finds it changed. */
  readonly isEdited?: boolean;
}

/** A file that is too large holds no work while it is as staged, which only git can tell. A socket never does. */
export async function findUnread({ git }: Workbench, { nodes }: Capture): Promise<Unread[]> {
  const unread: Unread[] = [];
  for (const { path, reason } of nodes.skipped()) {
    const status = ["--literal-pathspecs", "status", "--porcelain", "-z", "--untracked-files=all", "--", toText(path)];
    const [state = "  "] = reason === "too-large" && isText(path) ? await git.fields(status) : ["??"];
    if (reason !== "special" && state[1] !== " ") unread.push({ path, reason, isEdited: state[1] !== "?" });
  }
  return unread;
}

/** What the form leaves out of the present state. `submodules` are those whose checkout has moved. */
export function listLeft(
  { nodes }: Capture,
  local: LocalForm,
  { unread, submodules = [] }: { unread: readonly Unread[]; submodules?: readonly BytePath[] },
): LeftBehind[] {
  const special = nodes.skipped().filter(({ reason }) => reason === "special");
  const left = new Map<BytePath, LeftBehindReason>([
    ...nodes.ignored().map(({ path }) => [path, "ignored"] as const),
    ...[...special, ...unread].map(({ path, reason }) => [path, reason] as const),
    ...submodules.map((path) => [path, "repository"] as const),
    ...local.left,
  ]);
  return [...left].map(([path, reason]) => ({ ...named(path), reason })).sort(byPath);
}
