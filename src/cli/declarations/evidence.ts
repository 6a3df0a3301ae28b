import { type Declare, DRY_RUN } from "./shared.js";

const handlers = () => import("../commands/evidence.js");

const append = (glob: string, globs: readonly string[] = []) => [...globs, glob];

export const declareEvidence: Declare = (program, act) => {
  const evidence = program.command("evidence").description("list, export and verify the files that test runs produced");
  evidence
    .command("list")
    .description("list the runs that are kept, or the files of one")
    .argument("[run]", 'a run\'s id, or "latest"')
    .action(act(handlers, "list"));
  evidence
    .command("export")
    .description("write a run's evidence as a folder or a ZIP, with a manifest")
    .argument("[run]", "a run's id", "latest")
    .requiredOption("--out <path>", "a new folder, or a file that ends in .zip")
    .option("--include <glob>", "export these too, even from TMPDIR; repeatable", append)
    .option("--exclude <glob>", "leave these out; repeatable", append)
    .option(...DRY_RUN)
    .action(act(handlers, "exportRun"));
  evidence
    .command("verify")
    .description("audit an exported folder or a downloaded ZIP, and hold it against the checkout")
    .argument("<path>")
    .option("--require <glob>", "fail unless a file matches; repeatable", append)
    .action(act(handlers, "verify"));
};
