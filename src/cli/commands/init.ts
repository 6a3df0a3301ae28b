import { initProject } from "../../index.js";
import type { Invocation, Reply } from "../invocation.js";
import { plain } from "../terminal.js";

export async function init(cli: Invocation, { dryRun }: { dryRun?: boolean }): Promise<Reply> {
  const result = await initProject(cli.findTop() ?? cli.folder, { ...cli.options, dryRun });
  const verb = { initialized: "is now", unchanged: "is already", "dry-run": "would become" }[result.kind];
  return {
    result,
    lines: [plain(`${result.path} ${verb} a Coppice project, with its checkpoints in ${result.store}`)],
  };
}
