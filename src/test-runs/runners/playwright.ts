import { relative } from "node:path";
import { oneValueEach, separate, withDefaults, without } from "./arguments.js";
import { type Dialect, type Launch, REPORTER_PRELUDE } from "./dialect.js";

const OVERRIDDEN = { flags: ["--ui"], valued: ["--reporter", "--workers", "-j", "--shard"] };

const STANDS_ALONE =
  /^(-x|--(headed|quiet|no-deps|fully-parallel|forbid-only|fail-on-flaky-tests|ignore-snapshots|last-failed|pass-with-no-tests))$/;

/** Playwright runs the projects that others depend on with every batch, so their files are no part of a plan. */
const REPORTER = `${REPORTER_PRELUDE}
const { join } = require("node:path");

function caseOf(test) {
  const [, project, , ...titles] = test.titlePath();
  const status = { expected: "passed", flaky: "passed", skipped: "skipped", unexpected: "failed" }[test.outcome()];
  const { errors } = test.results.at(-1);
  const keep = ({ name, contentType, body }, at) => {
    const folder = join(test.parent.project().outputDir, "attachments");
    const path = join(folder, [test.id, at, name].join("-").replace(/[^\\w.-]/g, "_") + (contentType === "image/png" ? ".png" : ""));
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(path, body);
    return path;
  };
  return {
    name: (project ? "[" + project + "] " : "") + titles.join(" > "),
    seconds: test.results.reduce((sum, { duration }) => sum + Math.max(0, duration), 0) / 1000,
    status,
    ...(status === "failed" && { message: errors[0]?.message ?? "It was expected to fail.", details: errors.map(describe).join("\\n\\n") }),
    attachments: test.results.flatMap(({ attachments }) => attachments).flatMap((one, at) => one.path ?? (one.body ? keep(one, at) : [])),
  };
}

function hasEnded(test) {
  const last = test.results.at(-1);
  const wasPassedOver = last?.status === "skipped" && test.expectedStatus !== "skipped";
  const willBeRetried = (test.outcome() === "unexpected" || wasPassedOver) && last.retry < test.retries;
  return last !== undefined && last.duration >= 0 && last.status !== "interrupted" && !willBeRetried;
}

function findConflict({ webServer }) {
  const port = Number(webServer?.port ?? (webServer?.url && (new URL(webServer.url).port || 80)));
  if (!port || task.ports.includes(port)) return undefined;
  return "Playwright's webServer is fixed on port " + port + ", and does not follow PORT";
}

module.exports = class {
  printsToStdio = () => false;
  files = [];

  onBegin(config, { suites }) {
    const needed = suites.flatMap((suite) => [...suite.project().dependencies, suite.project().teardown]);
    this.files = suites.flatMap(({ title, suites }) => suites.map((suite) => ({ suite, isSupport: needed.includes(title) })));
    const planned = this.files.filter(({ isSupport }) => !isSupport).map(({ suite }) => suite.location.file);
    if (!task.files) emit({ files: planned, conflict: findConflict(config) });
  }

  onTestBegin(test) {
    let suite = test.parent;
    while (suite.type !== "file") suite = suite.parent;
    if (this.running && this.running !== suite && this.running.allTests().every(hasEnded)) this.report(this.running);
    this.running = suite;
  }

  onError(error) {
    if (task.files) emit({ error: describe(error) });
  }

  onEnd() {
    if (!task.files) return;
    for (const { suite } of this.files) if (suite.allTests().every((test) => test.results.length > 0)) this.report(suite);
    emit({ end: true });
  }

  report(suite) {
    const file = this.files.find((file) => file.suite === suite);
    if (file.isReported || suite.allTests().some((test) => test.results.at(-1).status === "interrupted")) return;
    file.isReported = true;
    const cases = suite.allTests().map(caseOf);
    const seconds = cases.reduce((sum, test) => sum + test.seconds, 0);
    emit({ file: suite.location.file, seconds, cases, isSupport: file.isSupport });
  }
};
`;

export const playwright: Dialect = {
  name: "playwright",
  program: ["playwright"],
  invocation: /^(.*?(?:^|[\s/])playwright)\s+test(?=\s|$)/,
  dependency: "@playwright/test",
  configuration: /^playwright\.config\.[cm]?[jt]s$/,
  list(launch) {
    const { options, filters } = argumentsOf(launch);
    return ["test", ...options, "--list", "--pass-with-no-tests", `--reporter=${reporterOf(launch)}`, ...filters];
  },
  found: (output) => JSON.parse(output),
  run: (launch, files) => [
    "test",
    ...argumentsOf(launch).options,
    `--reporter=list,${reporterOf(launch)}`,
    // Without the slashes, a filter would ignore case.
    ...files.map((file) => `/^${file.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$/`),
  ],
};

function argumentsOf({ script, given }: Launch) {
  const words = [...without(script, OVERRIDDEN), ...withDefaults(["--workers=1"], given)];
  return separate(oneValueEach(words, "--project"), (option) => !STANDS_ALONE.test(option));
}

/** Playwright splits this option at commas, which the folders above the project may have in their names. */
function reporterOf(launch: Launch): string {
  const path = launch.tool("playwright-reporter.cjs", REPORTER);
  return path.includes(",") ? relative(launch.cwd, path) : path;
}
