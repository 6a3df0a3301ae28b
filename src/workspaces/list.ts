import { type CheckpointInfo, describeHead, type RunningTurn } from "../checkpoints/history.js";
import { explain } from "../core/errors.js";
import { mapAFew, type OperationOptions, Pace, throwIfAborted } from "../core/pace.js";
import { type BytePath, byBytes, type NamedPath, named } from "../core/paths.js";
import { describeRemoval, listRemovals, type RemovedWorkspace } from "./archive.js";
import type { ProjectContext } from "./context.js";
import { findWorking, type WorkingProcess } from "./in-use.js";
import { findTargets } from "./landed.js";
import { readLeases } from "./ports.js";
import { isLocked, isMissing, type WorkspaceEntry, type WorkspaceType } from "./registry.js";
import { type Summary, summarize } from "./summary.js";
import { SharedTrees } from "./uncommitted.js";

export interface ListOptions extends OperationOptions {
  /** The process that is asking, if not this one. It and those that started it do not count as working anywhere. */
  readonly caller?: number;
}

export interface WorkspaceInfo {
  readonly name: string;
  readonly type: WorkspaceType;
  readonly path: string;
  /** "missing" means that its folder is gone, and "unreadable" that `problem` says why it has no details. */
  readonly state: "idle" | "in-use" | "missing" | "unreadable";
  readonly problem?: string;
  /** By `git worktree lock`. */
  readonly locked: boolean;
  readonly branch: string | null;
  readonly commit: string | null;
  readonly anchor: string | null;
  readonly port: number | null;
  readonly uncommitted: { readonly files: number; readonly additions: number; readonly deletions: number };
  /** In commits, against the default branch. Null where there is none to compare with. */
  readonly ahead: number | null;
  readonly behind: number | null;
  /** It has commits of its own, and all their changes are provably on the default branch or on root's. */
  readonly landed: boolean;
  readonly lastTurn?: CheckpointInfo;
  readonly runningTurns: readonly RunningTurn[];
  readonly processes: readonly WorkingProcess[];
}

/** A file that several workspaces have changed, in work that has not landed. */
export interface Overlap extends NamedPath {
  readonly workspaces: readonly string[];
}

export interface WorkspaceList {
  readonly kind: "list";
  readonly workspaces: readonly WorkspaceInfo[];
  readonly overlaps: readonly Overlap[];
  /** What `recover` can bring back, newest first. */
  readonly removed: readonly RemovedWorkspace[];
}

export async function describeWorkspaces(context: ProjectContext, options: ListOptions): Promise<WorkspaceList> {
  await context.settle(options);
  const entries = [...context.workspaces(), ...context.vanished()];
  entries.sort((a, b) => Number(b.type === "root") - Number(a.type === "root") || byBytes(a.name, b.name));
  const [targets, working] = await Promise.all([
    context.layout.opened ? findTargets(context) : [],
    findWorking(
      entries.map(({ path }) => path),
      options.caller ?? process.pid,
      new Pace(options),
    ),
  ]);
  const trees = new SharedTrees();
  const summaries = await mapAFew(entries, async (entry) =>
    isMissing(entry)
      ? undefined
      : summarize(context, entry.name, { targets, trees }, options).catch((error) => explain(error).message),
  ).finally(() => trees.close());
  throwIfAborted(options.signal);
  const store = context.findStore();
  const leases = store && readLeases(store);
  const changedBy = new Map<BytePath, string[]>();
  const workspaces = entries.map((entry, at) => {
    const summary = summaries[at];
    if (typeof summary === "object") {
      for (const path of new Set([summary.commits, summary.edits].flatMap((changed) => changed?.paths ?? [])))
        changedBy.set(path, [...(changedBy.get(path) ?? []), entry.name]);
    }
    return describe(entry, summary, working[at] ?? [], leases?.get(entry.name));
  });
  const shared = [...changedBy].filter(([, names]) => names.length > 1).sort(([a], [b]) => byBytes(a, b));
  const overlaps = shared.map(([path, names]) => ({ ...named(path), workspaces: names }));
  return { kind: "list", workspaces, overlaps, removed: listRemovals(context.layout).map(describeRemoval) };
}

function describe(
  entry: WorkspaceEntry,
  found: Summary | string | undefined,
  processes: readonly WorkingProcess[],
  port: number | undefined,
): WorkspaceInfo {
  const { name, type, path } = entry;
  const [summary, problem] = typeof found === "string" ? [undefined, found] : [found];
  const { head = {}, anchor = null, edits, commits, lastTurn, runningTurns = [] } = summary ?? {};
  const isInUse = processes.length + runningTurns.length > 0;
  return {
    name,
    type,
    path,
    state: isMissing(entry) ? "missing" : problem ? "unreadable" : isInUse ? "in-use" : "idle",
    problem,
    locked: isLocked(entry),
    ...describeHead(head),
    anchor,
    port: port ?? null,
    uncommitted: {
      files: edits?.paths.length ?? 0,
      additions: edits?.additions ?? 0,
      deletions: edits?.deletions ?? 0,
    },
    ahead: commits?.ahead ?? null,
    behind: commits?.behind ?? null,
    landed: type !== "root" && commits?.landing === "landed",
    lastTurn,
    runningTurns,
    processes,
  };
}
