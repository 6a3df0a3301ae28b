import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { hasErrno, ifExists } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { toBytePath } from "../core/paths.js";
import { deleteTree, listNames } from "../files/tree.js";
import { requestUpkeep } from "./background.js";
import type { ProjectContext } from "./context.js";

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** Takes a folder that holds nothing of value out of the way at once. It is deleted in the background. */
export async function discardFolder(context: ProjectContext, path: string): Promise<void> {
  mkdirSync(trashOf(context), { recursive: true, mode: 0o700 });
  try {
    ifExists(() => renameSync(path, join(trashOf(context), randomUUID())));
  } catch (error) {
    if (!hasErrno(error, "EXDEV")) throw error;
    return deleteTree(toBytePath(path), new Pace());
  }
  await requestUpkeep(context);
}

export async function emptyTrash(context: ProjectContext, pace: Pace): Promise<void> {
  const trash = trashOf(context);
  // The workspaces' folder may be a link to a place that has a trash of its own.
  for (const { name } of listNames(trash).filter(({ name }) => UUID.test(name)))
    await deleteTree(`${toBytePath(trash)}/${name}`, pace);
}

function trashOf({ layout }: ProjectContext): string {
  return join(layout.workspacesFolder, ".trash");
}
