import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, sep } from "node:path";
import { findOnPath, LAUNCHER } from "../cli/installation.js";
import { AGENTS, type Agent } from "../index.js";

const SIGNS: Record<Agent, Record<"programs" | "inProject" | "inHome", readonly string[]>> = {
  claude: { programs: ["claude"], inProject: [".claude", "CLAUDE.md"], inHome: [".claude"] },
  codex: { programs: ["codex"], inProject: [".codex"], inHome: [".codex"] },
  gemini: { programs: ["gemini"], inProject: [".gemini", "GEMINI.md"], inHome: [".gemini"] },
  opencode: {
    programs: ["opencode"],
    inProject: [".opencode", "opencode.json", "opencode.jsonc"],
    inHome: [".config/opencode"],
  },
  cursor: { programs: ["cursor", "cursor-agent"], inProject: [".cursor", ".cursorrules"], inHome: [".cursor"] },
};

/** The agents that are installed, or that this user or this project has settings for. */
export function detectAgents(top: string, env: NodeJS.ProcessEnv): Agent[] {
  return AGENTS.filter((agent) => {
    const { programs, inProject, inHome } = SIGNS[agent];
    const paths = [...inProject.map((name) => join(top, name)), ...inHome.map((name) => join(homedir(), name))];
    return paths.some(existsSync) || programs.some((program) => findOnPath(program, env).next().value);
  });
}

/** Whether an agent will find `coppice`. What npm and npx add to the PATH lasts only as long as they run. */
export function isOnPath(env: NodeJS.ProcessEnv): boolean {
  return [...findOnPath("coppice", env)].some((path) => !path.includes(`${sep}node_modules${sep}.bin${sep}`));
}

/** Shell words that start this very installation. */
export function fullCommand(): string {
  return [process.execPath, realpathSync(LAUNCHER)].map((path) => `'${path.replaceAll("'", "'\\''")}'`).join(" ");
}
