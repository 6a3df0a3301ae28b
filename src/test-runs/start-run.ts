import { withStore } from "../checkpoints/session.js";
import { CoppiceError } from "../core/errors.js";
import { pruneEvidence } from "../evidence/retention.js";
import type { ProjectContext } from "../workspaces/context.js";
import { isTrusted } from "../workspaces/trust.js";
import { Crew, type CrewSettings } from "./crew.js";
import type { TestRunOptions, TestRunResult } from "./public.js";
import { Journal } from "./records/journal.js";
import { Run } from "./run.js";
import type { Subject } from "./subject.js";
import type { Suite } from "./suite.js";

/** Gives `work` a new run and its workers. Whatever it does, they are dismissed before the verdict. */
export async function startRun(
  context: ProjectContext,
  subject: Subject,
  suite: Suite,
  options: TestRunOptions & CrewSettings,
  work: (run: Run, crew: Crew) => Promise<void>,
): Promise<TestRunResult> {
  if (process.platform === "win32") {
    throw new CoppiceError("usage", "Test workers need a POSIX system.", { hint: "Run Coppice under WSL." });
  }
  requireTrustedSetup(context);
  // The workers' repositories read the store's objects for as long as the tests run.
  return withStore(context, context.waiting(options), async (store) => {
    await pruneEvidence(store, context.config.evidence.keepDays);
    const { workspace, checkpoint, source } = subject;
    const header = { workspace, checkpoint, source, folder: suite.folder, shard: options.shard };
    const run = new Run(await Journal.begin(store, header), options);
    const lacking = subject.skipped.flatMap(({ path, reason }) => (reason === "special" ? [] : `${path} (${reason})`));
    if (lacking.length > 0) run.note(`No checkpoint can hold these, so the workers lack them: ${lacking.join(", ")}.`);
    const crew = new Crew(context, run, subject, suite, options);
    return run.carryOut(() => work(run, crew).finally(() => crew.dismiss()));
  });
}

/** For a run in one worker, whose files are not planned here. Without `chosen`, all are run. */
export async function runAlone(run: Run, crew: Crew, chosen?: readonly string[]): Promise<void> {
  const listing = await crew.list(1);
  if (listing === undefined) return;
  const files = chosen ?? listing.files;
  run.tell({ kind: "plan", command: listing.command, shards: [files] });
  await crew.runFiles(
    files.map((name) => ({ name, cost: 1 })),
    1,
  );
}

/** Tests that ran without their setup would give a wrong result, so it is never just left out. */
function requireTrustedSetup(context: ProjectContext): void {
  const setup = context.config.test.setup ?? context.config.setup;
  if (setup === undefined || isTrusted(context)) return;
  throw new CoppiceError(
    "refused",
    `The workers need the setup command of coppice.toml, which is not trusted: ${setup}`,
    {
      hint: "Read it, then run `coppice trust`.",
    },
  );
}
