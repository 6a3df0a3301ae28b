import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { openProject } from "../dist/index.js";
import { ms, race } from "./race.js";
import { CLI, git, run } from "./shell.js";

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

export const scenarios = {
  /** From asking for the address until the first file's changes are drawn, each time with a new server and tab. */
  async page({ path }) {
    const turn = await largeTurn(path);
    const executablePath = (await run(".", "sh", ["-c", "command -v chromium"])).trim();
    // Loaded late, since a larger process is slower to start each git of the baselines.
    const { chromium } = await import("@playwright/test");
    const browser = await chromium.launch({ executablePath });
    let server;
    let url;
    let page;
    const before = async () => {
      server?.kill();
      await page?.close();
      server = spawn(process.execPath, [CLI, "ui", "--no-open", "--json"], { cwd: path });
      ({ url } = JSON.parse(await once(server.stdout, "data")));
      page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    };
    const open = async () => {
      await page.goto(`${url}#workspace=root&turn=${turn}`, { waitUntil: "commit" });
      await page.waitForFunction(
        () =>
          document.querySelector(".code.plus") &&
          document.querySelector(".toolbar").textContent.includes("2,000 files"),
      );
      await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn))));
    };
    try {
      return [["The page opens a 2,000-file diff", ms((await race({ open }, { rounds: 7, warmUp: 1, before })).open)]];
    } finally {
      server?.kill();
      await browser.close();
      await git(path, "reset -q --hard");
      await git(path, "clean -qf -- bench-*.c");
    }
  },
};
