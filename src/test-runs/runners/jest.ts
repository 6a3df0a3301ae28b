import { oneValueEach, withDefaults, without } from "./arguments.js";
import { type Dialect, type Launch, REPORTER_PRELUDE } from "./dialect.js";

const OVERRIDDEN = {
  flags: ["--watch", "--watchAll", "--coverage", "--collectCoverage", "--runInBand", "-i", "--json", "--forceExit"],
  valued: ["--reporters", "--maxWorkers", "-w", "--shard", "--outputFile", "--cacheDirectory"],
};

/** Jest 30 expects paths here, and Jest 29 objects. Each passes over the other's. */
const FILTER = `${REPORTER_PRELUDE}
module.exports = async () => ({ filtered: task.files.flatMap((test) => [test, { test }]) });
`;

const REPORTER = `${REPORTER_PRELUDE}
module.exports = class {
  onTestFileResult({ path, context }, { testResults, testExecError, failureMessage, perfStats }) {
    const prefix = context.config.displayName ? "[" + context.config.displayName.name + "] " : "";
    const cases = testResults.map(({ ancestorTitles, title, duration, status, failureMessages }) => ({
      name: prefix + [...ancestorTitles, title].join(" > "),
      seconds: (duration ?? 0) / 1000,
      status: status === "passed" || status === "failed" ? status : "skipped",
      ...(status === "failed" && { details: failureMessages.join("\\n\\n") }),
    }));
    if (testExecError) {
      const details = failureMessage ?? describe(testExecError);
      cases.push({ name: prefix + "(the file itself)", seconds: 0, status: "failed", message: testExecError.message, details });
    }
    emit({ file: path, seconds: Math.max(0, perfStats.end - perfStats.start) / 1000, cases });
  }

  onRunComplete(_, { runExecError }) {
    if (runExecError) emit({ error: describe(runExecError) });
    emit({ end: true });
  }
};
`;

export const jest: Dialect = {
  name: "jest",
  program: ["jest"],
  invocation: /^(.*?(?:^|[\s/])jest(?:\.js)?)(?=\s|$)/,
  dependency: "jest",
  configuration: /^jest\.config\.([cm]?[jt]s|json)$/,
  list: (launch) => [...optionsOf(launch), "--listTests", "--json"],
  // A configuration file may print lines of its own.
  found: (output) => ({ files: JSON.parse(output.split("\n").findLast((line) => line.startsWith("[")) ?? "") }),
  run: (launch) => [
    ...optionsOf(launch),
    `--filter=${launch.tool("jest-filter.cjs", FILTER)}`,
    "--reporters=default",
    `--reporters=${launch.tool("jest-reporter.cjs", REPORTER)}`,
  ],
};

function optionsOf({ script, given, cache }: Launch): string[] {
  const isSerial = given.includes("--runInBand") || given.includes("-i");
  // Jest ends its own workers when a test leaves a handle open, but with only one it would wait for ever.
  const defaults = [
    "--forceExit",
    "--coverage=false",
    `--cacheDirectory=${cache}`,
    ...(isSerial ? [] : ["--maxWorkers=1"]),
  ];
  return [...without(oneValueEach(script, "--reporters"), OVERRIDDEN), ...withDefaults(defaults, given)];
}
