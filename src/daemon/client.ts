import { realpathSync, rmSync } from "node:fs";
import { foldersIn, parsePayload } from "../agents/payload.js";
import { signatureOf } from "../cli/code-cache.js";
import { glanceAt } from "../cli/glance.js";
import type { Call } from "../cli/host.js";
import { BUNDLE } from "../cli/installation.js";
import { exitCodeAfterOutput, isTerminal, writeNow } from "../cli/output.js";
import { topsAbove } from "../cli/tops.js";
import { findStore } from "../index.js";
import { ownSurroundings, SERVED_COMMANDS } from "./protocol.js";
import { ask, HAS_SOCKETS, type Outcome, socketIn } from "./socket.js";

/** A sandboxed command must neither reach out through a daemon, nor leave one behind inside. */
export function mayUseDaemon({ argv }: Call): boolean {
  const { COPPICE_DAEMON, CODEX_SANDBOX, CODEX_SANDBOX_NETWORK_DISABLED } = process.env;
  const isSandboxed = Boolean(CODEX_SANDBOX || CODEX_SANDBOX_NETWORK_DISABLED);
  return HAS_SOCKETS && COPPICE_DAEMON !== "0" && !isSandboxed && SERVED_COMMANDS.has(glanceAt(argv).command);
}

/** Gives the exit code, or undefined where the command is still to be run. Until then nothing is printed. */
export async function runInDaemon(call: Call): Promise<number | undefined> {
  // Whatever is wrong, the command itself will meet it and say so.
  const outcome = mayUseDaemon(call) ? await offer(call).catch(() => undefined) : undefined;
  if (outcome?.kind !== "answer") return undefined;
  for (const [fd, content] of outcome.output) writeNow(fd, Buffer.from(content, "base64"));
  return exitCodeAfterOutput(outcome.exitCode);
}

async function offer(call: Call): Promise<Outcome | undefined> {
  const folder = call.input === undefined ? glanceAt(call.argv).folder : foldersIn(parsePayload(call.input))[0];
  const top = folder && topsAbove(realpathSync.native(folder), process.env).next().value;
  const store = top && findStore(top);
  if (!store) return undefined;
  const request = {
    kind: "command",
    call,
    build: buildOfThisProcess(),
    cwd: process.cwd(),
    terminals: ([1, 2] as const).filter(isTerminal),
    sentAt: Date.now(),
    ...ownSurroundings(),
  } as const;
  const outcome = await ask(store, request, (text) => writeNow(2, text));
  // Later commands need not wait for it too. Should it wake, it finds its socket gone and exits.
  if (outcome.kind === "silent") rmSync(socketIn(store));
  return outcome;
}

export function buildOfThisProcess(): string {
  return signatureOf(BUNDLE);
}
