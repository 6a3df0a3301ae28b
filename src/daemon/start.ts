import { spawn } from "node:child_process";
import { closeSync, openSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Call } from "../cli/host.js";
import { LAUNCHER } from "../cli/installation.js";
import { CoppiceError, findStore } from "../index.js";
import { mayUseDaemon } from "./client.js";
import type { DaemonStatus } from "./protocol.js";
import { ask } from "./socket.js";

/** Below this, a command's own scan takes less time than starting Node does. */
const PAYS_FROM_FILES = 2000;
/** Where a daemon cannot start, as on a file system without sockets, commands try no more often than this. */
const RETRY_AFTER_MS = 60_000;
const POLL_MS = 10;

/** The daemon deletes it once it listens. */
export function attemptFileIn(store: string): string {
  return join(store, "daemon.starting");
}

/** For after a command that a daemon could have served. The command has succeeded or failed whatever happens here. */
export async function startDaemonIfItPays(call: Call, top: string, files: number): Promise<void> {
  const isForced = process.env.COPPICE_DAEMON === "1";
  if (!mayUseDaemon(call) || !(isForced || files >= PAYS_FROM_FILES)) return;
  try {
    const store = findStore(top);
    if (store === undefined || (await ask(store, { kind: "status" })).kind !== "absent") return;
    const lastAttempt = statSync(attemptFileIn(store), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Math.abs(Date.now() - lastAttempt) < RETRY_AFTER_MS) return;
    if (isForced) await startDaemon(store, top);
    else spawnDaemon(store, top, []);
  } catch {}
}

/** Resolves once a daemon answers, whether this one or another that came first. */
export async function startDaemon(store: string, top: string, args: readonly string[] = []): Promise<DaemonStatus> {
  const child = spawnDaemon(store, top, args);
  for (; ; await setTimeout(POLL_MS)) {
    const hasEnded = child.exitCode !== null || child.signalCode !== null;
    const outcome = await ask(store, { kind: "status" });
    if (outcome.kind === "running") return outcome;
    if (!hasEnded) continue;
    const [said] = readFileSync(logIn(store), "utf8").split("\n");
    throw new CoppiceError("unreachable", `The daemon did not start (${said || "it said nothing"}).`, {
      hint: "Every command works without it. `coppice daemon run` shows what happens.",
    });
  }
}

function spawnDaemon(store: string, top: string, args: readonly string[]) {
  writeFileSync(attemptFileIn(store), "");
  // It outlives the turn that it was started in, and the debugger or profiler that NODE_OPTIONS may attach.
  const env = { ...process.env, COPPICE_TURNS: undefined, COPPICE_WORKSPACE: undefined, NODE_OPTIONS: undefined };
  const log = openSync(logIn(store), "w");
  try {
    const child = spawn(process.execPath, [LAUNCHER, "-C", top, "daemon", "run", ...args], {
      cwd: "/",
      env,
      detached: true,
      stdio: ["ignore", "ignore", log],
    });
    child.on("error", () => {}).unref();
    return child;
  } finally {
    closeSync(log);
  }
}

function logIn(store: string): string {
  return join(store, "daemon.log");
}
