import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { keptIndex } from "./baselines.js";
import { ms, race, ratio } from "./race.js";
import { CLI, git } from "./shell.js";

/** Whole processes against a daemon that is warm, each after five edits. */
async function withDaemon({ path, size, rounds, edit }) {
  const node = async (args, input) => {
    const running = promisify(execFile)(process.execPath, args, {
      cwd: path,
      env: { ...process.env, COPPICE_DAEMON: "1" },
    });
    running.child.stdin.end(input);
    return (await running).stdout;
  };
  const coppice = async (...args) => JSON.parse(await node([CLI, "--json", ...args]));
  const hook = async (hook_event_name) => {
    const payload = JSON.stringify({ hook_event_name, session_id: "bench", cwd: path, prompt: "edit five files" });
    assert.equal(await node([CLI, "hook", "claude"], payload), "{}\n");
  };
  const contestants = {
    empty: () => node(["-e", ""]),
    checkpoint: async () => assert.equal((await coppice("checkpoint")).kind, "saved"),
    prompt: () => hook("UserPromptSubmit"),
    stop: () => hook("Stop"),
  };
  await git(path, "reset -q --hard");
  await coppice("checkpoint");
  try {
    const baseline = await keptIndex(path);
    const { served } = await coppice("daemon");
    const before = async (name) => {
      if (name === "stop") await contestants.prompt();
      if (name === "prompt") await contestants.stop();
      // A full scan follows each stop in the background, and would slow whoever came next, the baselines too.
      await setTimeout(60 + size / 150);
      edit();
    };
    const times = await race({ ...contestants, baseline }, { rounds, before, each: true });
    assert.ok((await coppice("daemon")).served - served >= 5 * rounds, "The daemon has not answered every command.");
    return times;
  } finally {
    await contestants.stop();
    await coppice("daemon", "stop");
  }
}

export const scenarios = {
  async daemon(corpus) {
    const { empty, checkpoint, prompt, stop, baseline } = await withDaemon(corpus);
    return [
      ["`coppice checkpoint` with the daemon, above an empty Node process", ms(checkpoint - empty)],
      ["a prompt's hook, the same", ms(prompt - empty)],
      ["a stop's hook, the same", ms(stop - empty)],
      [
        "`coppice checkpoint` with the daemon, whole process, against kept index",
        ratio({ coppice: checkpoint, baseline }),
      ],
    ];
  },
};
