import type { Snapshot } from "../checkpoints/capture.js";
import { type OperationOptions, throwIfAborted } from "../core/pace.js";
import { verifyEvidence } from "../evidence/verify.js";
import { runCheck } from "../test-runs/check.js";
import type { ProjectContext } from "../workspaces/context.js";
import type { Candidate, CheckFacts } from "./public.js";

export interface CheckRequest extends OperationOptions {
  readonly name: string;
  readonly snapshot: Snapshot;
  readonly command: string | readonly string[];
  readonly deadline: number;
}

type Failure = Pick<Candidate, "kind" | "message">;

/** Runs the check in a folder of its own, and says what, if anything, keeps the candidate from landing. */
export async function check(
  context: ProjectContext,
  request: CheckRequest,
): Promise<{ facts: CheckFacts; failure?: Failure }> {
  const { name, snapshot, command, deadline, signal, onProgress } = request;
  const { require, timeoutMinutes } = context.config.land;
  const timeoutSeconds = Math.max(1, deadline - Date.now()) / 1000;
  const ran = await runCheck(context, { workspace: name, snapshot, command, timeoutSeconds, signal, onProgress });
  throwIfAborted(signal);
  const facts = { command, exitCode: ran.exitCode ?? null, output: ran.tail, run: ran.id, evidence: ran.run };
  const failed = (message: string) => ({ facts, failure: { kind: "failed", message } }) as const;
  if (ran.kind === "timed-out")
    return { facts, failure: { kind: ran.kind, message: `The check was ended after ${timeoutMinutes} minutes.` } };
  if (ran.exitCode) return failed(`The check failed with exit code ${ran.exitCode}.`);
  const rewritten = ran.problems.find(({ kind }) => kind === "source-changed")?.paths;
  if (rewritten)
    return failed(`The check changed ${rewritten.slice(0, 3).join(", ")}, so what passed is not what would land.`);
  if (ran.kind !== "passed") return failed(ran.problems[0]?.message ?? "The check did not pass.");
  if (require.length === 0) return { facts };
  const [problem] = (await verifyEvidence(ran.run, { require, signal, onProgress })).problems;
  return problem
    ? failed(`The check passed, but its evidence did not. ${problem.path}: ${problem.message}`)
    : { facts };
}
