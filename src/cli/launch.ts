#!/usr/bin/env node
// All that a command loads when the daemon answers it. Whatever is imported here, every command pays for.
import { readInput } from "../agents/input.js";
import { runInDaemon } from "../daemon/client.js";
import { loadBundle } from "./code-cache.js";
import { glanceAt } from "./glance.js";
import { BUNDLE } from "./installation.js";

async function launch(argv: readonly string[]): Promise<void> {
  const { command } = glanceAt(argv);
  const input = command === "hook" ? await readInput() : undefined;
  const call = { argv, input, pid: process.pid, id: `${process.pid}-${Date.now()}` };
  const answered = await runInDaemon(call);
  // Nothing is pending then, and Node would take milliseconds to wind down.
  if (answered !== undefined) process.exit(answered);
  process.exitCode = await loadBundle<typeof import("./main.js")>(BUNDLE, command || "help").main(call);
}

void launch(process.argv.slice(2));
