import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { encode } from "fast-png";
import { onTestFinished } from "vitest";
import { capture } from "../../src/checkpoints/capture.js";
import { loadConfig } from "../../src/core/config.js";
import { collectEvidence, markStart } from "../../src/evidence/collect.js";
import { describeSource } from "../../src/evidence/receipt.js";
import { createRun, sealRun } from "../../src/evidence/runs.js";
import { ProjectContext } from "../../src/workspaces/context.js";
import { readLayout } from "../../src/workspaces/layout.js";
import { Folder, sandbox } from "../support/sandbox.js";

export function png(shade = 0, width = 4, height = 3) {
  return Buffer.from(encode({ width, height, data: new Uint8Array(width * height * 4).fill(shade) }));
}

const FILES = {
  ".gitignore": "node_modules\ntmp\ndist\ntarget\n.attachments\n",
  "a.txt": "one\n",
  "__screenshots__/1.png": png(1),
  "__screenshots__/2.png": png(2),
};

/** A project with a run in it. `work` stands in for a worker's tests, in a workspace of its own. */
export async function projectWithRun(files = {}) {
  const repo = await sandbox({}, { ...FILES, ...files });
  const context = new ProjectContext(await readLayout(repo.path), await loadConfig(repo.path), { watch: false });
  onTestFinished(() => context.close());
  const store = await context.requireStore({});
  const newRun = async () => {
    const { id, folder } = await createRun(store);
    return Object.assign(new Folder(folder), { id });
  };
  const run = await newRun();

  async function startWorker(name = "worker-1", setup = "true") {
    const folder = await repo.newWorkspace(name);
    const temporary = repo.beside(`${name}-tmp`);
    mkdirSync(temporary.path, { recursive: true });
    folder.sh(setup);
    const session = context.session(name);
    const start = await session.locked({}, async (held) => (await capture(held, { full: true })).snapshot);
    const request = { worker: name, start, since: await markStart(folder.path), temporaryFolder: temporary.path };
    const collect = (into = run) => session.locked({}, (held) => collectEvidence(held, { ...request, run: into.path }));
    return Object.assign(folder, { temporary, collect });
  }

  /** One worker writes `outputs`; then the run gets a receipt for the project's own checkout. */
  async function finishRun(outputs, temporary = {}) {
    const worker = await startWorker();
    worker.write(outputs);
    worker.temporary.write(temporary);
    await worker.collect();
    const source = await context
      .session("root")
      .locked({}, async (held) => describeSource(held, (await capture(held, { full: true })).snapshot));
    writeFileSync(join(run.path, "receipt.json"), JSON.stringify({ ...source, result: "failed" }));
    await sealRun(run.path);
    return source;
  }

  return { repo, store, run, newRun, startWorker, finishRun };
}
