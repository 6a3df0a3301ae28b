import { type CallToolResult, McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";
import manifest from "../../package.json" with { type: "json" };
import { workspaceAt } from "../cli/invocation.js";
import { explain, openProject, type Project, type Workspace } from "../index.js";
import { bound } from "./bounds.js";
import type { Scope, Tool } from "./tool.js";
import { TOOLS } from "./tools/all.js";

/** Where the server was started. */
export interface Home {
  /** Asked at each call, since the folder may become a project later. */
  top(): string;
  readonly workspace: string | undefined;
}

const INSTRUCTIONS = `Coppice keeps exact checkpoints of this project's workspaces: files, index and HEAD, shell edits included.
Take a checkpoint before risky work. Whatever restore, revert, receive or rebase replaces is saved first, and undo brings it back.
A tool works in the workspace that this server was started in unless it is given another: after moving to another worktree, name it.
Every result has a kind. "notices" are facts about the workspace that are given only once. "omitted" counts what was cut from a long result.`;

/** A page has said where the next one starts, and a notice is not given twice. */
const KEPT_WHOLE = ["patch", "content", "notices"];

/** Resolves once the client has gone, or `signal` has fired, and every call has ended. */
export async function serveMcp(home: Home, signal: AbortSignal): Promise<void> {
  const running = new Set<Promise<unknown>>();
  const createServer = () => {
    const server = new McpServer({ name: "coppice", version: manifest.version }, { instructions: INSTRUCTIONS });
    for (const [name, tool] of Object.entries(TOOLS)) {
      server.registerTool(name, describe(tool), (input, context) => {
        const result = call(home, tool, input, context);
        running.add(result);
        return result.finally(() => running.delete(result));
      });
    }
    return server;
  };
  const handle = serveStdio(createServer);
  await new Promise((resolve) => {
    process.stdin.once("end", resolve).once("close", resolve);
    signal.addEventListener("abort", resolve);
  });
  await handle.close();
  await Promise.allSettled(running);
}

function describe({ title, description, effect, isOpenWorld = false, input }: Tool) {
  return {
    title,
    description,
    // A misspelt `dryRun` must not be passed over.
    inputSchema: z.strictObject(input),
    annotations: {
      readOnlyHint: effect === "reads",
      destructiveHint: effect === "replaces",
      openWorldHint: isOpenWorld,
    },
  };
}

async function call(
  home: Home,
  tool: Tool,
  input: Record<string, unknown>,
  context: ServerContext,
): Promise<CallToolResult> {
  let project: Project | undefined;
  let used: Workspace | undefined;
  let result: object;
  let isError = false;
  try {
    const top = home.top();
    // Opened afresh, it has today's settings, and many agents' servers hold no watchers between them.
    const opened = await openProject(top, { watch: false });
    project = opened;
    const workspace = (name = home.workspace) => {
      used = name === undefined ? workspaceAt(opened, top) : opened.workspace(name);
      return used;
    };
    result = await tool.run({ project, workspace, ...progressFor(context) }, input);
  } catch (cause) {
    const { code, message, hint } = explain(cause);
    result = { kind: "error", code, message, hint };
    isError = true;
  }
  // A cancelled call's result is thrown away, so it must take no notice.
  const notices = await used?.takeNotices({ signal: context.mcpReq.signal }).catch(() => []);
  await project?.close();
  const facts = bound({ workspace: used?.name, ...result, ...(notices?.length && { notices }) }, KEPT_WHOLE);
  // Some clients show the model only the text, and others only the structure.
  return {
    content: [{ type: "text", text: JSON.stringify(facts) }],
    structuredContent: facts,
    isError,
  };
}

function progressFor({ mcpReq: { signal, notify, _meta } }: ServerContext): Pick<Scope, "options" | "report"> {
  const progressToken = _meta?.progressToken;
  let progress = 0;
  let reportedAt = Date.now();
  const report = (message: string) => {
    reportedAt = Date.now();
    if (progressToken === undefined) return;
    notify({ method: "notifications/progress", params: { progressToken, progress: ++progress, message } }).catch(
      () => {},
    );
  };
  return { report, options: { signal, onProgress: ({ phase }) => Date.now() - reportedAt > 1000 && report(phase) } };
}
