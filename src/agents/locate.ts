import { type Invocation, workspaceAt } from "../cli/invocation.js";
import { nearestExisting, topsAbove } from "../cli/tops.js";
import { CoppiceError, findStore, type Project, resolveTaskFolder, type Workspace } from "../index.js";
import type { HookEvent } from "./payload.js";

export interface Place {
  readonly project: Project;
  readonly workspace: Workspace;
}

/** The agent waits while a hook does, so a hook waits for others less long than a command would. */
const LOCK_TIMEOUT_MS = 10_000;

export async function placeAt(cli: Invocation, top: string): Promise<Place> {
  const project = await cli.projectAt(top, { lockTimeoutMs: LOCK_TIMEOUT_MS });
  return { project, workspace: workspaceAt(project, top) };
}

/**
 * The top of the workspace that an event in `folder` belongs to. A client's folder follows its
 * shell, into a submodule or into a folder that is then deleted, while its conversation stays
 * with the workspace around those.
 */
export async function topFor(cli: Invocation, event: HookEvent, folder: string): Promise<string | undefined> {
  const existing = nearestExisting(folder);
  const tops = [...topsAbove(resolveTaskFolder({ folder: existing }), cli.host.env)];
  const own = existing === folder ? tops[0] : undefined;
  const ownStore = own && findStore(own);
  const outer = tops.filter((top) => top !== own && ![undefined, ownStore].includes(findStore(top)));
  for (const top of outer.length > 0 && own && ownStore ? [own, ...outer] : outer)
    if (await hasConversation(cli, top, event)) return top;
  return own;
}

export function notAProject(folder: string): CoppiceError {
  return new CoppiceError("not-a-project", `${folder} is not in a project.`, {
    hint: "Run `coppice init` there to make it one.",
  });
}

async function hasConversation(cli: Invocation, top: string, { agent, conversation }: HookEvent): Promise<boolean> {
  try {
    const { workspace } = await placeAt(cli, top);
    return (await workspace.conversation(agent, conversation).presence(cli.options)) !== "absent";
  } catch {
    // Another project's troubles are not this one's.
    cli.requireOwnProcess();
    return false;
  }
}
