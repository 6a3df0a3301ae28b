import fc from "fast-check";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { readEvent } from "../../src/agents/payload.js";
import { AGENTS, CLIENTS } from "../../src/index.js";
import { pluginFormat } from "../../src/workspaces/hooks/plugin-format.js";
import { settingsFormat } from "../../src/workspaces/hooks/settings-format.js";

const runs = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 1000) };
const HOOKS = { command: "coppice hook claude", events: ["Stop", "UserPromptSubmit"] };

/** `text` with a few pieces cut out or put in. */
function damaged(text) {
  const piece = fc.constantFrom("", ",", "[]", "{}", "null", '"', "//", "/**/", "\n", "\r", " ", "[", "}");
  return fc
    .array(fc.tuple(fc.nat(text.length), fc.nat(3), piece), { maxLength: 3 })
    .map((edits) => edits.reduce((now, [at, cut, put]) => now.slice(0, at) + put + now.slice(at + cut), text));
}

function orRefused(work, isRefusal) {
  try {
    return work();
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return undefined;
  }
}

const isSyntax = (error) => error instanceof SyntaxError;

test("any payload is read, ignored, or refused as bad input", () => {
  const fields = ["cwd", "workspace_roots", "session_id", "prompt", "status", "agent_id", "loop_count", "constructor"];
  const value = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom("/a", ["/a", 1], "toString", { toString: 1 }));
  const payloads = fc
    .constantFrom(...AGENTS)
    .chain((agent) =>
      fc.tuple(
        fc.constant(agent),
        fc.constantFrom(...Object.keys(CLIENTS[agent].events), "toString"),
        fc.dictionary(fc.constantFrom(...fields), value),
      ),
    );
  const property = fc.property(payloads, ([agent, hook_event_name, rest]) => {
    const read = () => readEvent(agent, JSON.stringify({ cwd: "/a", ...rest, hook_event_name }));
    const event = orRefused(read, ({ code }) => code === "usage");
    if (event) expect([typeof event.moment, typeof event.conversation]).toEqual(["string", "string"]);
  });
  fc.assert(property, runs);
});

test("damaged settings are refused, or gain and lose the hooks and nothing else", () => {
  const settings = '{\n  "a": [1, "//"], // why\n  "hooks": {"Stop": [{"hooks": [{"command": "lint"}]}]}\n}\n';
  const property = fc.property(damaged(settings), (text) => {
    const added = orRefused(() => settingsFormat.write(text, "claude", HOOKS), isSyntax);
    if (added === undefined) return;
    expect(settingsFormat.read(added, "claude").events.toSorted()).toEqual(HOOKS.events);
    expect(parse(settingsFormat.write(added, "claude", undefined))).toEqual(parse(text));
  });
  fc.assert(property, runs);
});

test("a damaged plugin is read, passed over or refused", () => {
  const property = fc.property(damaged(pluginFormat.write(undefined, "opencode", HOOKS).slice(0, 220)), (text) => {
    const hooks = orRefused(() => pluginFormat.read(text, "opencode"), isSyntax);
    if (hooks) expect(() => pluginFormat.write(undefined, "opencode", hooks)).not.toThrow();
  });
  fc.assert(property, runs);
});
