import { CoppiceError } from "../core/errors.js";
import { requireFolder } from "./layout.js";

export interface Task {
  /** A folder that the task names outright. */
  readonly folder?: string;
  readonly workspace?: { readonly path: string };
  readonly project?: { readonly path: string };
}

/** The folder that a task works in. One that is named but gone is an error, never a reason to try the next. */
export function resolveTaskFolder({ folder, workspace, project }: Task): string {
  const chosen = folder ?? workspace?.path ?? project?.path;
  if (chosen !== undefined) return requireFolder(chosen);
  throw new CoppiceError("usage", "The task has no folder, workspace or project to work in.", {
    hint: "Give it one. Coppice never falls back on the current folder.",
  });
}
