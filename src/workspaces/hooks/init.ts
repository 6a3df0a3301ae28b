import type { OperationOptions } from "../../core/pace.js";
import type { ProjectContext } from "../context.js";
import { type HookChange, type HookOptions, setHooks } from "./install.js";

export interface InitOptions extends OperationOptions, HookOptions {}

export interface InitResult {
  readonly kind: "initialized" | "unchanged" | "dry-run";
  readonly path: string;
  readonly store: string;
  /** Whether the store was still to be made. */
  readonly isNew: boolean;
  readonly hooks: readonly HookChange[];
}

/** Makes the store and, where `agents` is given, puts their hooks in place. */
export async function initialize(context: ProjectContext, options: InitOptions): Promise<InitResult> {
  const { agents, dryRun } = options;
  const isNew = context.findStore() === undefined;
  // Settings that cannot take hooks are refused before anything is made.
  const plan = agents && (await setHooks(context, "add", { ...options, dryRun: true }));
  if (!dryRun) await context.requireStore(options);
  const { hooks = [] } = (plan?.kind === "dry-run" && !dryRun ? await setHooks(context, "add", options) : plan) ?? {};
  const kind = !isNew && plan?.kind !== "dry-run" ? "unchanged" : dryRun ? "dry-run" : "initialized";
  return { kind, path: context.layout.path, store: context.layout.storePath, isNew, hooks };
}
