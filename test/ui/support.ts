import { execFileSync } from "node:child_process";
import { request as httpRequest } from "node:http";
import { type Browser, chromium, expect as expectSoon } from "@playwright/test";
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
  beforeAll(async () => {
    const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
    browser = await chromium.launch({ executablePath });
  });
  afterAll(() => browser?.close());
  return async (repo, view = "", options = {}) => {
    const server = await serve(repo);
    const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, ...options });
    const faults = [];
    const requests = [];
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => requests.push(new URL(request.url()).pathname));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(`${server.url}#${view}`);
    return { page, server, requests };
  };
}

export async function labelledTurn(folder, label, files) {
  return (await folder.workspace.turn({ label }, () => folder.write(files))).id;
}
