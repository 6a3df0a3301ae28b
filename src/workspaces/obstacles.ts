import { existsSync } from "node:fs";
import type { LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { CoppiceError } from "../core/errors.js";
import { type OperationOptions, Pace } from "../core/pace.js";
import { locateCheckout } from "../git/location.js";
import { listWorktrees } from "../git/worktrees.js";
import type { ProjectContext } from "./context.js";
import { findMount, findWorking, liesIn } from "./in-use.js";
import { hasVariable } from "./processes.js";
import { isLocked, type WorkspaceEntry } from "./registry.js";
import { SETUP_VARIABLE } from "./scripts.js";

const MOST_NAMED = 5;

export function requireRemovable(context: ProjectContext, entry: WorkspaceEntry): void {
  const { name, path } = entry;
  if (entry.type === "root")
    throw refusal(`"${name}" is the project's own checkout.`, "Only other workspaces can be removed.");
  if (isLocked(entry)) throw refusal(`"${name}" is locked.`, `Unlock it with: git worktree unlock ${path}`);
  const inner = context.workspaces().find((other) => other.name !== name && liesIn(other.path, path));
  if (inner) throw refusal(`Workspace "${inner.name}" lies inside "${name}".`, "Remove that one first.");
  const [own] =
    entry.type === "clone"
      ? listWorktrees(locateCheckout(path)).filter((other) => existsSync(other.path) && !liesIn(other.path, path))
      : [];
  if (own) throw refusal(`The worktree ${own.path} belongs to the clone "${name}".`, "Remove it with git first.");
  const mount = findMount(path);
  if (mount) throw refusal(`A file system is mounted at ${mount}, in "${name}".`, "Unmount it, then try again.");
}

/** With `sparesSetup`, what the setup command started does not count, since the teardown may stop it. */
export async function requireUnused(
  { name, path }: WorkspaceEntry,
  options: OperationOptions & { readonly sparesSetup?: boolean },
): Promise<void> {
  const [found = []] = await findWorking([path], process.pid, new Pace(options));
  const working = [];
  for (const other of found)
    if (!(options.sparesSetup && (await hasVariable(other.pid, SETUP_VARIABLE, name)))) working.push(other);
  if (working.length === 0) return;
  const names = working.slice(0, MOST_NAMED).map(({ pid, command }) => `${pid} (${command})`);
  const [noun, which] = working.length === 1 ? ["process", "that process"] : ["processes", "them"];
  throw refusal(
    `"${name}" is in use by ${noun} ${names.join(", ")}${working.length > MOST_NAMED ? ", …" : "."}`,
    `Stop ${which}, then try again.`,
  );
}

export function requireNoTurn({ name, ledger }: LockedWorkspace): void {
  const [turn] = ledger.state.turns;
  if (turn)
    throw refusal(
      `"${name}" is in use by a running turn${turn.label ? `: ${turn.label}` : "."}`,
      "Let it end, then try again.",
    );
}

function refusal(message: string, hint: string): CoppiceError {
  return new CoppiceError("refused", message, { hint });
}
