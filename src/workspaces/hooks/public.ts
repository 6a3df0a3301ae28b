export { AGENTS, type Agent, CLIENTS, HOOK_SECONDS, isAboutWorktrees, type Moment } from "./clients.js";
export type { InitOptions, InitResult } from "./init.js";
export type { HookChange, HookOptions, HooksResult } from "./install.js";
