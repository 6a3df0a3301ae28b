import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ProjectContext } from "../workspaces/context.js";
import { MOST_SHARDS, planShards, requireCount } from "./planning/plan.js";
import { Weights } from "./planning/weights.js";
import type { PlanOptions, TestPlan } from "./public.js";
import { withSettings } from "./run-tests.js";
import { presentFilesIn } from "./subject.js";
import { describeSuite, harnessFor, workspaceFor } from "./suite.js";
import { runnerEnvironment } from "./workers/environment.js";

/** Asks the runner in the workspace itself, so it needs no worker and takes no checkpoint. */
export async function planTests(context: ProjectContext, options: PlanOptions): Promise<TestPlan> {
  const count = requireCount(options.shards ?? withSettings(context, {}).workers, MOST_SHARDS, "The number of shards");
  const session = context.session(workspaceFor(context, options));
  const suite = describeSuite(context, session.path, options);
  const weights = new Weights(context, session.path, suite.folder, options.timings);
  const timings = weights.shared.size > 0 || options.sharedOnly ? weights.shared : weights.local;
  const harness = harnessFor(suite, session.path, () => presentFilesIn(session, suite.folder, options));
  const scratch = mkdtempSync(join(tmpdir(), "coppice-plan-"));
  try {
    const env = runnerEnvironment(session.path, suite.folder, process.env);
    const { files } = await harness.list({
      cwd: join(session.path, suite.folder),
      env,
      scratch,
      ports: [],
      signal: options.signal,
    });
    return {
      kind: "plan",
      command: harness.runner.label,
      timings: timings.size === 0 ? "none" : weights.shared.size > 0 ? "file" : "learned",
      ...planShards(files, timings, context.config.test.startupSeconds, count),
    };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
