import type { DaemonStatus } from "../../daemon/protocol.js";
import { Daemon } from "../../daemon/server.js";
import { ask, HAS_SOCKETS } from "../../daemon/socket.js";
import { startDaemon } from "../../daemon/start.js";
import { CoppiceError, findStore, initProject } from "../../index.js";
import type { Invocation, Reply } from "../invocation.js";
import { plain } from "../terminal.js";
import { count, wordTime } from "../wording.js";

const IDLE_SECONDS = 1800;

export async function daemon(
  cli: Invocation,
  action: "status" | "start" | "stop" | "run",
  { idle = IDLE_SECONDS }: { idle?: number },
): Promise<Reply> {
  const { path } = await cli.project();
  const top = cli.findTop() ?? path;
  if (action === "status" || action === "stop") return askDaemon(findStore(top), action);
  if (!HAS_SOCKETS)
    throw new CoppiceError("usage", "There is no daemon on Windows.", { hint: "Every command works without it." });
  if (cli.host.env.COPPICE_DAEMON === "0") {
    throw new CoppiceError("usage", "COPPICE_DAEMON=0 turns the daemon off.", { hint: "Unset it, then try again." });
  }
  const store = findStore(top) ?? (await initProject(top, cli.options)).store;
  if (action === "run") return serve(cli, store, idle);
  const found = await ask(store, { kind: "status" });
  return wordStatus(found.kind === "running" ? found : await startDaemon(store, top, ["--idle", String(idle)]));
}

async function serve(cli: Invocation, store: string, idleSeconds: number): Promise<Reply> {
  const findTop = cli.becomeServer();
  const daemon = new Daemon(store, idleSeconds * 1000);
  cli.cancellable().signal.addEventListener("abort", () => daemon.stop("asked"));
  const result = { kind: "exited", reason: await daemon.run(findTop()) };
  return { result, lines: [`The daemon has exited (${result.reason}).`] };
}

async function askDaemon(store: string | undefined, kind: "status" | "stop"): Promise<Reply> {
  const outcome = store === undefined ? undefined : await ask(store, { kind });
  if (outcome?.kind === "silent") {
    throw new CoppiceError("unreachable", "The daemon does not answer.", {
      hint: "Commands work without it. `coppice daemon start` replaces it.",
    });
  }
  if (outcome?.kind !== "running") return { result: { kind: "not-running" }, lines: ["No daemon is running."] };
  if (kind === "status") return wordStatus(outcome);
  const result = { kind: "stopped", pid: outcome.pid };
  return { result, lines: [`Stopped the daemon, process ${outcome.pid}.`] };
}

function wordStatus(result: DaemonStatus): Reply {
  const { pid, startedAt, served, folders } = result;
  const summary = `The daemon is process ${pid}, and has answered ${count(served, "command")} since ${wordTime(startedAt)}.`;
  return { result, lines: [summary, ...folders.map((folder) => `  ${plain(folder)}`)] };
}
