import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { DRIVERS } from "./drivers.js";
import { setStage } from "./stage.js";

const EDIT = "echo changed > notes.txt && echo new > added.txt";

for (const agent of Object.keys(DRIVERS)) {
  test(`${agent}: a shell edit is a turn, restore undoes it, and the model is told`, async (t) => {
    const { driver, model, sh, coppice, prompt, turns, filesOf } = await setStage(t, agent);
    await prompt("Rewrite the notes", [driver.shell(EDIT)]);
    const [first, ...others] = turns();
    assert.deepEqual(others, []);
    assert.deepEqual([first.label, first.turn.agent, first.turn.outcome], ["Rewrite the notes", agent, "completed"]);
    assert.deepEqual(filesOf(first), ["added.txt", "notes.txt"]);

    assert.equal(coppice(`restore ${first.turn.start}`).kind, "restored");
    assert.equal(sh("cat notes.txt; ls"), "original\nnotes.txt");
    await prompt("Carry on", []);
    assert.ok(model.heard.some((body) => /The user restored these files.*added\.txt/.test(body)));
    assert.deepEqual(
      turns().map(({ label }) => label),
      ["Rewrite the notes", "Carry on"],
    );
  });

  test(`${agent}: uncommitted hooks work in a new workspace, with a daemon and a checkpoint for each tool`, async (t) => {
    const { driver, sh, coppice, prompt, turns, filesOf } = await setStage(t, agent);
    sh("printf '[agents]\\ncheckpoint-tools = true\\n' > coppice.toml");
    coppice(`init ${agent}`);
    const { path } = coppice("new fix");
    assert.equal(sh("git status --porcelain", path), "");
    coppice("daemon start");
    await prompt("Fix it", [driver.shell("echo 1 > one.txt"), driver.shell("echo 2 > two.txt")], { cwd: path });
    assert.ok(coppice("daemon").served >= 4);
    coppice("daemon stop");
    assert.deepEqual(
      turns(path).map((turn) => filesOf(turn, path)),
      [["one.txt", "two.txt"]],
    );
    assert.equal(
      coppice("log", path).checkpoints.filter(({ label }) => label?.startsWith(`${agent}: after`)).length,
      2,
    );
    assert.deepEqual(turns(), []);
  });

  for (const signal of ["SIGINT", "SIGKILL"]) {
    test(`${agent}: a turn that ${signal} cuts off is in the log`, async (t) => {
      const { driver, prompt, turns, filesOf } = await setStage(t, agent);
      await prompt("Rewrite the notes", [driver.shell(EDIT)], { signal });
      assert.deepEqual(
        turns().map((turn) => [turn.turn.outcome, filesOf(turn)]),
        [["interrupted", ["added.txt", "notes.txt"]]],
      );
    });
  }

  test(`${agent}: a failing hook does not stop the turn`, async (t) => {
    const { driver, sh, coppice, prompt } = await setStage(t, agent);
    sh("echo 'caches = [' > coppice.toml");
    const printed = await prompt("Rewrite the notes", [driver.shell(EDIT)]);
    // Without a terminal, the other two show nothing that a hook says.
    if (["gemini", "opencode"].includes(agent)) assert.match(printed, /Coppice took no checkpoint/);
    assert.equal(sh("rm coppice.toml; cat notes.txt"), "changed");
    assert.deepEqual(
      coppice("log").missed.map(({ label, error }) => [label, error.code]),
      [["Rewrite the notes", "bad-config"]],
    );
  });

  test(`${agent}: the model calls an MCP tool`, async (t) => {
    const { driver, model, coppice, prompt } = await setStage(t, agent);
    await prompt("Save", [driver.shell(EDIT), driver.tool("checkpoint", { label: "from the model" })]);
    assert.ok(coppice("log").checkpoints.some(({ label }) => label === "from the model"));
    assert.ok(model.heard.some((body) => /kind\W+saved/.test(body)));
  });
}

test("claude: --worktree makes a workspace, though the committed settings have no hooks", async (t) => {
  const { driver, project, sh, coppice, prompt, turns, filesOf } = await setStage(t, "claude");
  sh("echo '{}' > .claude/settings.json && git add . && git commit -qm settings");
  coppice("init claude");
  await prompt("Build it", [driver.shell(EDIT)], { args: ["--worktree", "feature"] });
  const path = `${project}.workspaces/feature`;
  assert.deepEqual(
    turns(path).map((turn) => filesOf(turn, path)),
    [["added.txt", "notes.txt"]],
  );
  assert.equal(sh("git status --porcelain", path), " M notes.txt\n?? added.txt");
});

test("claude: a turn that enters a worktree is recorded on both sides", async (t) => {
  const { driver, project, coppice, prompt, turns, filesOf } = await setStage(t, "claude");
  await prompt("Move over", [
    driver.shell("touch before"),
    { name: "EnterWorktree", input: { name: "side" } },
    driver.shell("touch after"),
  ]);
  const summary = (cwd) => turns(cwd).map((turn) => [turn.label, turn.turn.outcome, filesOf(turn, cwd)]);
  assert.deepEqual(summary(project), [["Move over", "completed", ["before"]]]);
  assert.deepEqual(summary(`${project}.workspaces/side`), [["Move over", "completed", ["after"]]]);
  assert.deepEqual(coppice("status").runningTurns, []);
});

test("claude: a worktree that it discards can be recovered", async (t) => {
  const { driver, project, sh, coppice, prompt } = await setStage(t, "claude");
  await prompt("Try it", [
    { name: "EnterWorktree", input: { name: "trial" } },
    driver.shell(EDIT),
    { name: "ExitWorktree", input: { action: "remove", discard_changes: true } },
  ]);
  assert.ok(!existsSync(`${project}.workspaces/trial`));
  assert.equal(sh("cat added.txt", coppice("recover trial").path), "new");
});

test("claude: an isolated subagent has a turn in its own workspace", async (t) => {
  const { driver, coppice, prompt, turns, filesOf } = await setStage(t, "claude");
  const task = {
    description: "edit",
    prompt: "DELEGATED",
    subagent_type: "general-purpose",
    isolation: "worktree",
    run_in_background: false,
  };
  await prompt("Delegate", ({ messages }) =>
    JSON.stringify(messages[0]).includes("DELEGATED") ? [driver.shell(EDIT)] : [{ name: "Agent", input: task }],
  );
  const { path } = coppice("list").workspaces.find(({ name }) => name.startsWith("agent-"));
  assert.deepEqual(
    turns(path).map((turn) => filesOf(turn, path)),
    [["added.txt", "notes.txt"]],
  );
  assert.deepEqual(
    turns().map((turn) => filesOf(turn)),
    [[]],
  );
});

test("codex: hooks that were approved in the project need no approval in a workspace", async (t) => {
  const { driver, home, project, coppice, prompt, turns } = await setStage(t, "codex");
  // What approving with /hooks writes.
  const file = `${project}/.codex/hooks.json`;
  for (const [event, [group]] of Object.entries(JSON.parse(readFileSync(file)).hooks)) {
    const name = event.replace(/\B[A-Z]/g, "_$&").toLowerCase();
    const hooks = group.hooks.map(({ command, timeout, type }) => ({ async: false, command, timeout, type }));
    const digest = hash("sha256", JSON.stringify({ event_name: name, hooks }));
    appendFileSync(
      `${home}/.codex/config.toml`,
      `\nhooks.state."${file}:${name}:0:0".trusted_hash = "sha256:${digest}"`,
    );
  }
  const { path } = coppice("new fix");
  await prompt("Fix it", [driver.shell(EDIT)], { cwd: path, without: "--dangerously-bypass-hook-trust" });
  assert.deepEqual(
    turns(path).map(({ turn }) => turn.outcome),
    ["completed"],
  );
});

test("codex: a command that the sandbox stops points to the MCP server", async (t) => {
  const { driver, model, prompt } = await setStage(t, "codex");
  await prompt("Save", [driver.shell("touch new; coppice checkpoint")]);
  assert.match(model.heard.at(-1), /Use the tools of `coppice mcp`/);
});
