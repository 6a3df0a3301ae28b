// Runs in a process of its own, and prints its peak memory in megabytes.
import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { openProject } from "../dist/index.js";

const [path, job, file] = process.argv.slice(2);
const project = await openProject(path);
const workspace = project.workspace("root");
const { id } = await workspace.checkpoint();
if (job === "turns") {
  for (let turn = 0; turn < 5; turn++) await workspace.turn({}, () => appendFileSync(join(path, file), "/* edit */\n"));
  await workspace.diff({ from: id });
} else {
  rmSync(join(path, file));
}
await workspace.restore(id);
await project.close();
console.log(process.resourceUsage().maxRSS / 1024);
