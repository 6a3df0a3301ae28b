import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { recordsFolder } from "../checkpoints/ledger-access.js";
import { type OperationOptions, throwIfAborted } from "../core/pace.js";
import { runTree } from "../core/process-tree.js";
import { withoutRepositoryVariables } from "../git/environment.js";
import { readLine } from "../git/location.js";
import { withLock } from "../store/lock.js";
import type { Move } from "../store/moves.js";
import type { Store } from "../store/store.js";
import type { DependencyState } from "./carry.js";
import type { ProjectContext } from "./context.js";
import { leasePorts } from "./ports.js";
import type { WorkspaceEntry } from "./registry.js";
import { isTrusted } from "./trust.js";

/** How a setup or teardown command went. "none" means that there was none to run. */
export type ScriptResult =
  | { readonly kind: "none" | "done" }
  | { readonly kind: "untrusted"; readonly command: string }
  | { readonly kind: "failed"; readonly command: string; readonly exitCode: number; readonly output: string };

export interface ScriptOptions extends OperationOptions {
  /** Receives what the command prints. */
  readonly onOutput?: (chunk: Uint8Array) => void;
}

/** Set to the workspace's name for a setup command, and so for all that it starts. */
export const SETUP_VARIABLE = "COPPICE_SETUP";

/** Setup stays pending until it has succeeded, so repeating `new` after a failure, a crash or `trust` runs it. */
export function markSetupPending(store: Store, name: string, dependencies: DependencyState | undefined): Move {
  return { kind: "write", path: pendingFile(store, name), content: dependencies };
}

export async function runPendingSetup(
  context: ProjectContext,
  store: Store,
  entry: Pick<WorkspaceEntry, "name" | "path">,
  options: ScriptOptions,
): Promise<ScriptResult> {
  const file = pendingFile(store, entry.name);
  // The command may itself call `coppice new` or `coppice run`.
  if (!existsSync(file) || process.env[SETUP_VARIABLE] === entry.name) return { kind: "none" };
  return withLock(`${file}.lock`, `Workspace "${entry.name}"`, context.waiting(options), async () => {
    const dependencies = readLine(file);
    if (dependencies === undefined) return { kind: "none" };
    const env = { [SETUP_VARIABLE]: entry.name, COPPICE_DEPENDENCIES: dependencies };
    const result = await runScript(context, store, entry, context.config.setup, { ...options, env });
    if (result.kind === "done" || result.kind === "none") rmSync(file);
    return result;
  });
}

export async function runScript(
  context: ProjectContext,
  store: Store,
  { name, path }: Pick<WorkspaceEntry, "name" | "path">,
  command: string | undefined,
  { signal, onOutput, env }: ScriptOptions & { readonly env?: NodeJS.ProcessEnv },
): Promise<ScriptResult> {
  if (command === undefined) return { kind: "none" };
  if (!isTrusted(context)) return { kind: "untrusted", command };
  const { exitCode, tail } = await runTree(command, {
    cwd: path,
    env: {
      ...withoutRepositoryVariables(process.env),
      ...env,
      COPPICE_WORKSPACE: name,
      COPPICE_PORT: String(await leasePorts(store, name)),
      COPPICE_PROJECT: context.layout.path,
    },
    signal,
    onOutput,
    keepsBackground: true,
  });
  throwIfAborted(signal);
  return exitCode === 0 ? { kind: "done" } : { kind: "failed", command, exitCode, output: tail };
}

function pendingFile(store: Store, name: string): string {
  return join(recordsFolder(store, name), "setup-pending");
}
