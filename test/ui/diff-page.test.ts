import { expect, test } from "vitest";
import { png } from "../evidence/support.js";
import { sandbox } from "../support/sandbox.js";
import { labelledTurn, soon, withChromium } from "./support.js";

const open = withChromium();
const numbered = (count) => Array.from({ length: count }, (_, at) => `const line${at + 1} = "old";\n`).join("");
const card = (page, path) => page.locator(".card", { has: page.getByRole("heading", { name: path }) });

test("a diff is highlighted, unfolds, splits, and takes any two ends", async () => {
  const repo = await sandbox({}, { "src/code.ts": numbered(30) });
  await labelledTurn(repo, "first", { "other.txt": "other\n" });
  await labelledTurn(repo, "second", { "src/code.ts": numbered(30).replace('15 = "old"', '15 = "new"') });
  repo.write({ "unsaved.txt": "unsaved" });
  const { page } = await open(repo, "workspace=root");
  await soon(page.getByRole("heading", { level: 1 })).toHaveText("second #3");
  await soon(page.locator(".code.plus .hljs-keyword")).toHaveText("const");
  await soon(page.locator("mark")).toHaveText(["old", "new"]);
  await page.getByRole("button", { name: "11 unchanged lines" }).click();
  await page.getByRole("button", { name: "12 unchanged lines" }).click();
  await soon(page.locator("td.code")).toHaveCount(31);
  await page.keyboard.press("s");
  await soon(page.locator("tr:has(.plus) .code")).toHaveText(['const line15 = "old";', 'const line15 = "new";']);

  await page.getByLabel("Compare from").selectOption("1");
  await soon(page.locator(".card h3")).toHaveText(["src/code.ts", "other.txt"]);
  await page.getByLabel("Compare to").selectOption("");
  await soon(card(page, "unsaved.txt").locator(".code")).toHaveText("unsavedno line break");
  repo.write({ "unsaved.txt": "since\n" });
  await page.getByRole("button", { name: "Refresh" }).click();
  await soon(card(page, "unsaved.txt").locator(".code")).toHaveText("since");
  await page.getByLabel("Filter files").fill("SRC\\");
  await soon(page.locator(".card h3")).toHaveText(["src/code.ts"]);
  await page.reload();
  await soon(page.getByRole("button", { name: "Split" })).toHaveAttribute("aria-pressed", "true");
});

test("pictures, renames, modes, links, line endings, odd names and private files each show as what they are", async () => {
  const repo = await sandbox(
    {},
    { "a.png": png(1, 4, 3), "old.txt": numbered(9), "run.sh": "x\n", "crlf.txt": "x\n", link: "was a file\n" },
  );
  await repo.workspace.turn({}, () => {
    repo.write({ "a.png": png(2, 8, 5), "crlf.txt": "x\r\n", ".env": "KEY=hunter2", "data.bin": "\0" });
    repo.sh(
      `mv old.txt new.txt; echo more >> new.txt; chmod +x run.sh; ln -sf run.sh link; echo latin > "$(printf 'caf\\351')"`,
    );
  });
  const { page } = await open(repo, "workspace=root", { viewport: { width: 1440, height: 2400 } });
  await soon(card(page, "a.png").locator("figcaption")).toHaveText(["Before 4 × 3", "After 8 × 5"]);
  await soon(card(page, "old.txt → new.txt").locator(".code.plus")).toHaveText("more");
  await soon(card(page, "run.sh")).toContainText("644 → 755");
  await soon(card(page, "link").locator(".code")).toContainText(["was a file", "run.sh"]);
  await soon(card(page, "crlf.txt").locator(".ending")).toHaveText(["LF", "CRLF"]);
  await soon(card(page, "caf").locator(".code")).toHaveText("latin");
  await soon(card(page, "data.bin")).toContainText("binary");
  await soon(card(page, ".env")).toContainText("private");
  expect(await page.content()).not.toContain("hunter2");
});

test("markup in a label, a name, a diff or an SVG stays text", async () => {
  const markup = "<img src=x onerror=window.ran=1>";
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="7"><script>top.ran=1</script></svg>';
  const repo = await sandbox();
  await labelledTurn(repo, markup, { [`${markup}/${markup}.html`]: `${markup} &amp; \u202e\n`, "x.svg": svg });
  const { page } = await open(repo, "workspace=root");
  await soon(page.getByRole("heading", { level: 1 })).toContainText(markup);
  await soon(card(page, markup).locator(".hljs-name")).toHaveText("img");
  await soon(card(page, markup).locator(".code")).toHaveText(`${markup} &amp; ‹U+202E›`);
  await soon(card(page, "x.svg").locator("figcaption")).toHaveText("Added 9 × 7");
  await page.keyboard.press("v");
  await soon(page.getByRole("dialog")).toContainText(markup);
  expect(await page.evaluate(() => [window.ran, document.querySelector("[onerror]")])).toEqual([undefined, null]);
});

test("of 2,000 files only those near the screen are loaded, and a large one only when asked", async () => {
  const repo = await sandbox();
  const files = Array.from({ length: 1999 }, (_, at) => [`many/${String(at).padStart(4, "0")}.txt`, `file ${at}\n`]);
  await labelledTurn(repo, "many", { ...Object.fromEntries(files), "z-large.txt": numbered(900) });
  const { page, requests } = await open(repo, "workspace=root");
  const loads = () => requests.filter((path) => path === "/api/hunks").length;
  await soon(page.getByText("2,000 files changed")).toBeVisible();
  await soon(card(page, "0001.txt").locator(".code")).toHaveText("file 1");
  await page.keyboard.press("n");
  await soon(page.locator(".tree [aria-current]")).toHaveText("0001.txt");
  await page.keyboard.press("PageDown");
  await soon(page.locator(".tree [aria-current]")).not.toHaveText("0001.txt");
  await page.locator(".tree").evaluate((tree) => tree.scrollTo(0, tree.scrollHeight));
  await page.locator(".tree").getByText("z-large.txt").click();
  await soon(card(page, "z-large.txt")).toContainText("900 changed lines");
  await soon(card(page, "z-large.txt")).toBeInViewport();
  expect(loads()).toBeLessThan(100);
  await page.getByRole("button", { name: "Load diff" }).click();
  await soon(card(page, "z-large.txt").locator(".code")).toHaveCount(900);
});
