import { describe, expect, onTestFinished, test, vi } from "vitest";
import { tryLock } from "../../src/store/lock.js";
import { CLI, Folder, sandbox, scratchFolder } from "../support/sandbox.js";
import { client, PAYLOADS, turnsOf } from "./support.js";

const contextOf = (output) => output.hookSpecificOutput?.additionalContext;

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
    const talk = client(repo);
    talk.prompt("first", { prompt_id: "1" });
    repo.write({ one: "" });
    talk.prompt("second", { prompt_id: "2" });
    repo.write({ two: "" });
    talk.prompt("second", { prompt_id: "2" });
    talk.stop();
    expect(await turnsOf(repo)).toMatchObject([
      { label: "first", outcome: "interrupted", overlapped: false, files: ["one"] },
      { label: "second", outcome: "completed", overlapped: false, files: ["two"] },
    ]);
    expect(repo.screen("log -n 1")).toContain("claude talk-1");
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
    client(repo, agent).send(payload);
    expect(await turnsOf(repo)).toMatchObject([{ outcome }]);
  });

  test("a repeated stop adds a turn only if the agent went on and changed something", async () => {
    const repo = await sandbox();
    const talk = client(repo);
    talk.prompt("work");
    talk.stop();
    talk.stop({ stop_hook_active: true });
    repo.write({ later: "" });
    talk.stop({ stop_hook_active: true });
    expect(await turnsOf(repo)).toMatchObject([{ files: [] }, { label: "work", files: ["later"] }]);
  });

  test("a stop whose prompt went unseen saves the files, and calls none of them the agent's", async () => {
    const repo = await sandbox();
    await repo.checkpoint();
    repo.write({ whose: "" });
    client(repo).stop();
    expect(await turnsOf(repo)).toEqual([]);
    expect((await repo.workspace.status()).changed).toBe(false);
  });

  test("two conversations at once overlap, and one inside `run` is nested", async () => {
    const repo = await sandbox();
    const [a, b] = ["a", "b"].map((id) => repo.workspace.conversation("codex", id));
    await a.beginTurn();
    await b.beginTurn();
    expect([await a.endTurn(), await b.endTurn()]).toMatchObject([{ overlapped: true }, { overlapped: true }]);
    await repo.workspace.turn({}, ({ env }) => client(repo, "codex", "a", { env }).prompt("inside"));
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

  test("a turn whose agent cannot be found is closed after six hours", async () => {
    const repo = await sandbox();
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() - 6.1 * 3_600_000 });
    await repo.workspace.conversation("claude", "old").beginTurn().finally(vi.useRealTimers);
    expect(await turnsOf(repo)).toMatchObject([{ conversation: "old", outcome: "interrupted" }]);
  });

  test("a label is one short line, without what other hooks put ahead of the prompt", async () => {
    const repo = await sandbox();
    client(repo, "gemini").prompt(`<hook_context>a\nb</hook_context>\n\n${"🌳".repeat(5000)}`);
    expect((await repo.workspace.status()).runningTurns).toMatchObject([{ label: `${"🌳".repeat(99)}…` }]);
  });

  test("tool calls get checkpoints only when the settings ask", async () => {
    const repo = await sandbox();
    const talk = client(repo);
    talk.prompt("work");
    repo.write({ one: "" });
    talk.send({ hook_event_name: "PostToolUse", tool_name: "Write" });
    repo.write({ "coppice.toml": "[agents]\ncheckpoint-tools = true\n" });
    talk.send({ hook_event_name: "PostToolUseFailure", tool_name: "Bash", tool_response: "x".repeat(5_000_000) });
    expect((await repo.workspace.log()).checkpoints.map(({ label }) => label)).toEqual(["claude: after Bash", "work"]);
  });

  test("Claude Code's hooks stay out of it when Cursor runs them", async () => {
    const repo = await sandbox();
    expect(client(repo).prompt("work", { cursor_version: "3.0.0" })).toEqual({});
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
      const talk = client(repo);
      talk.prompt("work");
      repo.sh(script);
      talk.stop({ cwd: repo.at("src") });
      expect(await turnsOf(repo)).toMatchObject([{ outcome: "completed" }]);
      expect(repo.exists("src/.git/coppice")).toBe(false);
    },
  );

  test("may be several, in an editor", async () => {
    const [one, two] = [await sandbox(), await sandbox()];
    const workspace_roots = [one.path, one.at("src"), scratchFolder().path, two.path];
    expect(client(one, "cursor").prompt("work", { workspace_roots })).toEqual({ continue: true });
    for (const { workspace } of [one, two]) expect((await workspace.status()).runningTurns).toHaveLength(1);
  });
});

describe("notices", () => {
  test("a restore reaches each conversation once, even after a person's commands", async () => {
    const repo = await sandbox();
    const [talk, other] = [client(repo), repo.workspace.conversation("codex", "other")];
    await other.beginTurn();
    await other.endTurn();
    talk.prompt("work");
    repo.write({ "a.txt": "edited", "odd\nname": "" });
    talk.stop();
    expect(repo.json("restore 1").kind).toBe("restored");
    expect(repo.json("log").notices).toBeUndefined();
    expect(talk.prompt("again")).toEqual({
      hookSpecificOutput: {
        hookEventName: "UserPromptSubmit",
        additionalContext: expect.stringMatching(/^Coppice: The user restored these files .*\n- a.txt\n- odd\\nname$/),
      },
    });
    expect(talk.prompt("and again")).toEqual({});
    expect(await other.takeNotices()).toMatchObject([{ kind: "restored" }]);
    expect(await repo.workspace.conversation("gemini", "new").takeNotices()).toEqual([]);
  });

  test("one that a person has seen still reaches the model, though never at a stop", async () => {
    const fix = await (await sandbox()).newWorkspace();
    const talk = client(fix);
    talk.prompt("commit");
    fix.write({ "a.txt": "edited" });
    fix.commit();
    await fix.workspace.restore(1);
    expect(await fix.workspace.takeNotices()).toMatchObject([{ kind: "stranded" }]);
    expect(talk.stop()).toEqual({});
    expect(contextOf(talk.prompt("next"))).toContain("refs/coppice/stranded/fix/1");
  });

  test("Cursor hears them after a tool, since its prompt hook cannot pass them on", async () => {
    const repo = await sandbox();
    const talk = client(repo, "cursor");
    talk.prompt("work");
    repo.write({ "a.txt": "edited" });
    await repo.workspace.restore(1);
    expect(talk.prompt("again")).toEqual({ continue: true });
    expect(talk.send({ hook_event_name: "postToolUse" }).additional_context).toContain("- a.txt");
  });
});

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
    const { child, ended } = repo.start("hook gemini");
    child.stdin.end(JSON.stringify({ hook_event_name: "BeforeAgent", session_id: "s", cwd: repo.path }));
    expect(await ended).toEqual({ exitCode: 0, stdout: expect.stringContaining("in use by another Coppice command") });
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

describe("Claude Code's worktrees", () => {
  const worktreeHook = (repo, payload) =>
    repo.cli("hook claude", { input: JSON.stringify({ session_id: "talk-1", cwd: repo.path, ...payload }) });

  test("are workspaces, and a turn that moves into one is recorded on both sides", async () => {
    const repo = await sandbox();
    const talk = client(repo);
    talk.prompt("move");
    repo.write({ before: "" });
    const { stdout } = worktreeHook(repo, { hook_event_name: "WorktreeCreate", name: "side" });
    expect(stdout).toBe(`${repo.path}.workspaces/side\n`);
    const side = await new Folder(stdout.trim()).open({}, "side");
    side.write({ after: "" });
    talk.stop({ cwd: side.path });
    expect(await turnsOf(repo)).toMatchObject([{ label: "move", files: ["before"] }]);
    expect(await turnsOf(side)).toMatchObject([{ label: "move", files: ["after"] }]);
  });

  test("are archived when they are removed, even in the middle of a turn", async () => {
    const repo = await sandbox();
    const fix = await repo.newWorkspace();
    client(fix).prompt("try");
    fix.write({ trial: "kept" });
    expect(worktreeHook(fix, { hook_event_name: "WorktreeRemove", worktree_path: fix.path }).exitCode).toBe(0);
    expect(fix.exists(".")).toBe(false);
    await repo.project.recoverWorkspace("fix");
    expect(fix.read("trial")).toBe("kept");
    expect(worktreeHook(repo, { hook_event_name: "WorktreeRemove", worktree_path: repo.path }).exitCode).toBe(1);
  });

  test("that cannot be made fail the hook, with nothing that could pass for a path", async () => {
    const made = worktreeHook(await sandbox(), { hook_event_name: "WorktreeCreate", name: "../out" });
    expect(made).toMatchObject({ exitCode: 1, stdout: "", stderr: expect.stringContaining("cannot be the name") });
  });

  test("give a subagent a turn, which otherwise works within its parent's", async () => {
    const repo = await sandbox();
    const fix = await repo.newWorkspace();
    const talk = client(repo);
    talk.prompt("delegate");
    for (const hook_event_name of ["SubagentStart", "SubagentStop"])
      for (const { path } of [repo, fix]) talk.send({ hook_event_name, cwd: path, agent_id: "7", agent_type: "Plan" });
    expect(await turnsOf(repo)).toEqual([]);
    expect(await turnsOf(fix)).toMatchObject([{ label: "Plan subagent", conversation: "talk-1/7" }]);
  });
});
