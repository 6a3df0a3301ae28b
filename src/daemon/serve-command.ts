import { Declined, type Host } from "../cli/host.js";
import { Invocation } from "../cli/invocation.js";
import type { Loan } from "../cli/kept-project.js";
import { runCli } from "../cli/program.js";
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
  const loans = new Map<string, Loan>();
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
        return true;
      },
      flash: connection.flash,
    },
    cwd: () => request.cwd,
    async open(top) {
      const loan = await projects.borrow(top);
      loans.set(top, loan);
      return loan.project;
    },
    release: async () => {},
  };
  const cli = new Invocation(request.call, host);
  try {
    const exitCode = await runCli(cli);
    const [top, name] = [[...loans.keys()].at(-1), cli.used?.name];
    if (top && name) setImmediate(() => projects.warm(top, name).catch(() => {}));
    return { kind: "answer", exitCode, output };
  } finally {
    for (const { release } of loans.values()) release();
  }
}
