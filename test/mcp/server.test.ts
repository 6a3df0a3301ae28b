import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { CLI, Folder, paths, sandbox, scratchFolder } from "../support/sandbox.js";

/** The official client, with the built command as its server. */
async function connect(folder, args = []) {
  const client = new Client({ name: "test", version: "1" });
  const env = { ...process.env, GIT_AUTHOR_NAME: "T", GIT_COMMITTER_NAME: "T", EMAIL: "t@example.com" };
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [CLI, ...args, "mcp"], cwd: folder.path, env }),
  );
  onTestFinished(() => client.close());
  const raw = (name, input = {}, options = {}) => client.callTool({ name, arguments: input }, options);
  const call = async (...request) => {
    const { content, structuredContent, isError } = await raw(...request);
    expect(content).toEqual([{ type: "text", text: JSON.stringify(structuredContent) }]);
    expect(content[0].text.length).toBeLessThanOrEqual(24_000);
    expect(isError).toBe(structuredContent.kind === "error");
    return structuredContent;
  };
  return { client, raw, call };
}

test("every tool is described, strict about its input, and hinted as the manual says", async () => {
  const { client } = await connect(scratchFolder());
  const { tools } = await client.listTools();
  const manual = readFileSync(new URL("../../docs/agents.md", import.meta.url), "utf8").split("\n");
  for (const { name, description, inputSchema, annotations } of tools) {
    const hint = manual.find(
      (line) => /^\| (Read-only|Only adds|Destructive)/.test(line) && line.includes(`\`${name}\``),
    );
    expect([name, annotations]).toEqual([
      name,
      {
        readOnlyHint: hint.includes("Read-only"),
        destructiveHint: hint.includes("Destructive"),
        openWorldHint: hint.includes("open world"),
      },
    ]);
    expect(inputSchema.additionalProperties).toBe(false);
    for (const described of [{ description }, ...Object.values(inputSchema.properties)])
      expect(described.description).toBeTruthy();
  }
  expect(tools).toHaveLength(23);
  expect(client.getInstructions()).toContain("checkpoint");
});

test("checkpoints are taken, read and restored", async () => {
  const repo = await sandbox();
  const { call } = await connect(new Folder(repo.at("src")));
  expect(await call("checkpoint", { label: "before" })).toEqual({
    kind: "saved",
    workspace: "root",
    id: 1,
    skipped: [],
  });
  const before = repo.state();
  const turn = await repo.turn("echo edited > a.txt");
  expect(await call("log", { limit: 1 })).toMatchObject({ checkpoints: [{ id: turn, turn: { start: 1 } }] });
  expect(await call("diff", { turn })).toMatchObject({
    files: [{ path: "a.txt" }],
    patch: expect.stringContaining("+edited"),
  });
  expect(await call("show", { id: "root@1", path: "a.txt" })).toMatchObject({ content: "one\n", binary: false });
  expect((await call("restore", { id: 1, dryRun: true })).kind).toBe("dry-run");
  expect((await call("status")).changed).toBe(false);
  expect((await call("restore", { id: 1 })).kind).toBe("restored");
  expect(repo.state()).toEqual(before);
  await call("undo");
  expect(repo.read("a.txt")).toBe("edited\n");
  await call("revert", { id: turn });
  expect(repo.state()).toEqual(before);
});

test("a workspace is made, listed, removed and recovered, and its notices come with its results", async () => {
  const repo = await sandbox();
  const { call } = await connect(repo, ["-w", "fix"]);
  const fix = new Folder((await call("new_workspace", { name: "fix" })).path);
  const { id } = await call("checkpoint");
  fix.write({ "a.txt": "edited" });
  fix.commit();
  expect((await call("restore", { workspace: "fix", id })).notices).toMatchObject([{ kind: "stranded" }]);
  const inside = await connect(fix);
  expect(await inside.call("log")).toMatchObject({ workspace: "fix" });
  expect((await call("list_workspaces")).workspaces.map(({ name }) => name)).toEqual(["root", "fix"]);
  fix.write({ draft: "kept" });
  await call("remove_workspace", { name: "fix" });
  expect(fix.exists(".")).toBe(false);
  expect((await inside.call("checkpoint")).code).toBe("not-found");
  await inside.call("recover_workspace", { name: "fix" });
  expect(fix.read("draft")).toBe("kept");
});

test("work is sent, received, rebased, submitted and landed", async () => {
  const repo = await sandbox({}, { "a.txt": "one\n", "coppice.toml": 'land.check = "test -f draft"' });
  const colleague = repo.withRemote();
  const [here, there] = await Promise.all([connect(repo), connect(colleague)]);
  new Folder((await here.call("new_workspace", { name: "fix" })).path).write({ draft: "unfinished" });
  expect((await here.call("send", { workspace: "fix" })).kind).toBe("sent");
  expect(new Folder((await there.call("receive", { name: "fix" })).path).read("draft")).toBe("unfinished");
  repo.write({ newer: "" });
  repo.commit();
  repo.sh("git push -q");
  expect((await here.call("rebase", { workspace: "fix" })).kind).toBe("rebased");
  const { receipt } = await here.call("submit", { workspace: "fix", message: "Add the draft" });
  expect(repo.sh("git --git-dir ../origin.git rev-parse fix")).toBe(receipt.head);
  repo.cli("trust");
  expect(await here.call("land", { names: ["fix"] })).toMatchObject({ kind: "landed" });
  expect(repo.read("draft")).toBe("unfinished");
});

test("tests run with progress, and their evidence is listed, exported and verified", async () => {
  const failing = `require("node:test")("sums", () => { require("node:fs").writeFileSync("proof.txt", "x"); throw new Error("off by one"); });`;
  const repo = await sandbox({}, { "sum.test.cjs": failing, "coppice.toml": 'test.runner = "node"' });
  const { call } = await connect(repo);
  expect((await call("plan_tests", { shards: 1 })).shards).toMatchObject([{ files: ["sum.test.cjs"] }]);
  const progress = [];
  const run = await call("run_tests", { workers: 1 }, { onprogress: ({ message }) => progress.push(message) });
  expect(run).toMatchObject({
    kind: "failed",
    failures: [{ name: "sums", message: expect.stringContaining("off by one") }],
  });
  expect(progress).toContain("sum.test.cjs: failed");
  expect((await call("list_test_runs")).runs).toMatchObject([{ id: run.id }]);
  expect(paths((await call("list_evidence", { run: run.id })).files)).toContain("worker-1/proof.txt");
  for (const out of ["../evidence.zip", ".git/evidence"])
    expect((await call("export_evidence", { out })).code).toBe("usage");
  expect((await call("export_evidence", { out: "evidence.zip" })).kind).toBe("exported");
  expect((await call("verify_evidence", { path: "evidence.zip", require: ["proof.txt"] })).problems).toEqual([]);
});

test("a cancelled call stops its work", async () => {
  const waiting = `require("node:fs").writeFileSync(process.env.HOME + "/started", ""); setInterval(() => {}, 1000);`;
  const repo = await sandbox({}, { "slow.test.cjs": waiting, "coppice.toml": 'test.runner = "node"' });
  const { call } = await connect(repo);
  const cancel = new AbortController();
  const run = call("run_tests", { workers: 1 }, { signal: cancel.signal }).catch(() => "cancelled");
  await expect.poll(() => new Folder(process.env.HOME).exists("started"), { timeout: 60_000 }).toBe(true);
  cancel.abort();
  expect(await run).toBe("cancelled");
  await expect
    .poll(async () => (await call("list_test_runs")).runs, { timeout: 60_000 })
    .toMatchObject([{ kind: "cancelled" }]);
});

test("long results are bounded, and a patch comes whole in pages", async () => {
  const repo = await sandbox();
  const { call } = await connect(repo);
  await call("checkpoint");
  repo.write({ "a.txt": `${"é, a line\n".repeat(3000)}\0\n`, image: Buffer.alloc(100_000) });
  let patch = "";
  for (let page = { nextOffset: 0 }; page.nextOffset !== undefined; patch += page.patch)
    page = await call("diff", { paths: ["a.txt"], offset: page.nextOffset });
  expect(patch).toBe(repo.cli("diff -- a.txt").stdout);
  repo.write(Object.fromEntries(Array.from({ length: 1000 }, (_, at) => [`many/${at}`, "x\n"])));
  const { files, omitted } = await call("diff");
  expect(files.length + omitted.files).toBe(1002);
  const { id } = await call("checkpoint");
  expect(await call("show", { id, path: "image" })).toMatchObject({ binary: true, bytes: 100_000 });
});

test("bad input is named, changes nothing, and gives no secret away", async () => {
  const repo = await sandbox();
  repo.write({ ".env": "KEY=secret" });
  const { call, raw } = await connect(repo);
  await call("checkpoint");
  repo.write({ "a.txt": "edited", ".env": "KEY=other secret" });
  for (const [name, input, cause] of [
    ["restore", { id: 1, dry_run: true }, "dry_run"],
    ["restore", { id: 1, paths: [] }, "paths"],
    ["restore", { id: 9 }, "no checkpoint 9"],
    ["restore", { id: 1, workspace: "nope" }, "no workspace"],
    ["send", { remote: "../elsewhere" }, "remote"],
    ["run_tests", { command: "true" }, "command"],
    ["show", { id: 1, path: ".env" }, "is private"],
  ])
    expect(await raw(name, input)).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining(cause) }],
    });
  expect(JSON.stringify(await call("diff"))).not.toContain("secret");
  expect(repo.read("a.txt")).toBe("edited");
});

test("outside a project it says so until there is one, it heeds new settings, and it ends with its input", async () => {
  const folder = scratchFolder();
  const { call } = await connect(folder);
  expect((await call("checkpoint")).code).toBe("not-a-project");
  folder.sh("git init -q");
  expect((await call("checkpoint")).kind).toBe("saved");
  folder.write({ large: "x".repeat(20_000), "coppice.toml": "max-file-mib = 0.01" });
  expect(paths((await call("checkpoint")).skipped)).toEqual(["large"]);
  expect(folder.cli("mcp", { input: "" })).toMatchObject({ exitCode: 0, stdout: "" });
});
