import { CLIENTS, HOOK_SECONDS, type HookFormat, type Hooks } from "./clients.js";

const HEADING = "// Written by `coppice init`, which also updates and removes it.";

/** OpenCode has plugins in place of hooks. This one passes its events on to the hook's command. */
export const pluginFormat: HookFormat = {
  read(text) {
    const [, hooks] = (isOurs(text) && /^const HOOKS = (.+);\r?$/m.exec(text)) || [];
    return hooks === undefined ? undefined : JSON.parse(hooks);
  },

  write(text, _, hooks) {
    if (text === undefined || isOurs(text)) return hooks && keepIfSame(text, pluginFor(hooks));
    if (hooks === undefined) return text;
    throw new SyntaxError("it was not written by Coppice");
  },
};

function isOurs(text: string): boolean {
  return text.trimStart().startsWith(HEADING);
}

/** Git may have checked it out with other line endings. */
function keepIfSame(old: string | undefined, text: string): string {
  return old?.replaceAll("\r\n", "\n") === text ? old : text;
}

function pluginFor(hooks: Hooks): string {
  return `${HEADING}
import { exec } from "node:child_process";

const HOOKS = ${JSON.stringify(hooks)};

export const Coppice = async ({ directory, client }) => {
  // A subagent works within its parent's turn.
  const subagents = new Set();
  let last = Promise.resolve();

  const run = (payload) =>
    new Promise((resolve) => {
      const options = { cwd: directory, timeout: ${HOOK_SECONDS * CLIENTS.opencode.second} };
      const { stdin } = exec(HOOKS.command, options, (error, stdout) => resolve(error ? Promise.reject(error) : stdout));
      stdin.on("error", () => {}).end(JSON.stringify(payload));
    }).then(JSON.parse);

  const warn = async (message) =>
    process.argv.includes("run") ? console.error(message) : client.tui.showToast({ body: { message, variant: "warning" } });

  // Gives what the model should be told. Events are sent one at a time, in order.
  const send = (event, sessionID, more) => {
    if (!HOOKS.events.includes(event) || !sessionID || subagents.has(sessionID)) return undefined;
    last = last
      .then(() => run({ hook_event_name: event, session_id: sessionID, cwd: directory, ...more }))
      .catch((error) => ({ systemMessage: \`Coppice took no checkpoint: \${error.message}\` }))
      .then(({ systemMessage, hookSpecificOutput }) => {
        if (systemMessage) warn(systemMessage).catch(() => console.error(systemMessage));
        return hookSpecificOutput?.additionalContext;
      });
    return last;
  };

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const prompt = parts.find((part) => part.type === "text" && !part.synthetic)?.text;
      const text = await send("chat.message", sessionID, { prompt, prompt_id: message.id });
      const id = \`\${parts.at(-1)?.id ?? \`prt_\${message.id}\`}c\`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    "tool.execute.after": async ({ sessionID, tool }) => {
      await send("tool.execute.after", sessionID, { tool_name: tool });
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info?.parentID) subagents.add(properties.info.id);
      const status = properties?.error?.name === "MessageAbortedError" ? "aborted" : undefined;
      await send(type, properties?.sessionID, { status });
    },
    // OpenCode does not wait for \`event\`.
    dispose: async () => {
      await last;
    },
  };
};
`;
}
