import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findAgentProcess, hasEnded } from "../../src/checkpoints/turns/agent-process.js";
import { CLI, sandbox, scratchFolder } from "../support/sandbox.js";
import { client, PAYLOADS, quickClient, turnsOf } from "./support.js";

test.each(Object.keys(PAYLOADS))(
  "%s: a turn runs from the prompt to the stop, and restore undoes it",
  async (agent) => {
    const repo = await sandbox();
    const talk = client(repo, agent);
    repo.write({ "mine.txt": "the user's" });
    const before = repo.state();
    expect(talk.prompt("\r\n  Fix the café\r\nand more")).toEqual(agent === "cursor" ? { continue: true } : {});
    repo.sh("echo edited > a.txt; rm src/b.txt");
    expect(talk.stop()).toEqual({});
    const turns = await turnsOf(repo);
    expect(turns).toMatchObject([
      { label: "Fix the café", agent, conversation: "talk-1", outcome: "completed", files: ["a.txt", "src/b.txt"] },
    ]);
    await repo.workspace.restore(turns[0].start);
    expect(repo.state()).toEqual(before);
  },
);

describe("turns", () => {
  test("a new prompt closes an interrupted turn, and the same prompt twice is one turn", async () => {
    const repo = await sandbox();
    const talk = quickClient(repo);
    await talk.prompt("first", { prompt_id: "1" });
    repo.write({ one: "" });
    await talk.prompt("second", { prompt_id: "2" });
    repo.write({ two: "" });
    await talk.prompt("second", { prompt_id: "2" });
    expect(repo.screen("log")).toMatch(/^- .* running +second \(claude talk-1, from 2\)\n2 .*first \(claude talk-1/);
    await talk.stop();
    expect(await turnsOf(repo)).toMatchObject([
      { label: "first", outcome: "interrupted", overlapped: false, files: ["one"] },
      { label: "second", outcome: "completed", overlapped: false, files: ["two"] },
    ]);
  });

  test.each([
    ["claude", { hook_event_name: "StopFailure" }, "failed"],
    ["claude", { hook_event_name: "SessionEnd" }, "interrupted"],
    ["codex", { hook_event_name: "Interrupt" }, "interrupted"],
    ["cursor", { hook_event_name: "stop", status: "aborted" }, "interrupted"],
    ["opencode", { hook_event_name: "session.error" }, "failed"],
  ])("%s: %j ends a turn as %s", async (agent, payload, outcome) => {
    const repo = await sandbox();
    await repo.workspace.conversation(agent, "talk-1").beginTurn();
    await quickClient(repo, agent).send(payload);
    expect(await turnsOf(repo)).toMatchObject([{ outcome }]);
  });

  test("a repeated stop adds a turn only if the agent went on and changed something", async () => {
    const repo = await sandbox();
    const talk = quickClient(repo);
    await talk.prompt("work");
    await talk.stop();
    await talk.stop({ stop_hook_active: true });
    repo.write({ later: "" });
    await talk.stop({ stop_hook_active: true });
    expect(await turnsOf(repo)).toMatchObject([{ files: [] }, { label: "work", files: ["later"] }]);
  });

  test("a stop whose prompt went unseen saves the files, and calls none of them the agent's", async () => {
    const repo = await sandbox();
    await repo.checkpoint();
    repo.write({ whose: "" });
    await quickClient(repo).stop();
    expect(await turnsOf(repo)).toEqual([]);
    expect((await repo.workspace.status()).changed).toBe(false);
  });

  test("two conversations at once overlap, and one inside `run` is nested", async () => {
    const repo = await sandbox();
    const [a, b] = ["a", "b"].map((id) => repo.workspace.conversation("codex", id));
    await a.beginTurn();
    await b.beginTurn();
    expect([await a.endTurn(), await b.endTurn()]).toMatchObject([{ overlapped: true }, { overlapped: true }]);
    await repo.workspace.turn({}, ({ env }) => quickClient(repo, "codex", "a", { env }).prompt("inside"));
    expect(await a.endTurn()).toMatchObject({ nested: true, overlapped: false });
  });

  test.runIf(process.platform === "linux")("a turn is closed once its agent has died", async () => {
    const repo = await sandbox();
    const payload = JSON.stringify({ hook_event_name: "BeforeAgent", session_id: "s", cwd: repo.path });
    const coppice = `"${process.execPath}" "${CLI}"`;
    repo.write({ "../gemini": `${coppice} hook gemini >/dev/null; touch new; ${coppice} --json status` });
    expect(JSON.parse(repo.sh("sh ../gemini", payload)).runningTurns).toHaveLength(1);
    expect(await turnsOf(repo)).toMatchObject([{ outcome: "interrupted", files: ["new"] }]);
  });

  test("an agent is found, and seen to end, without /proc", async () => {
    const folder = scratchFolder();
    folder.write({ Gemini: "sh -c 'echo $$; read line'; true" });
    const agent = spawn("sh", ["Gemini"], { cwd: folder.path });
    const platform = vi.spyOn(process, "platform", "get").mockReturnValue("darwin");
    onTestFinished(() => platform.mockRestore());
    const found = await findAgentProcess("gemini", Number(await once(agent.stdout, "data")));
    expect([found.pid, hasEnded(found)]).toEqual([agent.pid, false]);
    agent.stdin.end();
    await once(agent, "exit");
    expect(hasEnded(found)).toBe(true);
  });

  test("a turn whose agent cannot be found is closed after six hours", async () => {
    const repo = await sandbox();
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() - 6.1 * 3_600_000 });
    await repo.workspace.conversation("claude", "old").beginTurn().finally(vi.useRealTimers);
    expect(await turnsOf(repo)).toMatchObject([{ conversation: "old", outcome: "interrupted" }]);
  });

  test("a label is one short line, without what other hooks put ahead of the prompt", async () => {
    const repo = await sandbox();
    await quickClient(repo, "gemini").prompt(`<hook_context>a\nb</hook_context>\n\n${"🌳".repeat(5000)}`);
    expect((await repo.workspace.status()).runningTurns).toMatchObject([{ label: `${"🌳".repeat(99)}…` }]);
  });

  test("tool calls get checkpoints only when the settings ask", async () => {
    const repo = await sandbox();
    const talk = quickClient(repo);
    await talk.prompt("work");
    repo.write({ one: "" });
    await talk.send({ hook_event_name: "PostToolUse", tool_name: "Write" });
    repo.write({ "coppice.toml": "[agents]\ncheckpoint-tools = true\n" });
    await talk.send({ hook_event_name: "PostToolUseFailure", tool_name: "Bash", tool_response: "x".repeat(5_000_000) });
    expect((await repo.workspace.log()).checkpoints.map(({ label }) => label)).toEqual(["claude: after Bash", "work"]);
  });

  test("Claude Code's hooks stay out of it when Cursor runs them", async () => {
    const repo = await sandbox();
    expect(await quickClient(repo).prompt("work", { cursor_version: "3.0.0" })).toEqual({});
    expect(repo.exists(".git/coppice")).toBe(false);
  });
});

describe("the folder", () => {
  test("comes from the payload, whatever the environment says", async () => {
    const repo = await sandbox();
    const fix = await repo.newWorkspace();
    const env = { CLAUDE_PROJECT_DIR: repo.path, GIT_DIR: repo.at(".git") };
    client(repo, "claude", "talk-1", { env, cwd: "." }).prompt("work", { cwd: fix.at("src") });
    expect((await fix.workspace.status()).runningTurns).toHaveLength(1);
    expect((await repo.workspace.log()).checkpoints).toEqual([]);
  });

  test.each(["git init -q src", "rm -r src"])(
    "stays the workspace's when the shell is in src after `%s`",
    async (script) => {
      const repo = await sandbox();
      const talk = quickClient(repo);
      await talk.prompt("work");
      repo.sh(script);
      await talk.stop({ cwd: repo.at("src") });
      expect(await turnsOf(repo)).toMatchObject([{ outcome: "completed" }]);
      expect(repo.exists("src/.git/coppice")).toBe(false);
    },
  );

  test("may be several, in an editor", async () => {
    const [one, two] = [await sandbox(), await sandbox()];
    const workspace_roots = [one.path, one.at("src"), scratchFolder().path, two.path];
    expect(await quickClient(one, "cursor").prompt("work", { workspace_roots })).toEqual({ continue: true });
    for (const { workspace } of [one, two]) expect((await workspace.status()).runningTurns).toHaveLength(1);
  });
});
