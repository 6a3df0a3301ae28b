import { array, type infer as Infer, nullish, number, object, string } from "zod/mini";
import { LONGEST_SECONDS } from "../planning/timings-file.js";
import { type CaseResult, countCases, type ReportedGroup, totalSeconds } from "./results.js";

const [maybeNumber, maybeText] = [nullish(number()), nullish(string())];

/** The parts that Vitest's and Jest's JSON reports share. */
const fileSchema = object({
  name: string(),
  status: maybeText,
  message: maybeText,
  startTime: maybeNumber,
  endTime: maybeNumber,
  assertionResults: nullish(
    array(
      object({
        fullName: maybeText,
        status: string(),
        duration: maybeNumber,
        failureMessages: nullish(array(string())),
      }),
    ),
  ),
});
const schema = object({ numTotalTests: maybeNumber, testResults: array(fileSchema) });

type JsonFile = Infer<typeof fileSchema>;

export function parseJsonReport(text: string): ReportedGroup[] {
  const parsed = schema.safeParse(JSON.parse(text));
  if (!parsed.success) throw new Error(`"${parsed.error.issues[0]?.path.join(".")}" is not as Vitest writes it`);
  const { testResults, numTotalTests } = parsed.data;
  const { tests } = countCases(testResults.map((file) => ({ cases: casesOf(file) })));
  if ((numTotalTests ?? tests) !== tests) throw new Error(`it counts ${numTotalTests} tests and holds ${tests}`);
  return testResults.map(groupOf);
}

function groupOf(file: JsonFile): ReportedGroup {
  const { name, status, message, startTime, endTime } = file;
  const cases = casesOf(file);
  if (status === "failed" && !cases.some((test) => test.status === "failed"))
    cases.push({ name, seconds: 0, status, details: message ?? "" });
  return {
    names: [name],
    host: "",
    seconds: toSeconds((endTime ?? 0) - (startTime ?? 0)) || totalSeconds(cases),
    cases,
  };
}

function casesOf({ assertionResults }: JsonFile): CaseResult[] {
  return (assertionResults ?? []).map(({ fullName, status, duration, failureMessages }) => ({
    name: fullName ?? "",
    seconds: toSeconds(duration ?? 0),
    status: status === "passed" || status === "failed" ? status : "skipped",
    details: failureMessages?.join("\n\n"),
  }));
}

/** What no test can have taken, such as an end time with no start, is no time. */
function toSeconds(milliseconds: number): number {
  return milliseconds > 0 && milliseconds / 1000 <= LONGEST_SECONDS ? milliseconds / 1000 : 0;
}
