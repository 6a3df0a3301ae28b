import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { median, ms, time } from "./race.js";
import { CLI, git } from "./shell.js";
import { withStage } from "./stage.js";

async function connect(cwd) {
  // Loaded late, since a larger process is slower to start each git of the baselines.
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const client = new Client({ name: "bench", version: "1" });
  const transport = new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp"], cwd, env: process.env });
  return { client, startedIn: await time(() => client.connect(transport)) };
}

/** A task from start to end, in which `call` gives every tool real work. */
async function playTask({ editorOf }, project, name, call) {
  const workspace = { workspace: name };
  const { path } = await call("new_workspace", { name }, "created");
  const edit = editorOf(path);
  const turn = async () => (await project.workspace(name).turn({}, edit)).id;
  // The server's first look at a workspace loads what is known of it, and its second starts the watcher.
  await project.workspace(name).checkpoint();
  await call("status", workspace, "status", "status, as a workspace's first call");
  await call("status", workspace, "status", "status, as its second");
  for (const _ of Array(5)) {
    edit();
    await call("status", workspace, "status");
    edit();
    await call("checkpoint", workspace, "saved");
  }
  const id = await turn();
  await call("log", workspace, "log");
  const { files } = await call("diff", { ...workspace, turn: id }, "diff");
  await call("show", { ...workspace, id, path: files[0].path }, "file");
  await call("list_workspaces", {}, "list");
  await call("revert", { ...workspace, id }, "reverted");
  await call("restore", { ...workspace, id }, "restored");
  await call("undo", workspace, "undone");

  await call("plan_tests", { ...workspace, shards: 2 }, "plan");
  await call("run_tests", { ...workspace, workers: 2 }, "passed");
  await call("list_test_runs", {}, "test-runs");
  await call("list_evidence", {});
  await call("export_evidence", { ...workspace, out: "evidence.zip" }, "exported");
  await call("verify_evidence", { ...workspace, path: "evidence.zip" });
  rmSync(join(path, "evidence.zip"));

  await call("send", workspace, "sent");
  await call("receive", { name });
  writeFileSync(join(project.path, `${name}.txt`), "upstream\n");
  for (const command of ["add -A", "commit -qm upstream", "push -q"]) await git(project.path, command);
  await call("rebase", workspace, "rebased");
  await call("remove_workspace", { name }, "removed");
  await call("recover_workspace", { name }, "recovered");
  await call("submit", { ...workspace, message: name }, "submitted");
  await call("land", { names: [name] }, "landed");
}

export const scenarios = {
  /** Each tool through the official client, on one server that lives through several tasks. */
  mcp: (corpus) =>
    withStage(corpus, async (project) => {
      const { client, startedIn } = await connect(project.path);
      const times = new Map();
      const call = async (name, input, kind, title = name) => {
        const began = performance.now();
        const result = await client.callTool({ name, arguments: input }, { timeout: 600_000 });
        times.set(title, [...(times.get(title) ?? []), performance.now() - began]);
        assert.ok(!result.isError && (!kind || result.structuredContent.kind === kind), result.content[0].text);
        return result.structuredContent;
      };
      try {
        for (const name of ["one", "two", "three"]) await playTask(corpus, project, name, call);
        for (const { name } of (await client.listTools()).tools) assert.ok(times.has(name), `${name} was not timed.`);
      } finally {
        await client.close();
      }
      const rows = [...times].map(([title, taken]) => [`MCP: ${title.replace(/^\w+/, "`$&`")}`, ms(median(taken))]);
      return [["MCP: the server starts", ms(startedIn)], ...rows];
    }),
};
