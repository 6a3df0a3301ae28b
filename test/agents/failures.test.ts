import { describe, expect, onTestFinished, test } from "vitest";
import { openProject } from "../../src/index.js";
import { tryLock } from "../../src/store/lock.js";
import { sandbox, scratchFolder } from "../support/sandbox.js";
import { client, quickClient } from "./support.js";

describe("a failure", () => {
  test("is shown, and logged as a turn with no checkpoint", async () => {
    const repo = await sandbox();
    await repo.checkpoint();
    repo.write({ "coppice.toml": "caches = [" });
    expect(client(repo).prompt("work").systemMessage).toMatch(/^Coppice took no checkpoint: .*coppice.toml, line 1/);
    expect(client(repo).stop().systemMessage).toContain("coppice.toml");
    repo.sh("rm coppice.toml");
    expect(repo.json("log").missed).toMatchObject([
      { kind: "no-checkpoint", agent: "claude", conversation: "talk-1", label: "work", error: { code: "bad-config" } },
    ]);
    expect(repo.screen("log")).toMatch(/no checkpoint +work/);
  });

  test("to write the store is never answered with an older checkpoint", async () => {
    const repo = await sandbox();
    await repo.checkpoint();
    repo.write({ "a.txt": "edited" });
    const fault = { kind: "full", at: 1, calls: ["writeSync"] };
    expect(client(repo, "codex", "talk-1", { fault }).prompt("work").systemMessage).toContain("no room left");
    expect(await repo.workspace.log()).toMatchObject({ missed: [{ error: { code: "disk-full" } }], runningTurns: [] });
  });

  test("to get the lock ends the wait", async () => {
    const repo = await sandbox();
    await repo.checkpoint();
    await repo.project.close();
    const lock = await tryLock(repo.at(".git/coppice/workspaces/root/lock"));
    onTestFinished(lock.release);
    const open = (top, { lockTimeoutMs }) => openProject(top, { lockTimeoutMs: lockTimeoutMs / 1000 });
    const { systemMessage } = await quickClient(repo, "gemini", "talk-1", { open }).prompt("work");
    expect(systemMessage).toContain("in use by another Coppice command");
  });

  test.each([
    ["hook claude", "", "JSON object"],
    ["hook claude", "[1]", "JSON object"],
    ["hook claude", '{"hook_event_name":"Stop","session_id":"s","cwd":"."}', "no absolute folder"],
    ["hook claude", '{"hook_event_name":"UserPromptSubmit","session_id":"s","cwd":"/"}', "not in a project"],
    ["hook copilot", "{}", "claude, codex"],
    ["hook claude --new-flag", "{}", "--new-flag"],
  ])("of `%s` with %j exits with 0 and names the cause", (line, input, cause) => {
    const { exitCode, stdout } = scratchFolder().cli(line, { input });
    expect([exitCode, JSON.parse(stdout)]).toEqual([0, { systemMessage: expect.stringContaining(cause) }]);
  });

  test("to close standard input, or a byte-order mark, changes nothing", async () => {
    const repo = await sandbox();
    const { child, ended } = repo.start("hook codex");
    child.stdin.write(
      `\uFEFF${JSON.stringify({ hook_event_name: "UserPromptSubmit", session_id: "s", cwd: repo.path })}\r\n`,
    );
    expect(await ended).toEqual({ exitCode: 0, stdout: "{}\n" });
    expect((await repo.workspace.status()).runningTurns).toHaveLength(1);
  });
});
