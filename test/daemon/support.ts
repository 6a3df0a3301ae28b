import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { ask } from "../../src/daemon/socket.js";
import { findStore } from "../../src/index.js";
import { CLI } from "../support/sandbox.js";

/** Options for `cli` that undo the suite's COPPICE_DAEMON=0. */
export const AUTO = { env: { COPPICE_DAEMON: undefined } };

export function preloading(name) {
  return `--require ${JSON.stringify(fileURLToPath(new URL(name, import.meta.url)))}`;
}

export function statusOf(folder) {
  return ask(findStore(folder.path), { kind: "status" });
}

export function untilStatus(folder, kind) {
  return expect.poll(async () => (await statusOf(folder)).kind, { timeout: 60_000, interval: 20 }).toBe(kind);
}

/** A daemon that is this test's own child. `exited` gives its reason, or the signal that ended it. */
export async function runDaemon(folder, { env, args = [], cli = CLI } = {}) {
  await folder.checkpoint();
  // Left open, it could take the lock to tidy up just as a command blocks this process.
  await folder.project.close();
  await folder.open(folder.options);
  const child = spawn(process.execPath, [cli, "--json", "daemon", "run", ...args], {
    cwd: folder.path,
    env: { ...process.env, ...AUTO.env, ...env },
  });
  let stdout = "";
  child.stdout.on("data", (chunk) => {
    stdout += chunk;
  });
  const exited = once(child, "close").then(([, signal]) => signal ?? JSON.parse(stdout).reason);
  onTestFinished(() => child.kill("SIGKILL") && exited);
  await Promise.race([untilStatus(folder, "running"), exited]);
  const stop = () => ask(findStore(folder.path), { kind: "stop" });
  return { child, exited, stop, served: async () => (await statusOf(folder)).served };
}

/** For a daemon that a command starts. */
export function stopAfterTest(folder) {
  onTestFinished(() => void folder.cli("daemon stop"));
}
