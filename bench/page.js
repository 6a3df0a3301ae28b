import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { openProject } from "../dist/index.js";
import { ms, race } from "./race.js";
import { CLI, git, run } from "./shell.js";
import { withStage } from "./stage.js";

const FILES = 2000;

/** One turn that adds a line to 2,000 of the corpus's files. A smaller corpus gets new files too. */
async function largeTurn(path) {
  const sources = (await git(path, "ls-files")).split("\n").filter((file) => file.endsWith(".c"));
  const project = await openProject(path, { watch: false });
  const edit = () => {
    for (let at = 0; at < FILES; at++) appendFileSync(join(path, sources[at] ?? `bench-${at}.c`), `/* edit ${at} */\n`);
  };
  const turn = project.workspace("root").turn({}, edit);
  return (await turn.finally(() => project.close())).id;
}

async function withBrowser(work) {
  const executablePath = await run(".", "sh", ["-c", "command -v chromium"]);
  // Loaded late, since a larger process is slower to start each git of the baselines.
  const { chromium } = await import("@playwright/test");
  const browser = await chromium.launch({ executablePath });
  return work(() => browser.newPage({ viewport: { width: 1440, height: 900 } })).finally(() => browser.close());
}

async function serve(cwd) {
  const server = spawn(process.execPath, [CLI, "ui", "--no-open", "--json"], { cwd });
  const exited = once(server, "exit");
  const { url } = JSON.parse(await once(server.stdout, "data"));
  return { url, stop: () => server.kill() && exited };
}

/** From asking for an address until what `selector` names is drawn. */
async function draw(page, url, selector) {
  await page.goto(url, { waitUntil: "commit" });
  await page.waitForFunction((selector) => document.querySelector(selector), selector);
  await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn))));
}

/** Gives each view something to show, and answers with its address and a part that comes last. */
async function prepareViews({ editorOf }, project) {
  await project.createWorkspace("gone");
  await project.removeWorkspace("gone");
  const workspace = await project.createWorkspace("fix");
  const edit = editorOf(workspace.path);
  let turn;
  for (const _ of Array(30)) turn = (await workspace.turn({ label: "edit five files" }, edit)).id;
  const run = await project.tests.run({ workspace: "fix", workers: 2 });
  const views = {
    "the workspaces": ["", ".row .lines"],
    "a timeline of 30 turns, with the newest one's diff": ["workspace=fix", ".code.plus"],
    "the working files": [`workspace=fix&from=${turn}`, ".code.plus"],
    "the test runs": ["view=runs", ".row"],
    "one test run": [`view=runs&run=${run.id}`, ".paths a"],
    "the removed workspaces": ["view=removed", ".row"],
  };
  return { views, edit };
}

export const scenarios = {
  /** Each time with a new server and tab. */
  async page({ path }) {
    const turn = await largeTurn(path);
    let server;
    let page;
    const open = () => draw(page, `${server.url}#workspace=root&turn=${turn}`, ".code.plus");
    try {
      return await withBrowser(async (newPage) => {
        const before = async () => {
          await Promise.all([server?.stop(), page?.close()]);
          [server, page] = [await serve(path), await newPage()];
        };
        const times = await race({ open }, { rounds: 7, warmUp: 1, before });
        assert.match(await page.textContent(".toolbar"), /2,000 files/);
        return [["The page opens a 2,000-file diff", ms(times.open)]];
      });
    } finally {
      await server?.stop();
      await git(path, "reset -q --hard");
      await git(path, "clean -qf -- bench-*.c");
    }
  },

  /** Each in a new tab, after five more edits, from one server that has shown it before. */
  views: (corpus) =>
    withStage(corpus, async (project) => {
      const { views, edit } = await prepareViews(corpus, project);
      const server = await serve(project.path);
      let page;
      const opener = ([title, [view, selector]]) => [title, () => draw(page, `${server.url}#${view}`, selector)];
      const times = await withBrowser((newPage) => {
        const before = async () => {
          await page?.close();
          page = await newPage();
          edit();
        };
        return race(Object.fromEntries(Object.entries(views).map(opener)), { rounds: 5, before, each: true });
      }).finally(server.stop);
      return Object.entries(times).map(([title, taken]) => [`The page opens ${title}`, ms(taken)]);
    }),
};
