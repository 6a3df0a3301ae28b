import { pathToFileURL } from "node:url";
import { separate, without } from "./arguments.js";
import { type Dialect, type Launch, REPORTER_PRELUDE } from "./dialect.js";

const OVERRIDDEN = {
  flags: ["--test", "--watch", "--experimental-test-coverage"],
  valued: ["reporter", "reporter-destination", "concurrency", "shard", "isolation"].map((name) => `--test-${name}`),
};

const TAKES_VALUE =
  /^(-r|-C|--(require|import|(experimental-)?loader|conditions|tsconfig|disable-warning|env-file.*|test-(.*-pattern|timeout|global-setup|coverage-.*)))$/;

/** Node has no way to list files but to run them, so each is ended before its first line. */
const STOPPER = "if (process.env.NODE_TEST_CONTEXT) process.exit();\n";

/** All files are queued before the first one ends. */
const LISTER = `${REPORTER_PRELUDE}
module.exports = async function* (events) {
  const files = [];
  for await (const { type, data } of events) {
    // Node 20 searches .git too, where the evidence of earlier runs is.
    if (type === "test:enqueue" && !data.file.includes("/.git/")) files.push(data.file);
    if (type === "test:complete") break;
  }
  emit({ files, detail: process.versions.node });
  process.exit(0);
};
`;

/** A test's own `file` is where it was declared, which may be a helper. So files run in turn, and order tells. */
const REPORTER = `${REPORTER_PRELUDE}
const { resolve } = require("node:path");
const { inspect } = require("node:util");

function caseOf(name, { skip, todo, details: { duration_ms, error } }) {
  const status = skip || todo ? "skipped" : error ? "failed" : "passed";
  const cause = error?.cause ?? error;
  const failure = status === "failed" && {
    message: "exitCode" in error ? "It ended with " + (error.signal ?? "exit code " + error.exitCode) + "." : error.message,
    details: typeof cause === "string" ? cause : inspect(cause),
  };
  return { name, seconds: duration_ms / 1000, status, ...failure };
}

module.exports = async function* (events) {
  const titles = [];
  let [cases, printed] = [[], ""];
  for await (const { type, data } of events) {
    const isOwnFailure = data.details?.error && data.details.error.failureType !== "subtestsFailed";
    // A top-level hook that fails has the file's name too, but a place of its own.
    const hasFileName = data.nesting === 0 && data.file && resolve(data.name ?? "") === data.file;
    if (hasFileName && !(data.line > 1 || data.column > 1)) {
      if (type !== "test:complete") continue;
      if (isOwnFailure) cases.push({ ...caseOf("(the file itself)", data), ...(printed && { details: printed }) });
      // As in Node's own report, a file that declares no test is one.
      if (cases.length === 0) cases.push(caseOf("(the file itself)", data));
      emit({ file: data.file, seconds: data.details.duration_ms / 1000, cases });
      [cases, printed] = [[], ""];
    } else if (type === "test:stderr") printed = (printed + data.message).slice(-8192);
    else if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    else if ((type === "test:pass" || type === "test:fail") && (data.details.type !== "suite" || isOwnFailure))
      cases.push(caseOf(hasFileName ? "(the file itself)" : [...titles.slice(0, data.nesting), data.name].join(" > "), data));
  }
  emit({ end: true });
};
`;

export const nodeTest: Dialect = {
  name: "node",
  program: ["node"],
  invocation: /^(.*?(?:^|[\s/])(?:node|tsx))(?=\s(?:.*\s)?--test(?:\s|$))/,
  list(launch) {
    const { options, filters } = argumentsOf(launch);
    const reporter = reporterAt(launch.tool("node-lister.cjs", LISTER));
    return [`--require=${launch.tool("node-stopper.cjs", STOPPER)}`, ...options, ...reporter, ...filters];
  },
  found: (output) => JSON.parse(output),
  run(launch, files, version = "") {
    const reporters = [...reporterAt(launch.tool("node-reporter.cjs", REPORTER)), ...reporterNamed("spec")];
    // From Node 21 on these are globs, with no way to escape a brace.
    const patterns =
      Number.parseInt(version, 10) > 20 ? files.map((file) => file.replace(/[*[\]{}()\\]/g, "?")) : files;
    return [...argumentsOf(launch).options, ...reporters, ...patterns];
  },
};

function argumentsOf({ script, given }: Launch) {
  const words = ["--test", "--test-concurrency=1", ...without([...script, ...given], OVERRIDDEN)];
  return separate(words, (option) => TAKES_VALUE.test(option));
}

function reporterAt(path: string): string[] {
  return reporterNamed(pathToFileURL(path).href);
}

function reporterNamed(name: string): string[] {
  return [`--test-reporter=${name}`, "--test-reporter-destination=stdout"];
}
