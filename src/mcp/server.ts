import { type CallToolResult, McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";
import manifest from "../../package.json" with { type: "json" };
import { describeFailure } from "../cli/failure.js";
import { workspaceAt } from "../cli/invocation.js";
import { KeptProject } from "../cli/kept-project.js";
import type { Project, Workspace } from "../index.js";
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

/** Each of many agents has a server, and most of those are seldom called. */
const IDLE_MS = 600_000;

/** Resolves once the client has gone, or `signal` has fired, and every call has ended. */
export async function serveMcp(home: Home, signal: AbortSignal): Promise<void> {
  const kept = new KeptProject(home.top, { idleMs: IDLE_MS });
  const createServer = () => {
    const server = new McpServer({ name: "coppice", version: manifest.version }, { instructions: INSTRUCTIONS });
    for (const [name, tool] of Object.entries(TOOLS)) {
      server.registerTool(name, describe(tool), (input, context) =>
        kept
          .use((project) => call(project, home, tool, input, context))
          .catch(describeFailure)
          .then(answer),
      );
    }
    return server;
  };
  const handle = serveStdio(createServer);
  await new Promise((resolve) => {
    process.stdin.once("end", resolve).once("close", resolve);
    signal.addEventListener("abort", resolve);
  });
  await handle.close();
  await kept.close();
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
  project: Project,
  home: Home,
  tool: Tool,
  input: Record<string, unknown>,
  context: ServerContext,
): Promise<{ readonly kind: string }> {
  let used: Workspace | undefined;
  const workspace = (name = home.workspace) => {
    used = name === undefined ? workspaceAt(project, home.top()) : project.workspace(name);
    return used;
  };
  const run = async () => tool.run({ project, workspace, ...progressFor(context) }, input);
  const result = await run().catch(describeFailure);
  // A cancelled call's result is thrown away, so it must take no notice.
  const notices = await used?.takeNotices({ signal: context.mcpReq.signal }).catch(() => []);
  return { ...(used && { workspace: used.name }), ...result, ...(notices?.length && { notices }) };
}

/** Some clients show the model only the text, and others only the structure. */
function answer(result: { readonly kind: string }): CallToolResult {
  const facts = bound(result, KEPT_WHOLE);
  return {
    content: [{ type: "text", text: JSON.stringify(facts) }],
    structuredContent: facts,
    isError: result.kind === "error",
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
