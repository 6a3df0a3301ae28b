import { relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { TEMPORARY } from "../../evidence/manifest.js";
import type { CaseResult, FileResult } from "../reports/results.js";
import type { Worker } from "./worker.js";

/**
 * Takes the worker's folder out of a result. Attachments are named by where they will be kept, and
 * stack frames from the suite's folder, so that nobody edits the worker's copy by mistake.
 */
export function withPortablePaths(result: FileResult, { slot, job }: Worker, cwd: string): FileResult {
  const roots = { [job.worker]: slot.checkout, [`${job.worker}/${TEMPORARY}`]: job.temporaryFolder };
  const keptAt = (path: string) =>
    Object.entries(roots).flatMap(([kept, root]) => {
      // A JUnit report names them from the command's folder, or from its own.
      const candidates = [cwd, slot.scratch].map((base) => relative(root, resolve(base, path)));
      const inside = candidates.find((candidate) => !`${candidate}/`.startsWith("../"));
      return inside === undefined ? [] : `${kept}/${inside}`;
    });
  const shorten = (text: string | undefined) =>
    text?.replaceAll(`${pathToFileURL(cwd).href}/`, "").replaceAll(`${cwd}/`, "");
  const rewrite = (test: CaseResult) => ({
    ...test,
    details: shorten(test.details),
    attachments: test.attachments?.flatMap(keptAt),
  });
  return { ...result, cases: result.cases.map(rewrite) };
}
