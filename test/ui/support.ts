import { execFileSync } from "node:child_process";
import { request as httpRequest } from "node:http";
import { type Browser, chromium, expect as expectSoon, type Page } from "@playwright/test";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { KeptProject } from "../../src/cli/kept-project.js";
import { servePage } from "../../src/ui/server.js";

/** Waits for what it asserts. */
export const soon = expectSoon.configure({ timeout: 60_000 });

/** Serves a project that it opens for itself, so that it learns of changes as from another process. */
export async function serve(repo) {
  const kept = new KeptProject(() => repo.path, { watch: false, background: false });
  const server = await servePage(kept);
  onTestFinished(() => server.close().then(() => kept.close()));
  const { origin, searchParams } = new URL(server.url);
  const address = (path, query = {}) =>
    `${origin}${path}?${new URLSearchParams({ token: searchParams.get("token"), ...query })}`;
  return { ...server, origin, address };
}

/** Unlike `fetch`, it sends any header, and counts the bytes on the wire. */
export function send(url, { body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const request = httpRequest(url, { agent: false, ...options }, (response) => {
      let text = "";
      response.setEncoding("utf8").on("data", (chunk) => {
        text += chunk;
      });
      response.on("error", () => {});
      onTestFinished(() => void request.destroy());
      resolve({
        status: response.statusCode,
        headers: response.headers,
        whole: new Promise((ended) => response.on("end", () => ended(text))),
        bytes: () => request.socket.bytesRead,
        messages: () =>
          [...text.matchAll(/^data: (.*)\n(?:id: (.*)\n)?\n/gm)].map(([, data, id]) => ({ ...JSON.parse(data), id })),
      });
    });
    request.on("error", reject).end(body);
  });
}

/** Gives a function that opens the page of a project. A script error or a breach of its policy fails the test. */
export function withChromium() {
  let browser: Browser;
  // One tab serves all of a file's tests, since each new one starts processes of its own.
  let page: Page;
  beforeAll(async () => {
    const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
    browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-software-rasterizer"] });
    page = await browser.newPage();
    page.setDefaultTimeout(60_000);
  });
  afterAll(() => browser?.close());
  return async (repo, view = "", { viewport = { width: 1440, height: 860 }, colorScheme = "light" } = {}) => {
    const server = await serve(repo);
    await Promise.all([
      page.setViewportSize(viewport),
      page.emulateMedia({ colorScheme }),
      page.context().clearCookies(),
    ]);
    const faults = [];
    const requests = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => requests.push(new URL(request.url()).pathname));
    onTestFinished(() => {
      for (const event of ["pageerror", "console", "request"]) page.removeAllListeners(event);
      expect(faults).toEqual([]);
    });
    await page.goto(`${server.url}#${view}`);
    return { page, server, requests };
  };
}

export async function labelledTurn(folder, label, files) {
  return (await folder.workspace.turn({ label }, () => folder.write(files))).id;
}
