import { existsSync } from "node:fs";
import { CoppiceError } from "../../core/errors.js";
import type { ProjectContext } from "../context.js";
import type { Layout } from "../layout.js";
import { AGENTS, type Agent, CLIENTS, type Hooks, isAboutWorktrees } from "./clients.js";
import { HookFile } from "./files.js";

export interface HookOptions {
  /** Whose hooks to add; those that are there already are brought up to date too. For removal the default is all. */
  readonly agents?: readonly Agent[];
  /** The shell words that start Coppice. The default is `coppice`. */
  readonly program?: string;
  readonly dryRun?: boolean;
}

export interface HookChange {
  readonly agent: Agent;
  readonly workspace: string;
  readonly path: string;
  readonly action: "added" | "updated" | "removed" | "unchanged";
}

export interface HooksResult {
  readonly kind: "added" | "removed" | "unchanged" | "dry-run";
  readonly hooks: readonly HookChange[];
}

interface Edit {
  readonly file: HookFile;
  readonly text: string | undefined;
  readonly action: HookChange["action"];
}

/** Adds, updates or removes agents' hooks in every workspace. Every file is checked before any is written. */
export async function setHooks(
  context: ProjectContext,
  wish: "add" | "remove",
  options: HookOptions,
): Promise<HooksResult> {
  const { agents } = options;
  for (const agent of agents ?? []) requireAgent(agent);
  requireProgram(options.program);
  const home = homeOf(context.layout);
  const edits: (Edit & { readonly workspace: string })[] = [];
  for (const agent of wish === "add" ? await withHookedAgents(home, agents) : new Set(agents ?? AGENTS)) {
    const own = new HookFile(home, agent);
    const ownEdit = wish === "add" ? await planEdit(own, hooksFor(context, agent, options.program)) : undefined;
    // The project's own settings may leave some events to hooks of the user's, and then so do all.
    const hooks = ownEdit && (await own.read(ownEdit.text));
    for (const { name, path } of context.workspaces().filter(({ path }) => existsSync(path))) {
      if (path !== home && new HookFile(path, agent).target === own.target) continue;
      const planned = ownEdit
        ? [path === home ? ownEdit : await planEdit(await fileAway(path, agent), hooks)]
        : await planRemoval(path, agent);
      edits.push(...planned.map((edit) => ({ ...edit, workspace: name })));
    }
  }
  const needed = edits.filter(({ action }) => action !== "unchanged");
  if (!options.dryRun) for (const { file, text } of needed) await file.save(text, { hidden: file.top !== home });
  return {
    kind: needed.length === 0 ? "unchanged" : options.dryRun ? "dry-run" : wish === "add" ? "added" : "removed",
    hooks: edits.map(({ file: { agent, path }, workspace, action }) => ({ agent, workspace, path, action })),
  };
}

/** Gives a new workspace those of the project's hooks that its commit lacks. */
export async function carryHooks(layout: Layout, folder: string): Promise<void> {
  for (const agent of AGENTS) {
    try {
      const hooks = await new HookFile(homeOf(layout), agent).read();
      const file = hooks && (await fileAway(folder, agent));
      if (file && !(await file.read())) await file.save(await file.textWith(hooks), { hidden: true });
    } catch (error) {
      // Settings that `init` would refuse are no reason to refuse a workspace.
      if (!(error instanceof CoppiceError)) throw error;
    }
  }
}

/** The checkout whose settings are the project's, and may be committed. */
function homeOf({ hasRoot, path, opened }: Layout): string {
  return hasRoot ? path : (opened?.workTree ?? path);
}

function requireAgent(name: string): void {
  if (AGENTS.includes(name as Agent)) return;
  throw new CoppiceError("usage", `Coppice has no hooks for "${name}".`, { hint: `Name one of ${AGENTS.join(", ")}.` });
}

/** Hooks are known again by that word. */
function requireProgram(program = "coppice"): void {
  if (/coppice\S*$/.test(program)) return;
  throw new CoppiceError("usage", `The last word of \`${program}\` does not name coppice.`, {
    hint: "Give the words that start it, such as `npx coppice`.",
  });
}

async function withHookedAgents(home: string, agents: HookOptions["agents"]): Promise<Agent[]> {
  const chosen: Agent[] = [];
  for (const agent of AGENTS)
    if (agents?.includes(agent) || (await new HookFile(home, agent).read())) chosen.push(agent);
  return chosen;
}

function hooksFor({ config, layout }: ProjectContext, agent: Agent, program = "coppice"): Hooks {
  const { events, guard = "", hearsAfterTools } = CLIENTS[agent];
  const needed = Object.entries(events).filter(([, moment]) =>
    moment === "tool" ? config.agents.checkpointTools || hearsAfterTools : !isAboutWorktrees(moment) || layout.opened,
  );
  return { command: `${program} hook ${agent}${guard}`, events: needed.map(([event]) => event) };
}

/** Away from home, a file that may be committed is changed only where the client reads no other. */
async function fileAway(top: string, agent: Agent): Promise<HookFile> {
  const shared = new HookFile(top, agent);
  const { personalFile } = CLIENTS[agent];
  return personalFile && shared.text !== undefined && !(await shared.read())
    ? new HookFile(top, agent, personalFile)
    : shared;
}

async function planEdit(file: HookFile, hooks: Hooks | undefined): Promise<Edit> {
  const text = await file.textWith(hooks);
  const action = text === file.text ? "unchanged" : !hooks ? "removed" : (await file.read()) ? "updated" : "added";
  return { file, text, action };
}

async function planRemoval(top: string, agent: Agent): Promise<Edit[]> {
  const { file, personalFile } = CLIENTS[agent];
  const names = personalFile ? [file, personalFile] : [file];
  const edits = await Promise.all(names.map((name) => planEdit(new HookFile(top, agent, name), undefined)));
  return edits.filter(({ action }) => action === "removed");
}
