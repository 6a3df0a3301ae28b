import { setTimeout } from "node:timers/promises";
import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { type SSEStreamingApi, streamSSE } from "hono/streaming";
import { boolean, int, enum as oneOf, optional, strictObject, string } from "zod/mini";
import type { KeptProject } from "../cli/kept-project.js";
import { CoppiceError, type PathInput, type Project } from "../index.js";
import { act } from "./actions.js";
import { Diffs } from "./diffs.js";
import { Follower, Watch } from "./live.js";
import { mediaTypeOf } from "./media.js";
import type { Action, Range } from "./protocol.js";
import { readEntries } from "./timeline.js";

interface Served {
  Variables: { project: Project };
}

const POLL_MS = 200;
/** With hundreds of workspaces a look takes a while, and an open page must not keep the machine busy. */
const REST_PER_WORK = 20;
const LONGEST_REST_MS = 1000;

const actionSchema = strictObject({
  kind: oneOf(["restore", "revert", "undo", "fork", "recover"]),
  workspace: string(),
  id: optional(int()),
  name: optional(string()),
  files: optional(boolean()),
  head: optional(boolean()),
  dryRun: boolean(),
});

/** Everything that the page asks for. Only a POST changes anything. */
export function api(kept: KeptProject) {
  const diffs = new Diffs(kept);
  // Whoever opens a diff that fails is told then.
  kept.use((project) => diffs.anticipate(project)).catch(() => {});
  const watch = new Watch();
  const listWorkspaces = oneAtATime(() => kept.use((project) => project.listWorkspaces()));
  const workspaceOf = (request: Context<Served>) => request.var.project.workspace(text(request, "workspace"));
  return new Hono<Served>()
    .get("/live", (request) => {
      const cursor = wholeNumber("cursor", request.req.header("last-event-id") ?? request.req.query("cursor"));
      const follower = new Follower(watch, diffs, request.req.query("workspace"), cursor);
      return streamSSE(request, (stream) => follow(kept, follower, stream));
    })
    .use((request, next) =>
      kept.use((project) => {
        request.set("project", project);
        return next();
      }),
    )
    .get("/workspaces", async (request) => request.json(await listWorkspaces()))
    .get("/removed", (request) => request.json(request.var.project.removedWorkspaces()))
    .get("/entries", async (request) =>
      request.json(await readEntries(workspaceOf(request), diffs, { before: number(request, "before") })),
    )
    .get("/checkpoint", async (request) => {
      const id = number(request, "id") ?? 0;
      const { checkpoints } = await workspaceOf(request).log({ before: id + 1, limit: 1 });
      return request.json(checkpoints.find((checkpoint) => checkpoint.id === id) ?? null);
    })
    .get("/diff", async (request) => request.json(await diffs.files(rangeOf(request))))
    .get("/hunks", async (request) => request.json(await diffs.hunks(rangeOf(request), pathsOf(request))))
    .get("/lines", async (request) => request.json(await diffs.linesAfter(rangeOf(request), pathsOf(request)[0])))
    .get("/side/:side{before|after}", async (request) => {
      const [path] = pathsOf(request);
      const side = request.req.param("side") as "before" | "after";
      return inert(request, String(path), await diffs.side(rangeOf(request), side, path));
    })
    .get("/runs", async (request) => request.json(await request.var.project.tests.list()))
    .get("/run", async (request) => request.json(await request.var.project.tests.show(text(request, "run"))))
    .get("/evidence", async (request) => request.json(await request.var.project.evidence.files(text(request, "run"))))
    .get("/evidence/file", async (request) => {
      const file = await request.var.project.evidence.read(text(request, "run"), text(request, "path"));
      if (!file.private) return inert(request, file.path, file.content);
      throw new CoppiceError("refused", `${file.path} is private.`, { hint: "It is in the run's folder." });
    })
    .post("/action", bodyLimit({ maxSize: 4096 }), async (request) => {
      const action: Action | undefined = actionSchema.safeParse(await request.req.json().catch(() => {})).data;
      if (action === undefined) throw badRequest("The body is not an action.");
      return request.json(await act(request.var.project, action));
    });
}

async function follow(kept: KeptProject, follower: Follower, stream: SSEStreamingApi): Promise<void> {
  while (!stream.aborted) {
    const began = performance.now();
    const update = await follower.next(kept);
    if (update) await stream.writeSSE({ data: JSON.stringify(update), id: follower.cursor?.toString() });
    const work = update ? 0 : performance.now() - began;
    await setTimeout(Math.min(LONGEST_REST_MS, Math.max(POLL_MS, REST_PER_WORK * work)), undefined, { ref: false });
  }
}

/** Calls that come while `work` runs share one later run, so each answer is fresh and none piles up. */
function oneAtATime<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    next ??= running.then(() => {
      next = undefined;
      return work();
    });
    running = next.catch(() => {});
    return next;
  };
}

/** Sends a user's file so that no browser runs it, even if it is opened in a tab of its own. */
function inert(request: Context, path: string, content: Uint8Array): Response {
  const type = mediaTypeOf(path);
  const isDownload = type === undefined ? content.subarray(0, 8000).includes(0) : type.includes("svg");
  const name = encodeURIComponent(path.slice(path.lastIndexOf("/") + 1)).replaceAll("'", "%27");
  return request.body(content as Uint8Array<ArrayBuffer>, 200, {
    "Content-Type": type ?? "text/plain; charset=utf-8",
    "Content-Disposition": `${isDownload ? "attachment" : "inline"}; filename*=UTF-8''${name}`,
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
  });
}

function rangeOf(request: Context): Range {
  const [turn, from, to] = ["turn", "from", "to"].map((name) => number(request, name));
  return { workspace: text(request, "workspace"), turn, from, to };
}

/** A file's path, then its old one if it was renamed. Either may come in Base64, if it is not UTF-8. */
function pathsOf(request: Context): [PathInput, ...PathInput[]] {
  const [path, old] = ["path", "old"].map((name) => {
    const base64 = request.req.query(`${name}Base64`);
    return base64 === undefined ? request.req.query(name) : Buffer.from(base64, "base64");
  });
  if (path === undefined) throw badRequest('"path" is missing.');
  return old === undefined ? [path] : [path, old];
}

function text(request: Context, name: string): string {
  const value = request.req.query(name);
  if (value === undefined) throw badRequest(`"${name}" is missing.`);
  return value;
}

function number(request: Context, name: string): number | undefined {
  return wholeNumber(name, request.req.query(name));
}

function wholeNumber(name: string, value: string | undefined): number | undefined {
  if (value === undefined || /^\d{1,15}$/.test(value)) return value === undefined ? undefined : Number(value);
  throw badRequest(`"${name}" must be a checkpoint's number.`);
}

function badRequest(message: string): CoppiceError {
  return new CoppiceError("usage", message, { hint: "Check the address, or start again from the list of workspaces." });
}
