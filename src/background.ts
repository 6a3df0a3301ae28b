// The process that `requestUpkeep` starts.
import { constants, setPriority } from "node:os";
import { loadConfig } from "./core/config.js";
import { Pace } from "./core/pace.js";
import { serveUpkeep } from "./workspaces/background.js";
import { ProjectContext } from "./workspaces/context.js";
import { readLayout } from "./workspaces/layout.js";
import { emptyTrash } from "./workspaces/trash.js";

async function main(path: string): Promise<void> {
  setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
  const context = new ProjectContext(await readLayout(path), await loadConfig(path), {
    watch: false,
    background: true,
  });
  const store = context.findStore();
  if (store) await serveUpkeep(store, () => emptyTrash(context, new Pace())).finally(() => context.close());
}

void main(process.argv[2] as string);
