import type { Node } from "jsonc-parser";
import {
  type Agent,
  CLIENTS,
  HOOK_SECONDS,
  type HookFormat,
  isAboutWorktrees,
  WORKTREE_HOOK_SECONDS,
} from "./clients.js";
import { JsonText } from "./json-text.js";

interface Handler {
  readonly event: string;
  readonly node: Node;
  /** Undefined unless the handler runs Coppice's hook. */
  readonly command: Node | undefined;
  /** It runs nothing else. A command into which the user has built the hook is the user's, and stays as it is. */
  readonly isOurs: boolean;
}

/** Hooks in a JSON file that holds the user's own settings too. */
export const settingsFormat: HookFormat = {
  read(text, agent) {
    const hooked = handlersIn(open(text, agent), agent).filter(({ command }) => command);
    const model = hooked.find(({ isOurs }) => isOurs) ?? hooked[0];
    return model && { command: model.command?.value, events: hooked.map(({ event }) => event) };
  },

  write(text, agent, hooks) {
    const json = open(text, agent);
    const find = (suits: (handler: Handler) => unknown) => handlersIn(json, agent).find(suits);
    // Only one program can make a client's worktrees, and the user's own comes first.
    const makesWorktrees = (event: string) => isAboutWorktrees(CLIENTS[agent].events[event]);
    const hasOwnWorktrees = find(({ event, command }) => !command && makesWorktrees(event));
    const wanted = hooks?.events.filter((event) => !(hasOwnWorktrees && makesWorktrees(event))) ?? [];
    const isUnwanted = ({ event, isOurs }: Handler) => isOurs && !wanted.includes(event);
    for (let found = find(isUnwanted); found; found = find(isUnwanted)) json.remove(withAllItEmpties(found.node));
    if (hooks === undefined) return json.text;

    const isOutdated = ({ command, isOurs }: Handler) => isOurs && command?.value !== hooks.command;
    for (let found = find(isOutdated); found?.command; found = find(isOutdated))
      json.replace(found.command, hooks.command);
    for (const event of wanted)
      if (!find((handler) => handler.command && handler.event === event)) add(json, agent, event, hooks.command);
    return json.text;
  },

  isBlank: (text, agent) => text.replace(/\s/g, "") === blankFile(agent).replace(/\s/g, ""),
};

function blankFile(agent: Agent): string {
  return CLIENTS[agent].format === "flat" ? '{\n  "version": 1\n}\n' : "{}\n";
}

function open(text: string | undefined, agent: Agent): JsonText {
  const json = new JsonText(text?.trim() ? text : blankFile(agent));
  if (json.top.type !== "object") throw new SyntaxError("it does not hold a JSON object");
  return json;
}

function handlersIn({ top }: JsonText, agent: Agent): Handler[] {
  const table = memberOf(top, "hooks");
  if (table && table.type !== "object") throw new SyntaxError('"hooks" is not an object');
  const call = new RegExp(`coppice\\S* hook ${agent}\\b`);
  const nothingElse = new RegExp(`^[^;&|<>\`\\n]* hook ${agent}( \\|\\| exit 1)?$`);
  const events = new Set<string>(table?.children?.map(({ children }) => children?.[0]?.value));
  return [...events].flatMap((event) =>
    (memberOf(table, event)?.children ?? [])
      .flatMap((entry) => memberOf(entry, "hooks")?.children ?? [entry])
      .map((node) => {
        const text = memberOf(node, "command");
        const command = call.test(text?.value) ? text : undefined;
        return { event, node, command, isOurs: nothingElse.test(command?.value.replace(/'[^']*'/g, "quoted")) };
      }),
  );
}

/** Of several with the same key, the last: that is the one which a client reads. */
function memberOf(object: Node | undefined, key: string): Node | undefined {
  const members = object?.type === "object" ? object.children : undefined;
  return members?.findLast(({ children }) => children?.[0]?.value === key)?.children?.[1];
}

/** The handler, or the group, event or table that would hold nothing without it. */
function withAllItEmpties(node: Node): Node {
  const container = (node.parent?.type === "property" ? node.parent.parent : node.parent) as Node;
  const isGroupsList = node.type === "array" && container.parent?.type === "array";
  const isLast = isGroupsList || container.children?.length === 1;
  return isLast && container.parent ? withAllItEmpties(container) : node;
}

function add(json: JsonText, agent: Agent, event: string, command: string): void {
  const { format, events, second, limits } = CLIENTS[agent];
  const seconds = limits?.[event] ?? (isAboutWorktrees(events[event]) ? WORKTREE_HOOK_SECONDS : HOOK_SECONDS);
  const handler = { command, timeout: seconds * second };
  const entry = format === "flat" ? handler : { hooks: [{ type: "command", ...handler }] };
  const table = memberOf(json.top, "hooks");
  const list = memberOf(table, event);
  if (list && list.type !== "array") throw new SyntaxError(`"hooks.${event}" is not a list`);
  if (list) json.append(list, entry);
  else if (table) json.append(table, [entry], event);
  else json.append(json.top, { [event]: [entry] }, "hooks");
}
