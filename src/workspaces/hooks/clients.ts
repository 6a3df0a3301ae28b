export const AGENTS = ["claude", "codex", "gemini", "opencode", "cursor"] as const;
export type Agent = (typeof AGENTS)[number];

/** What an event means to Coppice. */
export type Moment =
  | "prompt"
  | "tool"
  | "stop"
  | "failure"
  | "interruption"
  | "subagent-start"
  | "subagent-stop"
  | "worktree-create"
  | "worktree-remove";

export interface Client {
  readonly title: string;
  /** Where a project's hooks go, from its top. */
  readonly file: string;
  /** A second file that the client reads, which is not meant to be committed. */
  readonly personalFile?: string;
  /** How the file holds hooks: in groups, in a flat list for each event, or as a program. */
  readonly format: "grouped" | "flat" | "plugin";
  readonly events: Readonly<Record<string, Moment>>;
  /** A second, in the unit of the client's `timeout`. */
  readonly second: number;
  /** Events for which the client allows only so many seconds. */
  readonly limits?: Readonly<Record<string, number>>;
  /** Follows the hook's command. */
  readonly guard?: string;
  /** Its prompt hook cannot speak to the model, so notices wait for a tool call. */
  readonly hearsAfterTools?: boolean;
  /** It may change its folder in the middle of a turn. */
  readonly roams?: boolean;
}

export const CLIENTS: Readonly<Record<Agent, Client>> = {
  claude: {
    title: "Claude Code",
    file: ".claude/settings.json",
    personalFile: ".claude/settings.local.json",
    format: "grouped",
    events: {
      UserPromptSubmit: "prompt",
      PostToolUse: "tool",
      PostToolUseFailure: "tool",
      Stop: "stop",
      StopFailure: "failure",
      SessionEnd: "interruption",
      SubagentStart: "subagent-start",
      SubagentStop: "subagent-stop",
      WorktreeCreate: "worktree-create",
      WorktreeRemove: "worktree-remove",
    },
    second: 1,
    limits: { SessionEnd: 60 },
    roams: true,
  },
  codex: {
    title: "Codex",
    file: ".codex/hooks.json",
    format: "grouped",
    events: {
      UserPromptSubmit: "prompt",
      PostToolUse: "tool",
      Stop: "stop",
      Interrupt: "interruption",
      SessionEnd: "interruption",
    },
    second: 1,
    limits: { Interrupt: 3, SessionEnd: 3 },
  },
  gemini: {
    title: "Gemini CLI",
    file: ".gemini/settings.json",
    format: "grouped",
    events: { BeforeAgent: "prompt", AfterTool: "tool", AfterAgent: "stop", SessionEnd: "interruption" },
    second: 1000,
    // Any other failing code blocks the prompt, even the shell's own for a missing command.
    guard: " || exit 1",
  },
  opencode: {
    title: "OpenCode",
    file: ".opencode/plugins/coppice.js",
    format: "plugin",
    events: {
      "chat.message": "prompt",
      "tool.execute.after": "tool",
      "session.error": "failure",
      "session.idle": "stop",
    },
    second: 1000,
  },
  cursor: {
    title: "Cursor",
    file: ".cursor/hooks.json",
    format: "flat",
    events: { beforeSubmitPrompt: "prompt", postToolUse: "tool", stop: "stop", sessionEnd: "interruption" },
    second: 1,
    hearsAfterTools: true,
  },
};

/** How long a client is told to wait for a hook. The hook gives up by itself before that. */
export const HOOK_SECONDS = 120;
/** Making a workspace may run the project's setup command. */
export const WORKTREE_HOOK_SECONDS = 1800;

export function isAboutWorktrees(moment: Moment | undefined): boolean {
  return moment === "worktree-create" || moment === "worktree-remove";
}

/** What Coppice has put, or is to put, into a client's file. */
export interface Hooks {
  readonly command: string;
  readonly events: readonly string[];
}

/** Reads and changes the text of one kind of file. Undefined text stands for no file. */
export interface HookFormat {
  read(text: string, agent: Agent): Hooks | undefined;
  /** Without `hooks`, Coppice's are taken out. */
  write(text: string | undefined, agent: Agent, hooks: Hooks | undefined): string | undefined;
  /** Whether the text says no more than a missing file would. */
  isBlank?(text: string, agent: Agent): boolean;
}
