import { recordsFolder } from "../checkpoints/ledger-access.js";
import { firstLine } from "../checkpoints/turns/conversation.js";
import type { Speaker } from "../checkpoints/turns/facts.js";
import { addMissedTurn } from "../checkpoints/turns/missed.js";
import { explain, explained } from "../core/errors.js";
import { Store } from "../store/store.js";
import { readLayout, requireFolder } from "./layout.js";
import { listWorkspaces } from "./registry.js";

/**
 * Notes in the log of the workspace at `folder` that a turn has no checkpoint, and answers whether
 * there was a log to note it in. It opens no project, so it works where opening one is what failed.
 */
export function recordMissedTurn(
  folder: string,
  { agent, conversation, label }: Speaker & { readonly label?: string },
  failure: unknown,
): Promise<boolean> {
  return explained(async () => {
    const path = requireFolder(folder);
    const layout = await readLayout(path);
    const store = Store.open(layout.storePath);
    const workspace = listWorkspaces(layout).find((entry) => entry.path === path);
    if (store === undefined || workspace === undefined) return false;
    const { code, message } = explain(failure);
    addMissedTurn(recordsFolder(store, workspace.name), {
      kind: "no-checkpoint",
      time: new Date().toISOString(),
      agent,
      conversation,
      label: firstLine(label),
      error: { code, message },
    });
    return true;
  });
}
