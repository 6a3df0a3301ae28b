import { type CaseResult, countCases, type ReportedGroup } from "./results.js";

/** The parts that Vitest's and Jest's JSON reports share. */
interface JsonReport {
  readonly numTotalTests?: number;
  readonly testResults?: readonly JsonFile[];
}

interface JsonFile {
  readonly name: string;
  readonly status?: string;
  readonly message?: string;
  readonly startTime?: number;
  readonly endTime?: number;
  readonly assertionResults?: readonly {
    readonly fullName: string;
    readonly status: string;
    readonly duration?: number;
    readonly failureMessages?: readonly string[];
  }[];
}

export function parseJsonReport(text: string): ReportedGroup[] {
  const { testResults, numTotalTests }: JsonReport = JSON.parse(text);
  if (!Array.isArray(testResults) || testResults.some((file) => typeof file?.name !== "string"))
    throw new Error('it has no "testResults" with file names');
  const { tests } = countCases(testResults.map((file) => ({ cases: casesOf(file) })));
  if (numTotalTests !== undefined && numTotalTests !== tests)
    throw new Error(`it counts ${numTotalTests} tests and holds ${tests}`);
  return testResults.map(groupOf);
}

function groupOf(file: JsonFile): ReportedGroup {
  const { name, status, message = "", startTime = 0, endTime = 0 } = file;
  const cases = casesOf(file);
  if (status === "failed" && !cases.some((test) => test.status === "failed"))
    cases.push({ name, seconds: 0, status, details: message });
  return { names: [name], host: "", seconds: Math.max(0, endTime - startTime) / 1000 || 0, cases };
}

function casesOf({ assertionResults = [] }: JsonFile): CaseResult[] {
  return assertionResults.map(({ fullName, status, duration, failureMessages }) => ({
    name: fullName,
    seconds: (duration ?? 0) / 1000,
    status: status === "passed" || status === "failed" ? status : "skipped",
    details: failureMessages?.join("\n\n"),
  }));
}
