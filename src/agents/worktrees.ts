import { Exit } from "../cli/exit-codes.js";
import { describeFailure } from "../cli/failure.js";
import { type Invocation, type Reply, workspaceAt } from "../cli/invocation.js";
import { plain } from "../cli/terminal.js";
import { topsAbove } from "../cli/tops.js";
import { resolveTaskFolder } from "../index.js";
import { notAProject } from "./locate.js";
import { type HookEvent, lacks } from "./payload.js";

/** Here alone a failure must fail the hook: the client would take whatever is printed for a path. */
export async function answerWorktree(cli: Invocation, event: HookEvent): Promise<Reply> {
  // The project's setup and teardown commands must run in the client's environment.
  cli.requireOwnProcess();
  try {
    return await (event.moment === "worktree-create" ? create : remove)(cli, event);
  } catch (cause) {
    const result = describeFailure(cause);
    return { result, aside: [plain(`Coppice: ${result.message} ${result.hint}`)], exitCode: Exit.fault };
  }
}

async function create(
  cli: Invocation,
  { folders: [folder = ""], worktree = lacks("name") }: HookEvent,
): Promise<Reply> {
  const top = topsAbove(resolveTaskFolder({ folder }), cli.host.env).next().value;
  if (top === undefined) throw notAProject(folder);
  const options = cli.cancellable();
  const workspace = await (await cli.projectAt(top)).createWorkspace(worktree, options);
  // An agent that enters it in the middle of a turn sends no prompt there to take this.
  await workspace.checkpoint({ ...options, label: "entered" });
  const { kind = "none" } = workspace.setup ?? {};
  const aside = kind === "none" || kind === "done" ? [] : [`Coppice: The workspace is not set up (${kind}).`];
  return { result: workspace, lines: [workspace.path], aside };
}

async function remove(
  cli: Invocation,
  { agent, conversation, worktree = lacks("worktree_path") }: HookEvent,
): Promise<Reply> {
  const top = resolveTaskFolder({ folder: worktree });
  const options = cli.cancellable();
  // Opened through the workspace, the project would lose the ground under it.
  const project = await cli.projectAt((await cli.projectAt(top)).path);
  const workspace = workspaceAt(project, top);
  const talk = workspace.conversation(agent, conversation);
  if ((await talk.endTurn(options)).kind === "no-turn") await talk.addTurn(options);
  return { result: await project.removeWorkspace(workspace.name, options), lines: ["{}"] };
}
