// The process that `requestUpkeep` starts.
import { constants, getPriority, setPriority } from "node:os";
import { loadConfig } from "./core/config.js";
import { doUpkeep } from "./maintenance/upkeep.js";
import { serveUpkeep } from "./workspaces/background.js";
import { ProjectContext } from "./workspaces/context.js";
import { readLayout } from "./workspaces/layout.js";

async function main(path: string): Promise<void> {
  setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));
  const layout = await readLayout(path);
  await serveUpkeep(layout.storePath, async () => {
    const context = new ProjectContext(layout, await loadConfig(layout.home), { watch: false, background: false });
    const store = context.findStore();
    if (store) await doUpkeep(context, store).finally(() => context.close());
  });
}

void main(process.argv[2] as string);
