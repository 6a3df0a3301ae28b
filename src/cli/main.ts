import { startDaemonIfItPays } from "../daemon/start.js";
import { type Call, ownProcess } from "./host.js";
import { Invocation } from "./invocation.js";
import { exitCodeAfterOutput } from "./output.js";
import { runCli } from "./program.js";

/** Runs one command in this process, and gives its exit code. */
export async function main(call: Call): Promise<number> {
  const cli = new Invocation(call, ownProcess);
  const exitCode = await runCli(cli);
  const files = cli.used?.knownFiles ?? 0;
  await cli.close();
  if (cli.used) await startDaemonIfItPays(call, cli.used.path, files);
  return exitCodeAfterOutput(exitCode);
}
