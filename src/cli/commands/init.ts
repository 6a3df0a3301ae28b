import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { relative } from "node:path";
import { detectAgents, fullCommand, isOnPath } from "../../agents/detect.js";
import { AGENTS, type Agent, CLIENTS, CoppiceError, type HookChange, initProject } from "../../index.js";
import type { Invocation, Reply } from "../invocation.js";
import { plain } from "../terminal.js";
import { count } from "../wording.js";

interface Flags {
  readonly dryRun?: boolean;
  readonly remove?: boolean;
}

const DONE = { added: "Added hooks for", updated: "Updated the hooks of", removed: "Removed the hooks of" };
const PLANNED = {
  added: "Would add hooks for",
  updated: "Would update the hooks of",
  removed: "Would remove the hooks of",
};

const TO_DO: Partial<Record<Agent, string>> = {
  codex: "Codex skips hooks until they are approved: start it here, trust the project, and run /hooks.",
  gemini: "Gemini CLI runs hooks only in a folder that you have trusted.",
  cursor: "Cursor runs hooks only in a folder that you have trusted.",
};

export async function init(cli: Invocation, named: Agent[], { dryRun, remove }: Flags): Promise<Reply> {
  if (remove) return removeHooks(cli, named, dryRun);
  const { env } = cli.host;
  const top = cli.findTop() ?? cli.folder;
  if (existsSync(homedir()) && top === realpathSync.native(homedir())) throw inHomeFolder(top);
  const agents = named.length > 0 ? named : detectAgents(top, env);

  const program = isOnPath(env) ? undefined : fullCommand();
  const result = await initProject(top, { ...cli.options, dryRun, agents, program });
  const { path, store, hooks, isNew } = result;
  const verb = !isNew ? "is already" : dryRun ? "would become" : "is now";
  const changed = hooks.filter(({ action }) => action !== "unchanged");
  const notes = [
    ...AGENTS.flatMap((agent) => (changed.some((change) => change.agent === agent) && TO_DO[agent]) || []),
    ...(program && changed.length > 0
      ? ["`coppice` is not on the PATH, so the hooks name this installation by its full path. Do not commit them."]
      : []),
    ...(hooks.length === 0 ? [`No agent was found. Name yours after \`coppice init\`: ${AGENTS.join(", ")}.`] : []),
  ];
  return {
    result,
    lines: [
      plain(`${path} ${verb} a Coppice project, with its checkpoints in ${store}`),
      ...wordHooks(hooks, top, dryRun),
    ],
    aside: notes.map((note) => `note: ${note}`),
  };
}

/** Agents read the settings there in every project, and a checkpoint would take in all that the user owns. */
function inHomeFolder(top: string): CoppiceError {
  return new CoppiceError("refused", `${top} is your home folder.`, {
    hint: "Run `coppice init` in a project's folder.",
  });
}

async function removeHooks(cli: Invocation, named: Agent[], dryRun: boolean | undefined): Promise<Reply> {
  const project = await cli.project();
  const result = await project.removeHooks({ agents: named.length > 0 ? named : undefined, dryRun });
  const lines = wordHooks(result.hooks, project.path, dryRun);
  return { result, lines: lines.length > 0 ? lines : ["There are no hooks of Coppice's to remove."] };
}

function wordHooks(hooks: readonly HookChange[], top: string, dryRun: boolean | undefined): string[] {
  return AGENTS.flatMap((agent) => {
    const all = hooks.filter((change) => change.agent === agent);
    const [first = all[0], ...others] = all.filter(({ action }) => action !== "unchanged");
    if (first === undefined) return [];
    const opening = first.action === "unchanged" ? "Hooks are in place for" : (dryRun ? PLANNED : DONE)[first.action];
    const rest = others.length > 0 ? `, and in ${count(others.length, "other workspace")}` : "";
    return [plain(`${opening} ${CLIENTS[agent].title}: ${relative(top, first.path)}${rest}`)];
  });
}
