import { ancestorsOf, type BytePath, byBytes, byPath, parentOf } from "../../core/paths.js";
import {
  type Content,
  DEFAULT_FOLDER,
  type Entry,
  type Folder,
  OWNER_ACCESS,
  type SkipReason,
  sameEntry,
} from "../../files/entry.js";
import type { Change } from "../compare.js";
import type { EntryList } from "../entry-list.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import { descendantsOf, inspect, isOffLimits } from "./disk.js";

/** `before` has been read from the disk and stored. */
export type Step = Change<Content | Folder>;

/** Why a path could not be put back: what is there cannot be saved, or has changed meanwhile. */
export interface Blocked {
  readonly path: BytePath;
  readonly reason: SkipReason | "repository" | "unwritable";
}

export interface FilePlan {
  /** What was asked for, even where the disk has it already. */
  readonly wanted: EntryList;
  /** Parents first. */
  readonly steps: readonly Step[];
  readonly blocked: readonly Blocked[];
}

/** Reads what is at each wanted path, and whatever is in its way. It changes nothing. */
export async function planSteps(held: LockedWorkspace, wanted: EntryList): Promise<FilePlan> {
  const needed = new Set([...wanted].flatMap(([path, entry]) => (entry ? ancestorsOf(path) : [])));
  const steps = new Map<BytePath, Step>();
  const blocked = new Map<BytePath, Blocked["reason"]>();
  const isBelowBlocked = (path: BytePath) => ancestorsOf(path).some((folder) => blocked.has(folder));

  for (const path of [...new Set([...wanted.keys(), ...needed])].sort(byBytes)) {
    if (steps.has(path) || isBelowBlocked(path)) continue;
    const before = await inspect(held, path);
    const after = wanted.get(path) ?? (needed.has(path) ? asFolder(before) : undefined);
    await held.pace.step("reading");
    if (before?.kind === "skipped") blocked.set(path, before.reason);
    else if (before?.kind === "folder" && isOffLimits(held, path)) blocked.set(path, "repository");
    else if (!sameEntry(before, after)) {
      const inTheWay =
        before?.kind === "folder" && after && after.kind !== "folder" ? await clearFolder(held, path) : [];
      if (typeof inTheWay === "string") blocked.set(path, inTheWay);
      else for (const step of [{ path, before, after }, ...inTheWay]) steps.set(step.path, step);
    }
  }
  await addClosedParents(held, steps);
  return {
    wanted,
    steps: [...steps.values()].sort(byPath),
    blocked: [...blocked].map(([path, reason]) => ({ path, reason })),
  };
}

function asFolder(entry: Entry | undefined): Folder {
  return entry?.kind === "folder" ? entry : DEFAULT_FOLDER;
}

/** The steps that empty a folder, or why it must stay. */
async function clearFolder(held: LockedWorkspace, folder: BytePath): Promise<Step[] | Blocked["reason"]> {
  const steps = [];
  for (const { path, kind } of descendantsOf(held.root, folder)) {
    if (kind === "repository" || kind === "unreadable") return kind;
    const before = await inspect(held, path);
    if (before?.kind === "skipped") return before.reason;
    if (before) steps.push({ path, before, after: undefined });
    await held.pace.step("reading");
  }
  return steps;
}

/** A read-only folder is opened while its files are written. As a step, it is closed again even after a crash. */
async function addClosedParents(held: LockedWorkspace, steps: Map<BytePath, Step>): Promise<void> {
  for (const path of new Set([...steps.keys()].map(parentOf))) {
    const folder = path === "" || steps.has(path) ? undefined : await inspect(held, path);
    if (folder?.kind === "folder" && (folder.mode & OWNER_ACCESS) !== OWNER_ACCESS)
      steps.set(path, { path, before: folder, after: folder });
  }
}
