import type { Socket } from "node:net";
import type { Call } from "../cli/host.js";

/** Each can be repeated without harm, needs no terminal, and runs nothing of the user's. */
export const SERVED_COMMANDS = new Set(["checkpoint", "diff", "hook", "log", "show", "status"]);

/** How often a daemon shows that it is still at work, and how long its client bears silence. */
export const BEAT_MS = 250;
export const PATIENCE_MS = 3000;

/** What a command's results depend on, beyond its words. */
export interface Surroundings {
  readonly env: NodeJS.ProcessEnv;
  readonly umask: number;
  readonly groups: readonly number[];
}

export interface CommandRequest extends Surroundings {
  readonly kind: "command";
  readonly call: Call;
  /** The client's build, which must be the daemon's. */
  readonly build: string;
  readonly cwd: string;
  /** Which of standard output and standard error are terminals. */
  readonly terminals: readonly (1 | 2)[];
  readonly sentAt: number;
}

/** `status` and `stop` never change, so that any version can stop any other. */
export type Request = CommandRequest | { readonly kind: "status" | "stop" };

export interface DaemonStatus {
  readonly kind: "running";
  readonly pid: number;
  readonly version: string;
  readonly socket: string;
  readonly startedAt: string;
  /** How many commands it has answered. */
  readonly served: number;
  /** The folders that it holds open. */
  readonly folders: readonly string[];
}

export interface Answer {
  readonly kind: "answer";
  readonly exitCode: number;
  /** In order, with the bytes in base64. */
  readonly output: readonly (readonly [fd: 1 | 2, content: string])[];
}

/** The last message on a connection. After "declined" the client runs the command itself. */
export type Response = Answer | DaemonStatus | { readonly kind: "declined" };

/** Comes before the response, and may hold text that shows progress. */
export interface Beat {
  readonly kind: "beat";
  readonly flash?: string;
}

export function ownSurroundings(): Surroundings {
  return { env: process.env, umask: process.umask(), groups: process.getgroups?.() ?? [] };
}

/** A message is a line of JSON. */
export function send(socket: Socket, message: Request | Response | Beat): void {
  socket.write(`${JSON.stringify(message)}\n`);
}

/** Anything that is no message ends the connection. */
export function receive<Message>(socket: Socket, onMessage: (message: Message) => void): void {
  let partial = "";
  socket.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    try {
      for (const line of lines) onMessage(JSON.parse(line));
    } catch {
      socket.destroy();
    }
  });
}
