#!/usr/bin/env node
// All that a command loads when the daemon answers it. Whatever is imported here, every command pays for.
import { readInput } from "../agents/input.js";
import { runInDaemon } from "../daemon/client.js";
import { loadBundle } from "./code-cache.js";
import { glanceAt } from "./glance.js";
import { BUNDLE } from "./installation.js";

async function launch(argv: readonly string[]): Promise<number> {
  const { command } = glanceAt(argv);
  const input = command === "hook" ? await readInput() : undefined;
  const call = { argv, input, pid: process.pid, id: `${process.pid}-${Date.now()}` };
  return (await runInDaemon(call)) ?? loadBundle<typeof import("./main.js")>(BUNDLE, command).main(call);
}

void launch(process.argv.slice(2)).then((exitCode) => {
  process.exitCode = exitCode;
});
