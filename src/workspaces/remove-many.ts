import { type ErrorCode, explain } from "../core/errors.js";
import { throwIfAborted } from "../core/pace.js";
import type { ProjectContext } from "./context.js";
import { describeWorkspaces } from "./list.js";
import { type RemoveOptions, type RemoveResult, removeWorkspace } from "./remove.js";

export interface KeptWorkspace {
  readonly name: string;
  readonly code: ErrorCode;
  readonly message: string;
  readonly hint: string;
}

export interface RemoveManyResult {
  /** "partial" means that some were kept. */
  readonly kind: "removed" | "partial" | "dry-run";
  readonly removed: readonly RemoveResult[];
  readonly kept: readonly KeptWorkspace[];
}

/** One that must stay does not stop the others. "landed" means those that have landed and hold no uncommitted work. */
export async function removeWorkspaces(
  context: ProjectContext,
  which: readonly string[] | "landed",
  options: RemoveOptions,
): Promise<RemoveManyResult> {
  const names = which === "landed" ? await findSpent(context, options) : new Set(which);
  const [removed, kept]: [RemoveResult[], KeptWorkspace[]] = [[], []];
  for (const name of names) {
    throwIfAborted(options.signal);
    try {
      removed.push(await removeWorkspace(context, name, options));
    } catch (error) {
      const { code, message, hint } = explain(error);
      kept.push({ name, code, message, hint });
    }
  }
  return { kind: kept.length > 0 ? "partial" : options.dryRun ? "dry-run" : "removed", removed, kept };
}

async function findSpent(context: ProjectContext, options: RemoveOptions): Promise<string[]> {
  const { workspaces } = await describeWorkspaces(context, options);
  return workspaces.filter(({ landed, uncommitted }) => landed && uncommitted.files === 0).map(({ name }) => name);
}
