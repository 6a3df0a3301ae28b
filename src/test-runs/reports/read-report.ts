import { readFileSync, statSync } from "node:fs";
import { CoppiceError, ifExists } from "../../core/errors.js";
import { parseJsonReport } from "./json-report.js";
import { parseJUnit } from "./junit-reader.js";
import type { ReportedGroup } from "./results.js";

const LARGEST_REPORT_MIB = 256;

/** Reads a JUnit report, or Vitest's or Jest's JSON. One that is not whole is refused. */
export function readReport(path: string, subject = path): ReportedGroup[] {
  const stats = ifExists(() => statSync(path));
  if (!stats?.isFile())
    throw new CoppiceError("not-found", `${subject} does not exist.`, { hint: "Name a JUnit or Vitest JSON report." });
  if (stats.size > LARGEST_REPORT_MIB * 2 ** 20) {
    throw new CoppiceError("too-large", `${subject} is over ${LARGEST_REPORT_MIB} MiB.`, {
      hint: "Leave the tests' output out of the report.",
    });
  }
  const text = new TextDecoder().decode(readFileSync(path)).trimStart();
  try {
    if (text === "") throw new Error("it is empty");
    return text.startsWith("{") ? parseJsonReport(text) : parseJUnit(text);
  } catch (cause) {
    const [problem] = (cause as Error).message.split("\n");
    throw new CoppiceError("usage", `${subject} is not a whole report: ${problem}.`, {
      hint: "Use the JUnit or Vitest JSON report of a run that finished.",
      cause,
    });
  }
}
