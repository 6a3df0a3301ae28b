import { isAbsolute } from "node:path";
import { type Agent, CLIENTS, CoppiceError, isAboutWorktrees, type Moment } from "../index.js";

type Payload = Readonly<Record<string, unknown>>;

/** What a client has reported, in the same words for all clients. */
export interface HookEvent {
  readonly agent: Agent;
  /** The client's own name for it. */
  readonly name: string;
  readonly moment: Moment;
  /** Where the agent works. An editor may have several folders open. */
  readonly folders: readonly string[];
  readonly conversation: string;
  readonly prompt?: string;
  readonly promptId?: string;
  readonly tool?: string;
  readonly subagent?: { readonly id: string; readonly type?: string };
  /** Another hook made the agent go on after it had stopped. */
  readonly isContinued: boolean;
  /** The name of the worktree to make, or the path of the one to remove. */
  readonly worktree?: string;
}

const MOMENT_FOR_STATUS = new Map<unknown, Moment>([
  ["aborted", "interruption"],
  ["error", "failure"],
]);

/** Undefined for an event that asks nothing of Coppice. */
export function readEvent(agent: Agent, input: string): HookEvent | undefined {
  const payload = parsePayload(input);
  const text = (...keys: string[]) =>
    keys.map((key) => payload[key]).find((value): value is string => typeof value === "string" && value !== "");
  const name = text("hook_event_name") ?? lacks("hook_event_name");
  const moment = new Map(Object.entries(CLIENTS[agent].events)).get(name);
  // Cursor runs Claude Code's hooks as well as its own.
  if (moment === undefined || (agent !== "cursor" && "cursor_version" in payload)) return undefined;

  const folders = foldersIn(payload);
  const subagent = text("agent_id");
  const isEnd = moment === "stop" || moment === "failure";
  return {
    agent,
    name,
    moment: (isEnd && MOMENT_FOR_STATUS.get(payload.status)) || moment,
    folders: folders.length > 0 || isAboutWorktrees(moment) ? folders : lacks("absolute folder"),
    conversation: text("conversation_id", "session_id") ?? "unnamed",
    // Gemini puts what other hooks have said ahead of the prompt.
    prompt: isEnd ? undefined : text("prompt")?.replace(/^(\s*<hook_context>.*?<\/hook_context>)+/s, ""),
    promptId: text("prompt_id", "turn_id", "generation_id"),
    tool: text("tool_name"),
    subagent: subagent === undefined ? undefined : { id: subagent, type: text("agent_type") },
    isContinued:
      payload.stop_hook_active === true || (typeof payload.loop_count === "number" && payload.loop_count > 0),
    worktree: text("worktree_path", "name"),
  };
}

export function parsePayload(input: string): Payload {
  try {
    const payload = JSON.parse(input);
    if (Object.getPrototypeOf(payload) === Object.prototype) return payload;
  } catch {}
  throw unusable("Standard input did not hold a JSON object of up to 64 MiB.");
}

export function foldersIn({ workspace_roots: roots, cwd }: Payload): string[] {
  const folders: unknown[] = Array.isArray(roots) && roots.length > 0 ? roots : [cwd];
  return folders.filter((folder): folder is string => typeof folder === "string" && isAbsolute(folder));
}

export function lacks(field: string): never {
  throw unusable(`The hook's payload has no ${field}.`);
}

function unusable(message: string): CoppiceError {
  return new CoppiceError("usage", message, { hint: "Agents run `coppice hook` themselves, after `coppice init`." });
}
