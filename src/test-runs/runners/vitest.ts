import { withDefaults, without } from "./arguments.js";
import { type Dialect, type Launch, REPORTER_PRELUDE } from "./dialect.js";

const OVERRIDDEN = {
  flags: ["--run", "--watch", "-w", "--no-watch", "--ui", "--coverage", "--coverage.enabled"],
  valued: ["--reporter", "--outputFile", "--maxWorkers", "--max-workers", "--shard"],
};

/** Vitest's own filters match any part of a path, so `a.test.ts` would also run `data.test.ts`. */
const REPORTER = `
import { createRequire } from "node:module";
const require = createRequire(import.meta.url);
${REPORTER_PRELUDE}
const explain = (errors) => ({
  message: errors[0]?.message,
  details: errors.map((error) => [describe(error), error.diff].filter(Boolean).join("\\n\\n")).join("\\n\\n"),
});

export default class {
  onInit({ config, runTestSpecifications }) {
    if (!runTestSpecifications) throw new Error("Coppice needs Vitest 3 or later. Run an older one as a command.");
    const wanted = new Set(task.files);
    config.sequence.sequencer = class extends config.sequence.sequencer {
      sort(specifications) {
        return super.sort(specifications.filter(({ moduleId }) => wanted.has(moduleId)));
      }
    };
  }

  onTestModuleEnd(module) {
    const prefix = module.project.name ? "[" + module.project.name + "] " : "";
    const tests = [...module.children.allTests()].map((test) => {
      const { state, errors } = test.result();
      return {
        name: prefix + test.fullName,
        seconds: (test.diagnostic()?.duration ?? 0) / 1000,
        status: state === "pending" ? "failed" : state,
        ...(state === "failed" && explain(errors)),
        ...(state === "pending" && { message: "It did not finish." }),
        attachments: test.annotations?.().flatMap(({ attachment }) => attachment?.path ?? []),
      };
    });
    const broken = [module, ...module.children.allSuites()]
      .filter((suite) => suite.errors().length > 0)
      .map((suite) => ({
        name: prefix + (suite.fullName ?? "(the file itself)"),
        seconds: 0,
        status: "failed",
        ...explain(suite.errors()),
      }));
    const { duration, collectDuration, setupDuration, environmentSetupDuration } = module.diagnostic();
    const seconds = (duration + collectDuration + setupDuration + environmentSetupDuration) / 1000;
    emit({ file: module.moduleId, seconds, cases: [...broken, ...tests] });
  }

  onTestRunEnd(_, errors) {
    for (const error of errors) emit({ error: describe(error) });
    emit({ end: true });
  }
}
`;

export const vitest: Dialect = {
  name: "vitest",
  program: ["vitest"],
  invocation: /^(.*?(?:^|[\s/])vitest(?:\.mjs)?)(?:\s+(?:run|watch|dev))?(?=\s|$)/,
  dependency: "vitest",
  configuration: /^vitest\.config\.[cm]?[jt]s$/,
  list: (launch, output) => ["list", ...optionsOf(launch), "--filesOnly", `--json=${output}`],
  found: (output) => ({ files: JSON.parse(output).map(({ file }: { file: string }) => file) }),
  run: (launch) => [
    "run",
    ...optionsOf(launch),
    "--reporter=default",
    `--reporter=${launch.tool("vitest-reporter.mjs", REPORTER)}`,
  ],
};

function optionsOf({ script, given }: Launch): string[] {
  const coverage = given.includes("--coverage") ? [] : ["--coverage.enabled=false"];
  return [...without(script, OVERRIDDEN), ...withDefaults(["--maxWorkers=1", ...coverage], given)];
}
