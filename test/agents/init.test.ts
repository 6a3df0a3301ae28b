import { statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { parse } from "jsonc-parser";
import { describe, expect, test } from "vitest";
import { AGENTS, CLIENTS, initProject } from "../../src/index.js";
import { settingsFormat } from "../../src/workspaces/hooks/settings-format.js";
import { sandbox, scratchFolder } from "../support/sandbox.js";
import { environmentWith, PAYLOADS, turnsOf } from "./support.js";

const settingsOf = (folder, file = ".claude/settings.json") => parse(folder.read(file));
const agentsIn = ({ hooks }) => hooks.map(({ agent }) => agent);

test("init finds agents by their programs and settings, is repeatable, and can be taken back", async () => {
  const repo = await sandbox({}, { "CLAUDE.md": "", ".cursor/rules/a.mdc": "" });
  const home = scratchFolder();
  home.write({ ".gemini/settings.json": "{}" });
  const options = { env: { ...environmentWith(repo, ["coppice", "codex"]).env, HOME: home.path } };
  const before = repo.files();
  const plan = repo.json("init --dry-run", options);
  expect([plan.kind, agentsIn(plan)]).toEqual(["dry-run", ["claude", "codex", "gemini", "cursor"]]);
  expect([repo.files(), repo.exists(".git/coppice")]).toEqual([before, false]);

  expect(home.json("init", options)).toMatchObject({
    code: "refused",
    message: expect.stringContaining("home folder"),
  });

  expect(repo.screen("init", options)).toMatchInlineSnapshot(`
    "…/my prøject is now a Coppice project, with its checkpoints in …/my prøject/.git/coppice
    Added hooks for Claude Code: .claude/settings.json
    Added hooks for Codex: .codex/hooks.json
    Added hooks for Gemini CLI: .gemini/settings.json
    Added hooks for Cursor: .cursor/hooks.json
    note: Codex skips hooks until they are approved: start it here, trust the project, and run /hooks.
    note: Gemini CLI runs hooks only in a folder that you have trusted.
    note: Cursor runs hooks only in a folder that you have trusted.
    exit 0"
  `);
  const after = repo.files();
  expect(repo.json("init", options).kind).toBe("unchanged");
  expect(repo.json("init --remove --dry-run").kind).toBe("dry-run");
  expect(repo.files()).toEqual(after);
  expect(repo.json("init --remove").kind).toBe("removed");
  expect(repo.files()).toEqual(before);
});

test("what init writes is what each client expects", async () => {
  const repo = await sandbox();
  await initProject(repo.path, { agents: AGENTS });
  const group = (command, timeout) => [{ hooks: [{ type: "command", command, timeout }] }];
  expect(settingsOf(repo).hooks.Stop).toEqual(group("coppice hook claude", 120));
  expect(settingsOf(repo, ".codex/hooks.json").hooks.SessionEnd).toEqual(group("coppice hook codex", 3));
  expect(settingsOf(repo, ".gemini/settings.json").hooks.BeforeAgent).toEqual(
    group("coppice hook gemini || exit 1", 120_000),
  );
  expect(settingsOf(repo, ".cursor/hooks.json")).toMatchObject({
    version: 1,
    hooks: { stop: [{ command: "coppice hook cursor" }] },
  });
});

test("hooks for tool calls follow the setting", async () => {
  const repo = await sandbox({}, { "coppice.toml": "agents.checkpoint-tools = true" });
  await initProject(repo.path, { agents: ["claude"] });
  expect(settingsOf(repo).hooks).toHaveProperty("PostToolUse");
  repo.sh("rm coppice.toml");
  expect((await initProject(repo.path, { agents: [] })).hooks).toMatchObject([{ action: "updated" }]);
  expect(settingsOf(repo).hooks).not.toHaveProperty("PostToolUse");
});

test("where coppice is not on the PATH, the hooks still run", async () => {
  const repo = await sandbox();
  const { env } = environmentWith(repo, []);
  expect(repo.cli("init claude", { env }).stderr).toContain("not on the PATH");
  const { common, prompt } = PAYLOADS.claude(repo.path, "s");
  const { command } = settingsOf(repo).hooks.UserPromptSubmit[0].hooks[0];
  expect(repo.sh(`PATH='${env.PATH}'; ${command}`, JSON.stringify({ ...common, ...prompt }))).toBe("{}");
  expect((await repo.workspace.status()).runningTurns).toHaveLength(1);
  repo.cli("init", environmentWith(repo));
  expect(settingsOf(repo).hooks.Stop).toMatchObject([{ hooks: [{ command: "coppice hook claude" }] }]);
});

test("the OpenCode plugin passes a turn on, and gives the model its notices", async () => {
  const repo = await sandbox({}, { "a.txt": "one", "package.json": '{"type":"module"}' });
  repo.cli("init opencode", environmentWith(repo, []));
  const drive = (body) =>
    repo.sh(
      `"${process.execPath}" --input-type=module`,
      `import { Coppice } from "${pathToFileURL(repo.at(CLIENTS.opencode.file))}";
      import { writeFileSync } from "node:fs";
      const plugin = await Coppice({ directory: process.cwd() });
      const parts = [{ id: "prt_1", type: "text", text: "work" }];
      await plugin["chat.message"]({ sessionID: "s" }, { message: { id: String(process.pid) }, parts });
      ${body}`,
    );
  drive(`writeFileSync("a.txt", "two");
    plugin.event({ event: { type: "session.idle", properties: { sessionID: "s" } } });
    await plugin.dispose();
    process.exit();`);
  expect(await turnsOf(repo)).toMatchObject([{ agent: "opencode", label: "work", files: ["a.txt"] }]);
  await repo.workspace.restore(1);
  expect(drive("console.log(parts[1].text)")).toContain("The user restored these files");
});

describe("settings that are there", () => {
  const THEIRS = { type: "command", command: "make lint" };
  const hooks = { command: "coppice hook claude", events: ["UserPromptSubmit", "Stop"] };

  test.each([
    ["comments, tabs, CRLF and a byte-order mark", '\uFEFF{\r\n\t// café\r\n\t"model": "x" // mine\r\n}\r\n'],
    ["hooks of their own on one line", JSON.stringify({ hooks: { Stop: [{ hooks: [THEIRS] }] }, env: { A: "1" } })],
    ["a trailing comma and a large number", '{\n    "id": 12345678901234567890,\n}'],
    ["a second key for hooks, which is the one that counts", '{"hooks": {"Stop": []}, "hooks": {"Other": []}}'],
    ["nothing in them", "{}"],
    ["nothing but a comment", "{\n  // later\n}\n"],
  ])("with %s are kept, and come back byte for byte", async (_, text) => {
    const repo = await sandbox({}, { ".claude/settings.json": text });
    repo.sh("chmod 400 .claude/settings.json");
    await initProject(repo.path, { agents: ["claude"] });
    const { hooks: before, ...rest } = parse(text);
    const added = { hooks: [expect.objectContaining({ command: "coppice hook claude" })] };
    expect(settingsOf(repo)).toMatchObject({ ...rest, hooks: { Stop: [...(before?.Stop ?? []), added] } });
    expect(/(?<!\r)\n/.test(repo.read(".claude/settings.json"))).toBe(!text.includes("\r"));
    await repo.project.removeHooks();
    expect(repo.read(".claude/settings.json")).toBe(text);
    expect(statSync(repo.at(".claude/settings.json")).mode & 0o777).toBe(0o400);
  });

  test("lose only Coppice's handlers, wherever those have been moved", () => {
    const handler = fc.constantFrom(THEIRS, { type: "command", command: hooks.command });
    const groups = fc.array(
      fc.record({ matcher: fc.constant("*"), hooks: fc.array(handler, { minLength: 1, maxLength: 3 }) }),
      { minLength: 1, maxLength: 3 },
    );
    const theirsIn = (text) => JSON.stringify(parse(text)).split(THEIRS.command).length;
    const property = fc.property(
      fc.record({ Stop: groups, Other: groups }),
      fc.constantFrom(0, 2, "\t"),
      fc.constantFrom("", ' // "why"\n', "/* why */"),
      (table, indent, comment) => {
        const text = JSON.stringify({ hooks: table }, null, indent).replace(/([[,])(\s*\{)/g, `$1${comment}$2`);
        const [added, removed] = [hooks, undefined].map((wanted) => settingsFormat.write(text, "claude", wanted));
        expect(new Set(settingsFormat.read(added, "claude").events)).toEqual(new Set(hooks.events));
        expect(JSON.stringify(parse(removed))).not.toMatch(/coppice|\[\]/);
        expect([theirsIn(added), theirsIn(removed)]).toEqual([theirsIn(text), theirsIn(text)]);
      },
    );
    fc.assert(property, { seed: 6, numRuns: 200 });
  });

  test.each(["make lint && coppice hook claude", "coppice hook claude || notify", "tee log | npx coppice hook claude"])(
    "keep `%s`, and run the hook no second time",
    (command) => {
      const text = JSON.stringify({ hooks: { Stop: [{ hooks: [{ command }] }] } });
      const added = settingsFormat.write(text, "claude", hooks);
      expect(parse(added).hooks.Stop).toEqual(parse(text).hooks.Stop);
      expect(settingsFormat.write(added, "claude", undefined)).toBe(text);
    },
  );

  test("keep their own way of making worktrees, in every workspace", async () => {
    const own = { WorktreeCreate: [{ hooks: [THEIRS] }] };
    const repo = await sandbox({}, { ".claude/settings.json": JSON.stringify({ hooks: own }) });
    const fix = await repo.newWorkspace();
    await initProject(repo.path, { agents: ["claude"] });
    expect(settingsOf(repo).hooks).toMatchObject(own);
    for (const { hooks } of [settingsOf(repo), settingsOf(fix, ".claude/settings.local.json")])
      expect(hooks).not.toHaveProperty("WorktreeRemove");
  });

  test("may be read-only, but in a read-only folder they are refused before anything changes", async () => {
    const repo = await sandbox({}, { ".claude/settings.json": "{}", ".gemini/settings.json": "{}" });
    await initProject(repo.path, { agents: ["cursor"] });
    repo.sh("chmod a-w .claude/settings.json .gemini");
    await repo.asOrdinaryUser(async () => {
      const init = (agents) => initProject(repo.path, { agents });
      // The system answers for the real user, and root may write anywhere.
      if (process.getuid() !== 0) await expect(init(["claude", "gemini"])).rejects.toThrow(/gemini cannot be written/);
      expect(settingsOf(repo)).toEqual({});
      await init(["claude"]);
    });
    repo.sh("chmod u+w .gemini");
    expect(settingsOf(repo)).toHaveProperty("hooks.Stop");
  });

  test.each([
    [".gemini/settings.json", '{\n"a": 1\n"b": 2}', "line 3 is not valid JSON"],
    [".gemini/settings.json", "[]", "does not hold a JSON object"],
    [".cursor/hooks.json", '{"hooks":{"stop":{}}}', '"hooks.stop" is not a list'],
    [".codex/hooks.json", Buffer.from("\uFEFF{}", "utf16le"), "not UTF-8"],
    [".codex", "", "is not a folder"],
    [".opencode/plugins/coppice.js", "export {};", "not written by Coppice"],
  ])("and cannot take hooks are named, and nothing changes: %s, %#", async (file, text, cause) => {
    const repo = await sandbox({}, { [file]: text });
    const before = repo.files();
    const error = await initProject(repo.path, { agents: AGENTS }).catch((error) => error);
    expect(error).toMatchObject({ code: "bad-config", message: expect.stringMatching(`${file}.*${cause}`) });
    expect([repo.files(), repo.exists(".git/coppice")]).toEqual([before, false]);
    expect((await initProject(repo.path, { agents: ["claude"] })).hooks).toHaveLength(1);
  });

  test("are followed through a link, but never out of the project", async () => {
    const repo = await sandbox({}, { "shared.json": "{}" });
    repo.sh("mkdir .claude ../dotfiles; ln -s ../shared.json .claude/settings.json; ln -s ../dotfiles .codex");
    repo.sh("ln -s nowhere .gemini");
    (await repo.newWorkspace()).sh(`ln -sfn '${repo.at(".claude")}' .claude`);
    await expect(initProject(repo.path, { agents: ["gemini"] })).rejects.toThrow(/leads nowhere/);
    await initProject(repo.path, { agents: ["claude"] });
    expect(settingsOf(repo, "shared.json")).toHaveProperty("hooks.Stop");
    await expect(initProject(repo.path, { agents: ["codex"] })).rejects.toMatchObject({ code: "refused" });
    expect(repo.beside("dotfiles").files()).toEqual({});
    await repo.project.removeHooks();
    expect(repo.read(".claude/settings.json")).toBe("{}");
  });
});

describe("every workspace", () => {
  test("gets the hooks, whether it is older or newer than they are, and stays clean", async () => {
    const repo = await sandbox();
    const older = await repo.newWorkspace("older");
    const before = older.files();
    await initProject(repo.path, { agents: AGENTS });
    for (const folder of [older, await repo.newWorkspace("newer")]) {
      for (const { file } of Object.values(CLIENTS)) expect(folder.read(file)).toBe(repo.read(file));
      expect(folder.sh("git status --porcelain")).toBe("");
    }
    await repo.project.removeHooks();
    expect(older.files()).toEqual(before);
  });

  test("gets them beside committed settings that lack them, and needs nothing once they are committed", async () => {
    const repo = await sandbox({}, { ".claude/settings.json": '{"model":"x"}' });
    await initProject(repo.path, { agents: ["claude"] });
    const early = await repo.newWorkspace("early");
    expect(settingsOf(early, ".claude/settings.local.json").hooks).toEqual(settingsOf(repo).hooks);
    expect(early.sh("git status --porcelain")).toBe("");
    repo.commit();
    expect((await repo.newWorkspace("late")).sh("git status --porcelain --ignored")).toBe("");
  });
});
