import { randomUUID } from "node:crypto";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import { ownProcess } from "../../src/cli/host.js";
import { Invocation } from "../../src/cli/invocation.js";
import { runCli } from "../../src/cli/program.js";
import { CLI } from "../support/sandbox.js";

/** Each client's payloads for a prompt and a stop, in its own words. */
export const PAYLOADS = {
  claude: (cwd, id) => ({
    common: { session_id: id, cwd, transcript_path: "/nowhere" },
    prompt: { hook_event_name: "UserPromptSubmit" },
    stop: { hook_event_name: "Stop", stop_hook_active: false },
  }),
  codex: (cwd, id) => ({
    common: { session_id: id, cwd, model: "any" },
    prompt: { hook_event_name: "UserPromptSubmit" },
    stop: { hook_event_name: "Stop", stop_hook_active: false },
  }),
  gemini: (cwd, id) => ({
    common: { session_id: id, cwd },
    prompt: { hook_event_name: "BeforeAgent" },
    stop: { hook_event_name: "AfterAgent", prompt_response: "done" },
  }),
  opencode: (cwd, id) => ({
    common: { session_id: id, cwd },
    prompt: { hook_event_name: "chat.message" },
    stop: { hook_event_name: "session.idle" },
  }),
  cursor: (cwd, id) => ({
    common: { conversation_id: id, workspace_roots: [cwd], cursor_version: "3.0.0" },
    prompt: { hook_event_name: "beforeSubmitPrompt" },
    stop: { hook_event_name: "stop", status: "completed", loop_count: 0 },
  }),
};

/** Plays a client. Its hooks start outside the project, and must always print one object and exit with 0. */
export function client(folder, agent = "claude", id = "talk-1", options = {}) {
  return play(folder, agent, id, (input) => outputOf(folder.cli(["hook", agent], { cwd: "..", input, ...options })));
}

/** The same, with the command line's code in this process, which is many times cheaper. `overrides` are for its host. */
export function quickClient(folder, agent = "claude", id = "talk-1", overrides = {}) {
  return play(folder, agent, id, async (input) => {
    const printed = { 1: "", 2: "" };
    const screen = { isTerminal: () => false, write: (fd, text) => (printed[fd] += text) };
    const call = { argv: ["hook", agent], input, pid: process.pid, id: randomUUID() };
    const cli = new Invocation(call, { ...ownProcess, screen, ...overrides });
    const exitCode = await runCli(cli).finally(() => cli.close());
    return outputOf({ exitCode, stdout: printed[1] });
  });
}

function play(folder, agent, id, runHook) {
  const { common, prompt, stop } = PAYLOADS[agent](folder.path, id);
  const send = (payload) => runHook(JSON.stringify({ ...common, ...payload }));
  return {
    send,
    prompt: (text, more) => send({ ...prompt, prompt: text, ...more }),
    stop: (more) => send({ ...stop, ...more }),
  };
}

function outputOf({ exitCode, stdout }) {
  expect(exitCode).toBe(0);
  return JSON.parse(stdout);
}

/** Oldest first, each with the paths that it changed. */
export async function turnsOf({ workspace }) {
  const turns = (await workspace.log()).checkpoints.filter(({ turn }) => turn).reverse();
  const filesOf = async (id) => (await workspace.diff({ turn: id, patch: false })).files.map(({ path }) => path);
  return Promise.all(turns.map(async ({ id, label, turn }) => ({ id, label, ...turn, files: await filesOf(id) })));
}

/** An environment whose PATH has git, a shell, `coppice` and the named programs, and no real agent. */
export function environmentWith(folder, programs = ["coppice"]) {
  const bin = folder.beside(`bin-${programs.join("-")}`);
  mkdirSync(bin.path, { recursive: true });
  for (const name of ["git", "sh"]) if (!bin.exists(name)) symlinkSync(folder.sh(`command -v ${name}`), bin.at(name));
  for (const name of programs)
    writeFileSync(bin.at(name), `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`, { mode: 0o755 });
  return { env: { PATH: bin.path } };
}
