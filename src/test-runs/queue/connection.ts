import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import type { Redis } from "ioredis";
import { CoppiceError } from "../../core/errors.js";
import { toText } from "../../core/paths.js";
import { gitAt } from "../../git/location.js";
import type { Oid } from "../../git/objects.js";
import { Remote } from "../../git/remote.js";
import type { ProjectContext } from "../../workspaces/context.js";
import type { Suite } from "../suite.js";

/** Some files of one run. */
export interface JobData {
  readonly format: typeof JOB_FORMAT;
  readonly run: string;
  /** The checkpoint, as it was pushed to the remote. */
  readonly commit: Oid;
  readonly suite: Suite;
  readonly files: readonly string[];
  readonly isolateGit?: boolean;
}

/** The key of the job's exported run. Null where nobody was waiting for it any more. */
export type JobAnswer = string | null;

export const JOB_FORMAT = 1;
export const PREFIX = "coppice";
export const POLL_MS = 200;

const [RETRY_MS, MOST_RETRIES] = [1000, 20];
const CHUNK_BYTES = 2 ** 20;
const PARCEL_LIFE_SECONDS = 3600;
/** A run that is silent for this long has died, and its jobs are dropped. */
const RUN_LIFE_SECONDS = 60;

/** One project's queue on one Redis. */
export class Connection {
  private constructor(
    readonly bullmq: typeof import("bullmq"),
    readonly redis: Redis,
    readonly name: string,
    readonly remote: Remote,
    private readonly host: string,
  ) {}

  /** `isPatient` waits out a lost connection, where otherwise commands fail. The first connection must succeed. */
  static async open(context: ProjectContext, address: string, remoteName: string | undefined, isPatient: boolean) {
    const url = parseAddress(address);
    const { repository, config } = context;
    const remote = new Remote({ ...repository, git: gitAt(repository) }, remoteName ?? config.handover.remote);
    const name = (url.hash.slice(1) || (await nameOfRepository(remote))).replace(/[^\w.-]/g, "_");
    const [bullmq, ioredis] = await loadPeers();
    url.hash = "";
    const retries = { retryStrategy: () => RETRY_MS, maxRetriesPerRequest: isPatient ? null : MOST_RETRIES };
    const redis = new ioredis.Redis(url.href, { lazyConnect: true, ...retries });
    let reason = "";
    redis.on("error", (error) => {
      reason = error.message;
    });
    await redis.connect().catch((cause) => {
      redis.disconnect();
      throw unreachable(url.host, reason || cause.message);
    });
    return new Connection(bullmq, redis, name, remote, url.host);
  }

  /** Says so where a failure is that of the connection. */
  explain(error: unknown): unknown {
    const isLost = this.redis.status !== "ready" && !(error instanceof CoppiceError);
    return isLost ? unreachable(this.host, "the connection was lost.") : error;
  }

  async keepAlive(run: string): Promise<void> {
    await this.redis.set(this.key("run", run), "", "EX", RUN_LIFE_SECONDS);
  }

  async endRun(run: string): Promise<void> {
    await this.redis.del(this.key("run", run));
  }

  async isAlive(run: string): Promise<boolean> {
    return (await this.redis.exists(this.key("run", run))) === 1;
  }

  /** Each attempt at a job has a key of its own, so one that was given up for dead can spoil nothing. */
  async putParcel(attempt: string, file: string): Promise<string> {
    const key = this.key("parcel", attempt);
    for await (const chunk of createReadStream(file, { highWaterMark: CHUNK_BYTES })) {
      await Promise.all([this.redis.rpush(key, chunk), this.redis.expire(key, PARCEL_LIFE_SECONDS)]);
    }
    return key;
  }

  async takeParcel(key: string, file: string): Promise<void> {
    const { redis } = this;
    await pipeline(async function* () {
      for (let at = 0, length = await redis.llen(key); at < length; at++) yield await redis.lindexBuffer(key, at);
    }, createWriteStream(file));
    await redis.del(key);
  }

  private key(kind: string, id: string): string {
    return `${PREFIX}:${this.name}:${kind}:${id}`;
  }
}

/** The host alone, since the URL may hold a password. */
function unreachable(host: string, reason: string): CoppiceError {
  return new CoppiceError("unreachable", `The queue at ${host} cannot be reached: ${reason}`, {
    hint: "Check the URL and its password, and that Redis or Valkey is running there.",
  });
}

function parseAddress(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url?.hostname && /^rediss?:$/.test(url.protocol)) return url;
  throw new CoppiceError("usage", "The queue must be a redis:// or rediss:// URL with a host.", {
    hint: "For example: redis://127.0.0.1:6379",
  });
}

/** The last name in the remote's URL, on which clones agree however they reach it. */
async function nameOfRepository({ git, name }: Remote): Promise<string> {
  const [url = name] = await git.lines(["ls-remote", "--get-url", "--", name]);
  if (/[/:]/.test(url))
    return toText(url)
      .replace(/(\/?\.git)?\/*$/, "")
      .replace(/.*[/:]/, "");
  throw new CoppiceError("not-found", `There is no remote "${name}", and a queue's checkpoints travel through one.`, {
    hint: "Add one with `git remote add`, or pass --remote.",
  });
}

async function loadPeers() {
  try {
    return [await import("bullmq"), await import("ioredis")] as const;
  } catch (cause) {
    if (!/MODULE_NOT_FOUND$/.test((cause as NodeJS.ErrnoException).code ?? "")) throw cause;
    throw new CoppiceError("usage", "A queue needs the packages bullmq and ioredis, which are not installed.", {
      hint: "Install them where Coppice is installed: npm install bullmq ioredis",
      cause,
    });
  }
}
