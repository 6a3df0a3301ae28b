import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError, ifExists } from "../../core/errors.js";
import { parseJsonReport } from "./json-report.js";
import { parseJUnit } from "./junit-reader.js";
import type { ReportedGroup } from "./results.js";

const LARGEST_REPORT_MIB = 256;

/** Reads a JUnit report, a folder of them as Maven and Gradle write, or Vitest's or Jest's JSON. Each must be whole. */
export function readReport(path: string, subject = path): ReportedGroup[] {
  const stats = ifExists(() => statSync(path));
  const inside = stats?.isDirectory() ? readdirSync(path).filter(isJUnitFile).sort() : [];
  if (inside.length > 0) return inside.flatMap((name) => readReport(join(path, name), `${subject} (${name})`));
  if (!stats?.isFile()) {
    const why = stats?.isDirectory() ? "is a folder with no .xml file" : stats ? "is no file" : "does not exist";
    throw new CoppiceError("not-found", `${subject} ${why}.`, { hint: "Name a JUnit or Vitest JSON report." });
  }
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
      hint: "Use the JUnit or Vitest JSON report of a run that finished, saved as UTF-8.",
      cause,
    });
  }
}

/** Maven's Failsafe keeps a summary of another kind among its reports. */
function isJUnitFile(name: string): boolean {
  return name.endsWith(".xml") && name !== "failsafe-summary.xml";
}
