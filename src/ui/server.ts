import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { basename } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { html } from "hono/html";
import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { describeFailure } from "../cli/failure.js";
import type { KeptProject } from "../cli/kept-project.js";
import { CoppiceError, type ErrorCode } from "../index.js";
import { api } from "./api.js";
import { Guard } from "./guard.js";

export interface PageServer {
  /** With the token. */
  readonly url: string;
  /** An address that works once, for a browser's command line. */
  launchUrl(): string;
  close(): Promise<void>;
}

const LOOPBACK = "127.0.0.1";

const ASSETS = {
  "page.js": "text/javascript",
  "highlighter.js": "text/javascript",
  "page.css": "text/css",
  "icon.svg": "image/svg+xml",
};

const STATUS: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  usage: 400,
  "not-found": 404,
  refused: 409,
  conflict: 409,
  "too-large": 413,
  busy: 503,
};

/** Serves the page on loopback. Port 0 takes any free one. */
export async function servePage(kept: KeptProject, port = 0): Promise<PageServer> {
  const guard = new Guard();
  const app = application(kept, await kept.use(({ path }) => basename(path)), guard);
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(port, LOOPBACK), "listening").catch((cause) => {
    const isTaken = cause.code === "EADDRINUSE";
    throw new CoppiceError(
      isTaken ? "busy" : "usage",
      `Port ${port} ${isTaken ? "is taken" : `cannot be used (${cause.code})`}.`,
      {
        hint: "Name another, or leave out --port to get a free one.",
        cause,
      },
    );
  });
  const origin = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  return {
    url: `${origin}/?token=${guard.token}`,
    launchUrl: () => `${origin}/?ticket=${guard.newTicket()}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

function application(kept: KeptProject, title: string, { middleware, token }: Guard): Hono {
  const app = new Hono().use(middleware).route("/api", api(kept));
  app.get("/", (request) => request.html(shell(title, token)));
  for (const [name, type] of Object.entries(ASSETS)) {
    // Read now, so that an upgrade under a running server cannot give the page a script of another version.
    const content = readFileSync(createRequire(import.meta.url).resolve(`#page/${name}`), "utf8");
    app.get(`/${name}`, (request) => request.body(content, 200, { "Content-Type": `${type}; charset=utf-8` }));
  }
  return app.onError((error, request) => {
    if (error instanceof HTTPException) return error.getResponse();
    const failure = describeFailure(error);
    return request.json(failure, STATUS[failure.code] ?? 500);
  });
}

function shell(project: string, token: string) {
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${project} &middot; Coppice</title>
<link rel="icon" href="/icon.svg?token=${token}">
<link rel="stylesheet" href="/page.css?token=${token}">
<script type="module" src="/page.js?token=${token}"></script>
<body data-project="${project}"><noscript>This page needs JavaScript.</noscript></body>
</html>`;
}
