import { existsSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import manifest from "../../package.json" with { type: "json" };
import { BUNDLE } from "../cli/installation.js";
import { buildOfThisProcess } from "./client.js";
import { type Claim, claimSocket } from "./listen.js";
import { OpenProjects } from "./open-projects.js";
import {
  BEAT_MS,
  type CommandRequest,
  type DaemonStatus,
  ownSurroundings,
  PATIENCE_MS,
  type Request,
  type Response,
  receive,
  send,
} from "./protocol.js";
import { serveCommand } from "./serve-command.js";
import { socketIn } from "./socket.js";
import { attemptFileIn } from "./start.js";
import { keyOf } from "./surroundings.js";

export type ExitReason = "asked" | "idle" | "outdated" | "displaced";

const CHECK_EVERY_MS = 1000;
/** A daemon that was started in unusual surroundings makes way once it has been of no use for this long. */
const MAKE_WAY_AFTER_MS = 60_000;
const DECLINED = { kind: "declined" } as const;

/** Holds one project open, and answers commands for it until it has a reason to exit. */
export class Daemon {
  private readonly projects: OpenProjects;
  private readonly server = createServer((socket) => this.accept(socket));
  private readonly build = buildOfThisProcess();
  private readonly surroundings = keyOf(ownSurroundings());
  private readonly startedAt = new Date().toISOString();
  private readonly running = new Set<Promise<unknown>>();
  private readonly reason: Promise<ExitReason>;
  private exit!: (reason: ExitReason) => void;
  private claim: Claim | undefined;
  private servedAt = Date.now();
  private served = 0;

  constructor(
    private readonly store: string,
    private readonly idleMs: number,
  ) {
    this.projects = new OpenProjects(store, idleMs);
    this.reason = new Promise((resolve) => {
      this.exit = resolve;
    });
  }

  /** `top` is the workspace to make ready first. */
  async run(top: string): Promise<ExitReason> {
    const timer = setInterval(() => this.check(), CHECK_EVERY_MS);
    try {
      this.claim = await claimSocket(this.server, this.store);
      rmSync(attemptFileIn(this.store), { force: true });
      if (this.claim === undefined) return "displaced";
      void this.projects.warm(top).catch(() => {});
      return await this.reason;
    } finally {
      clearInterval(timer);
      this.claim?.release();
      this.server.close();
      await this.finish();
    }
  }

  /** Commands that have begun are finished. The socket goes at once, so that a successor can start. */
  stop(reason: ExitReason): void {
    this.claim?.release();
    this.exit(reason);
  }

  private async finish(): Promise<void> {
    await Promise.allSettled(this.running);
    await this.projects.close();
  }

  private check(): void {
    if (this.claim?.isHeld() === false) this.stop("displaced");
    else if (!existsSync(BUNDLE) || buildOfThisProcess() !== this.build) this.stop("outdated");
    else if (this.running.size > 0) return;
    else if (Date.now() - this.servedAt > this.idleMs) this.stop("idle");
    else this.projects.prune();
  }

  private accept(socket: Socket): void {
    // A client that never speaks must not keep the process alive.
    socket.on("error", () => {}).setTimeout(PATIENCE_MS, () => socket.destroy());
    receive<Request>(socket, (request) => {
      const beat = setInterval(() => send(socket, { kind: "beat" }), BEAT_MS);
      void this.respond(request, socket)
        .catch(() => DECLINED)
        .then((response) => {
          clearInterval(beat);
          send(socket, response);
          socket.end();
        });
    });
  }

  private async respond(request: Request, socket: Socket): Promise<Response> {
    if (request.kind === "stop") {
      this.stop("asked");
      // Whoever asked may be about to delete the project.
      await this.finish();
    }
    if (request.kind !== "command") return this.status();
    if (!this.accepts(request)) return DECLINED;
    const gone = new AbortController();
    socket.once("close", () => gone.abort());
    const flash = (text: string) => send(socket, { kind: "beat", flash: text });
    const work = serveCommand(request, this.projects, { signal: gone.signal, flash });
    this.running.add(work);
    const answer = await work.finally(() => this.running.delete(work));
    this.served++;
    this.servedAt = Date.now();
    return answer;
  }

  private accepts(request: CommandRequest): boolean {
    // Its client has given up and run it, and later commands may have followed.
    if (Date.now() - request.sentAt > PATIENCE_MS / 2) return false;
    if (request.build !== this.build) this.stop("outdated");
    else if (keyOf(request) === this.surroundings) return true;
    else if (Date.now() - this.servedAt > MAKE_WAY_AFTER_MS) this.stop("outdated");
    return false;
  }

  private status(): DaemonStatus {
    const { startedAt, served, store, projects } = this;
    const { version } = manifest;
    return {
      kind: "running",
      pid: process.pid,
      version,
      socket: socketIn(store),
      startedAt,
      served,
      folders: projects.folders,
    };
  }
}
