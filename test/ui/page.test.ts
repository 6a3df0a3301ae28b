import { expect, test } from "vitest";
import { recordMissedTurn } from "../../src/index.js";
import { png } from "../evidence/support.js";
import { sandbox } from "../support/sandbox.js";
import { labelledTurn, soon, withChromium } from "./support.js";

const open = withChromium();
const title = (page) => page.getByRole("heading", { level: 1 });
const confirm = (page, name) => page.getByRole("dialog").getByRole("button", { name }).click();

test("a turn appears as it runs and ends, and neither takes the screen nor loads anything", async () => {
  const repo = await sandbox();
  const { page, requests, server } = await open(repo, "workspace=root");
  await soon(page.getByText("No checkpoints here yet")).toBeVisible();
  await repo.checkpoint();
  await soon(title(page)).toHaveText("Checkpoint #1");
  await soon(page.getByRole("button", { name: "Restore" })).toBeVisible();
  const loads = () => requests.filter((path) => path.startsWith("/api/"));
  const before = loads();
  const timeline = page.getByRole("list", { name: "Timeline" });
  await repo.workspace.turn({ label: "fix login" }, async () => {
    await soon(timeline).toContainText(/fix login.*running/);
    repo.write({ "a.txt": "one\nmore\n" });
  });
  await soon(timeline).toContainText("fix login#2");
  await soon(title(page)).toHaveText("Checkpoint #1");
  expect(loads()).toEqual(before);
  await recordMissedTurn(repo.path, { label: "lost" }, new Error("no room"));
  await soon(timeline).toContainText(/lostNo checkpoint.*no room/);
  await page.keyboard.press("k");
  await soon(title(page)).toHaveText("fix login #2");
  await server.close();
  await soon(page.getByRole("alert").first()).toContainText("Coppice is not answering");
});

test("a long timeline is paged, and a wrong address says what is wrong", async () => {
  const repo = await sandbox();
  for (let id = 1; id <= 23; id++) await repo.checkpoint(repo.write({ "a.txt": `${id}\n` }));
  const { page, server } = await open(repo, "workspace=root");
  await page.getByRole("button", { name: "Show older" }).click();
  await soon(page.locator(".entry .number")).toHaveText(Array.from({ length: 23 }, (_, at) => `#${23 - at}`));
  await page.goto(`${server.url}#workspace=root&turn=99`);
  await soon(page.getByRole("alert")).toContainText("has no checkpoint 99");
  await page.goto(`${server.url}#workspace=nope`);
  await soon(page.getByRole("alert")).toContainText('There is no workspace "nope"');
});

test("restore, undo and revert change nothing until their preview is confirmed", async () => {
  const repo = await sandbox();
  const first = await labelledTurn(repo, "first", { "a.txt": "first\n" });
  await labelledTurn(repo, "second", { "new.txt": "second\n" });
  repo.commit();
  const { page } = await open(repo, `workspace=root&turn=${first}`);
  const dialog = page.getByRole("dialog");
  await page.getByRole("button", { name: "Restore" }).click();
  await soon(dialog.getByRole("alert")).toContainText("would move HEAD");
  await soon(dialog.getByRole("button", { name: "Restore" })).toBeDisabled();
  await dialog.getByLabel("Working files only").check();
  await soon(dialog.getByRole("listitem")).toHaveText("new.txtdeleted");
  expect(repo.exists("new.txt")).toBe(true);
  await confirm(page, "Restore");
  await soon(page.locator(".toast")).toContainText("Restored");
  expect(repo.exists("new.txt")).toBe(false);

  await page.getByRole("button", { name: "Undo restore" }).click();
  await confirm(page, "Undo");
  await soon(dialog).toBeHidden();
  expect(repo.read("new.txt")).toBe("second\n");

  repo.write({ "a.txt": "later\n" });
  await page.keyboard.press("v");
  await soon(dialog.getByRole("listitem")).toHaveText("a.txtconflict");
  await soon(dialog.getByRole("button", { name: "Revert" })).toBeDisabled();
  await page.keyboard.press("Escape");
  await soon(dialog).toBeHidden();
  repo.write({ "a.txt": "first\n" });
  await page.getByRole("button", { name: "Revert" }).click();
  await confirm(page, "Revert");
  await soon(dialog).toBeHidden();
  expect([repo.read("a.txt"), repo.read("new.txt")]).toEqual(["one\n", "second\n"]);
});

test("workspaces show their overlaps, and one can be forked, and recovered once it is removed", async () => {
  const repo = await sandbox();
  const [auth, cart] = [await repo.newWorkspace("auth"), await repo.newWorkspace("cart")];
  await labelledTurn(auth, "fix login", { "a.txt": "auth\n" });
  const { page } = await open(repo);
  const row = (name) => page.locator(".row", { has: page.locator(".name", { hasText: name }) });
  await soon(row("auth")).toContainText("fix login");
  await labelledTurn(cart, "add tax", { "a.txt": "cart\n" });
  await soon(row("auth").getByRole("note")).toContainText(/cart.*a\.txt/);

  await row("auth").locator(".name").click();
  await soon(page.locator(".card").getByRole("link")).toHaveText("also changed in cart");
  await page.getByRole("button", { name: "Fork" }).click();
  await page.getByLabel("Name").fill("cart");
  await soon(page.getByRole("dialog").getByRole("alert")).toContainText('"cart" already');
  await page.getByLabel("Name").fill("try/again");
  await confirm(page, "Fork");
  await soon(page.locator(".switcher [aria-current=page]")).toHaveText("try/again");
  expect(auth.beside("try").read("again/a.txt")).toBe("auth\n");

  await page.getByRole("link", { name: "Removed" }).click();
  await soon(page.getByText("Nothing has been removed")).toBeVisible();
  await repo.project.removeWorkspace("cart");
  await row("cart").getByRole("button", { name: "Recover" }).click();
  await confirm(page, "Recover");
  await soon(title(page)).toContainText("add tax");
  expect(cart.read("a.txt")).toBe("cart\n");
});

test("a test run shows its shards, its failure and its screenshot, and no private file", async () => {
  const opening = 'const test = require("node:test"), fs = require("node:fs");';
  const screenshot = `fs.writeFileSync("fail.png", "${png(9, 6, 4).toString("base64")}", "base64"); fs.writeFileSync(".env", "KEY=1");`;
  const repo = await sandbox(
    {},
    {
      "good.test.js": `${opening} test("passes", () => {});`,
      "bad.test.js": `${opening} test("<b>breaks</b>", () => { ${screenshot} throw new Error("<i>no</i>"); });`,
    },
  );
  const { page, server } = await open(repo, "view=runs");
  await soon(page.getByText("No test runs yet")).toBeVisible();
  const { id, failures } = await repo.project.tests.run({ runner: "node", workers: 2 });
  await page.getByRole("link", { name: "1 failed, 1 passed" }).click();
  await soon(page.locator(".shard")).toHaveCount(2);
  await soon(page.locator(".bar .failed")).toHaveAttribute("title", /bad\.test\.js/);
  await soon(page.locator(".failure")).toContainText(/<b>breaks<\/b>.*<i>no<\/i>/s);
  await soon(page.locator(".gallery img")).toHaveJSProperty("naturalWidth", 6);
  await soon(page.locator("main")).not.toContainText(".env");
  const secret = await page.request.get(
    server.address("/api/evidence/file", { run: id, path: `${failures[0].worker}/.env` }),
  );
  expect(secret.status()).toBe(409);
});

test("the keyboard reaches a workspace, the other theme and the list of keys", async () => {
  const repo = await sandbox();
  await repo.newWorkspace("auth");
  const { page } = await open(repo, "", { colorScheme: "dark" });
  const isDark = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128);
  await soon(page.locator(".row")).toHaveCount(2);
  for (const key of ["j", "j", "Enter"]) await page.keyboard.press(key);
  await soon(page).toHaveTitle(/^auth/);
  await soon(page.locator(".switcher a")).toHaveCount(2);
  await page.keyboard.press("]");
  await soon(page).toHaveTitle(/^root/);
  expect(await isDark()).toBe(true);
  await page.keyboard.press("t");
  await soon.poll(isDark).toBe(false);
  await page.keyboard.press("?");
  await soon(page.getByRole("dialog", { name: "Keyboard shortcuts" })).toBeVisible();
});
