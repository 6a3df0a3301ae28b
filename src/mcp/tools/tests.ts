import { realpathSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import * as z from "zod";
import { nearestExisting } from "../../cli/tops.js";
import { CoppiceError, type Project, type Workspace } from "../../index.js";
import { dryRun, flag, type SchemasFor, text, texts, tool, whole, workspace } from "../tool.js";

/** The server runs outside a client's sandbox, so a model does not choose what it runs or where it connects. */
type Withheld = "command" | "runnerArguments" | "timings";

const suite = {
  workspace,
  folder: text("Where in the workspace the suite is, such as one package of a monorepo."),
  runner: z.enum(["vitest", "jest", "node", "playwright"]).optional().describe("The default is the project's."),
  files: texts("Globs that narrow the list of test files."),
};
const run = z
  .string()
  .regex(/^[\w-]+$/)
  .default("latest")
  .describe('The id of a test run, or "latest".');

export const TEST_TOOLS = {
  run_tests: tool({
    title: "Run the tests",
    description:
      "Run the project's tests in isolated copies of the workspace, and keep the files that they produce as evidence.",
    effect: "adds",
    isOpenWorld: true,
    input: {
      ...suite,
      at: whole("The checkpoint to test. The default is the present."),
      workers: whole("How many copies run at once."),
      shard: z
        .strictObject({ index: z.int().positive(), count: z.int().positive() })
        .optional()
        .describe("Run one of `count` parts, from 1."),
      bail: flag("Stop at the first file that fails."),
      timeoutSeconds: whole("Stop after this long."),
      isolateGit: flag("Keep git from finding a repository when it starts below a worker's top folder."),
    } satisfies SchemasFor<Project["tests"]["run"], Withheld | "queue" | "remote">,
    async run({ project, options, workspace, report }, input) {
      // What each worker ran would crowd out the failures.
      const { workers: _, ...result } = await project.tests.run({
        ...options,
        ...input,
        workspace: workspace(input.workspace).name,
        onEvent: (event) => event.kind === "file" && report(`${event.file.path}: ${event.file.status}`),
      });
      return result;
    },
  }),
  plan_tests: tool({
    title: "Plan test shards",
    description: "Show how the test files would be split into shards of equal time. It starts the runner to list them.",
    effect: "adds",
    isOpenWorld: true,
    input: {
      ...suite,
      shards: whole("How many shards."),
      sharedOnly: flag("Use only the committed timings, as a run of one shard does."),
    } satisfies SchemasFor<Project["tests"]["plan"], Withheld>,
    run: ({ project, options, workspace }, input) =>
      project.tests.plan({ ...options, ...input, workspace: workspace(input.workspace).name }),
  }),
  list_test_runs: tool({
    title: "List test runs",
    description: "List the test runs that are kept, newest first, with their counts.",
    effect: "reads",
    input: {},
    run: ({ project }) => project.tests.list(),
  }),
  list_evidence: tool({
    title: "List a run's evidence",
    description: "List the files that a test run produced, such as logs and screenshots.",
    effect: "reads",
    input: { run },
    run: ({ project }, { run }) => project.evidence.files(run),
  }),
  export_evidence: tool({
    title: "Export evidence",
    description:
      "Write a run's evidence to a new folder or ZIP in the workspace, with a manifest. Private files stay out.",
    effect: "adds",
    input: {
      workspace,
      run,
      ...({
        out: z
          .string()
          .min(1)
          .describe("A new path, from the top of the workspace. One that ends in .zip becomes a ZIP."),
        include: texts("Only files that match these globs."),
        exclude: texts("No files that match these globs."),
        dryRun,
      } satisfies SchemasFor<Project["evidence"]["export"]>),
    },
    run: (scope, { workspace, run, ...input }) =>
      scope.project.evidence.export(run, {
        ...scope.options,
        ...input,
        out: pathInside(scope.workspace(workspace), input.out),
      }),
  }),
  verify_evidence: tool({
    title: "Verify evidence",
    description: "Check an exported folder or ZIP against its manifest and against the workspace.",
    effect: "reads",
    input: {
      path: z.string().min(1).describe("Absolute, or from the top of the workspace."),
      ...({ workspace, require: texts("Globs that must each match a sound file.") } satisfies SchemasFor<
        Project["evidence"]["verify"]
      >),
    },
    run(scope, { path, ...input }) {
      const { name, path: top } = scope.workspace(input.workspace);
      return scope.project.evidence.verify(resolve(top, path), { ...scope.options, ...input, workspace: name });
    },
  }),
};

function pathInside({ path: top }: Workspace, given: string): string {
  const path = resolve(top, given);
  const folder = realpathSync.native(nearestExisting(dirname(path)));
  const isInGitFolder = /(^|[\\/])\.git([\\/]|$)/i.test(relative(top, folder));
  if (`${folder}${sep}`.startsWith(top + sep) && !isInGitFolder) return path;
  throw new CoppiceError("usage", `"${given}" is not among the workspace's working files.`, {
    hint: `Give a path below ${top}.`,
  });
}
