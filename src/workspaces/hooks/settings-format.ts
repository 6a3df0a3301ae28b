import { findNodeAtLocation, type Node } from "jsonc-parser";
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
  /** Undefined unless the handler is Coppice's. */
  readonly command: Node | undefined;
}

/** Hooks in a JSON file that holds the user's own settings too. */
export const settingsFormat: HookFormat = {
  read(text, agent) {
    const ours = handlersIn(open(text, agent), agent).filter(({ command }) => command);
    return ours[0] && { command: ours[0].command?.value, events: ours.map(({ event }) => event) };
  },

  write(text, agent, hooks) {
    const json = open(text, agent);
    const find = (suits: (handler: Handler) => unknown) => handlersIn(json, agent).find(suits);
    const isUnwanted = ({ event, command }: Handler) => command && !hooks?.events.includes(event);
    for (let found = find(isUnwanted); found; found = find(isUnwanted)) json.remove(withAllItEmpties(found.node));
    if (hooks === undefined) return json.text;

    const isOutdated = ({ command }: Handler) => command && command.value !== hooks.command;
    for (let found = find(isOutdated); found?.command; found = find(isOutdated))
      json.replace(found.command, hooks.command);
    // Only one program can make a client's worktrees, and the user's own comes first.
    const isTaken = (event: string) => isAboutWorktrees(CLIENTS[agent].events[event]);
    const hasOwnWorktrees = find(({ event, command }) => !command && isTaken(event));
    for (const event of hooks.events.filter((event) => !(hasOwnWorktrees && isTaken(event))))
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
  const table = findNodeAtLocation(top, ["hooks"]);
  if (table && table.type !== "object") throw new SyntaxError('"hooks" is not an object');
  const isOurs = new RegExp(`coppice(\\.cjs)?['"]? hook ${agent}( \\|\\| .*)?$`);
  return (table?.children ?? []).flatMap(({ children: [key, list] = [] }) =>
    (list?.children ?? [])
      .flatMap((entry) => findNodeAtLocation(entry, ["hooks"])?.children ?? [entry])
      .map((node) => {
        const command = findNodeAtLocation(node, ["command"]);
        return { event: key?.value, node, command: isOurs.test(command?.value) ? command : undefined };
      }),
  );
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
  const table = findNodeAtLocation(json.top, ["hooks"]);
  const list = findNodeAtLocation(json.top, ["hooks", event]);
  if (list && list.type !== "array") throw new SyntaxError(`"hooks.${event}" is not a list`);
  if (list) json.append(list, entry);
  else if (table) json.append(table, [entry], event);
  else json.append(json.top, { [event]: [entry] }, "hooks");
}
