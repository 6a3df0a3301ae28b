import { Declined, type Host } from "../cli/host.js";
import { Invocation } from "../cli/invocation.js";
import { runCli } from "../cli/program.js";
import type { Project } from "../index.js";
import type { OpenProjects } from "./open-projects.js";
import type { Answer, CommandRequest } from "./protocol.js";

/** Output is held back until it is whole, so a longer one is left to the command's own process, which streams it. */
const LONGEST_OUTPUT = 4 * 2 ** 20;

export interface Connection {
  /** Fires when the client has gone. */
  readonly signal: AbortSignal;
  flash(text: string): void;
}

/** Runs the command line's own code on a client's behalf. It throws where the client must run it instead. */
export async function serveCommand(
  request: CommandRequest,
  projects: OpenProjects,
  connection: Connection,
): Promise<Answer> {
  const output: [1 | 2, string][] = [];
  let size = 0;
  let project: Project | undefined;
  const host: Host = {
    isDaemon: true,
    env: request.env,
    signal: connection.signal,
    screen: {
      isTerminal: (fd) => request.terminals.includes(fd),
      write(fd, content) {
        size += content.length;
        if (size > LONGEST_OUTPUT) throw new Declined();
        output.push([fd, Buffer.from(content).toString("base64")]);
      },
      flash: connection.flash,
    },
    cwd: () => request.cwd,
    async open(top) {
      project = await projects.open(top);
      return project;
    },
    release: async () => {},
  };
  const cli = new Invocation(request.call, host);
  const exitCode = await runCli(cli);
  const { used } = cli;
  if (used) setImmediate(() => project && void projects.warm(used, project));
  return { kind: "answer", exitCode, output };
}
