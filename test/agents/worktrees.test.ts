import { describe, expect, test } from "vitest";
import { Folder, sandbox } from "../support/sandbox.js";
import { quickClient, turnsOf } from "./support.js";

describe("Claude Code's worktrees", () => {
  const worktreeHook = (repo, payload) =>
    repo.cli("hook claude", { input: JSON.stringify({ session_id: "talk-1", cwd: repo.path, ...payload }) });

  test("are workspaces, and a turn that moves into one is recorded on both sides", async () => {
    const repo = await sandbox();
    const talk = quickClient(repo);
    await talk.prompt("move");
    repo.write({ before: "" });
    const { stdout } = worktreeHook(repo, { hook_event_name: "WorktreeCreate", name: "side" });
    expect(stdout).toBe(`${repo.path}.workspaces/side\n`);
    const side = await new Folder(stdout.trim()).open({}, "side");
    side.write({ after: "" });
    await talk.stop({ cwd: side.path });
    expect(await turnsOf(repo)).toMatchObject([{ label: "move", files: ["before"] }]);
    expect(await turnsOf(side)).toMatchObject([{ label: "move", files: ["after"] }]);
  });

  test("are archived when they are removed, even in the middle of a turn", async () => {
    const repo = await sandbox();
    const fix = await repo.newWorkspace();
    await quickClient(fix).prompt("try");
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
    const talk = quickClient(repo);
    await talk.prompt("delegate");
    for (const hook_event_name of ["SubagentStart", "SubagentStop"])
      for (const { path } of [repo, fix])
        await talk.send({ hook_event_name, cwd: path, agent_id: "7", agent_type: "Plan" });
    expect(await turnsOf(repo)).toEqual([]);
    expect(await turnsOf(fix)).toMatchObject([{ label: "Plan subagent", conversation: "talk-1/7" }]);
  });
});
