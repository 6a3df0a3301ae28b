import type { Snapshot } from "../checkpoints/capture.js";
import type { OperationOptions } from "../core/pace.js";
import type { TreeOptions } from "../core/process-tree.js";
import type { ProjectContext } from "../workspaces/context.js";
import type { TestRunResult } from "./public.js";
import { runAlone, startRun } from "./start-run.js";
import { fixSubject } from "./subject.js";

export interface CheckRequest extends OperationOptions, Pick<TreeOptions, "onOutput"> {
  /** Its dependencies, branches and tags are what the worker gets. */
  readonly workspace: string;
  /** All of its objects are in the store. */
  readonly snapshot: Snapshot;
  readonly command: string | readonly string[];
  readonly timeoutSeconds?: number;
}

export interface CheckResult extends TestRunResult {
  /** Undefined where the command never ran, as after a setup that failed. */
  readonly exitCode: number | undefined;
  /** The end of what it printed. */
  readonly tail: string;
}

/** Runs one command on any state, as a test run of its own. */
export async function runCheck(context: ProjectContext, request: CheckRequest): Promise<CheckResult> {
  const subject = await fixSubject(context.session(request.workspace), request.snapshot, request);
  const suite = { folder: "", runnerArguments: [], globs: [], command: request.command };
  let end: Pick<CheckResult, "exitCode" | "tail"> | undefined;
  const result = await startRun(context, subject, suite, request, async (run, crew) => {
    await runAlone(run, crew);
    end = crew.lastEnd;
  });
  return { ...result, exitCode: end?.exitCode, tail: end?.tail ?? result.problems[0]?.output ?? "" };
}
