import { CoppiceError, type Project } from "../index.js";
import type { Action } from "./protocol.js";

export type ActionResult = Awaited<ReturnType<typeof act>>;

/** A preview is the same call with `dryRun`. */
export function act(project: Project, { kind, workspace, id = 0, name = "", files, head, dryRun }: Action) {
  switch (kind) {
    case "restore":
      return project.workspace(workspace).restore(id, { files, head, dryRun });
    case "revert":
      return project.workspace(workspace).revert(id, { dryRun });
    case "undo":
      return project.workspace(workspace).undo({ head, dryRun });
    case "fork":
      return fork(project, name, `${workspace}@${id}`, dryRun);
    case "recover":
      return project.recoverWorkspace(id === 0 ? workspace : `${workspace}@${id}`, { dryRun });
  }
}

function fork(project: Project, name: string, from: string, dryRun: boolean) {
  if (project.workspaces().some((workspace) => workspace.name === name)) {
    throw new CoppiceError("refused", `There is a workspace "${name}" already.`, { hint: "Choose another name." });
  }
  return dryRun ? project.planWorkspace(name, { from }) : project.createWorkspace(name, { from });
}
