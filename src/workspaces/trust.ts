import { join } from "node:path";
import type { OperationOptions } from "../core/pace.js";
import { replaceFile } from "../files/durable.js";
import { readLine } from "../git/location.js";
import type { ProjectContext } from "./context.js";

export interface TrustResult {
  readonly kind: "trusted" | "unchanged" | "revoked" | "dry-run";
  /** The commands of `coppice.toml` that need trust, by their setting. */
  readonly commands: Readonly<Record<string, string>>;
}

export interface TrustOptions extends OperationOptions {
  readonly revoke?: boolean;
  readonly dryRun?: boolean;
}

/** `coppice.toml` comes with a clone or a pull, so its commands run only as the user last saw them. */
export function isTrusted(context: ProjectContext): boolean {
  return readLine(fileOf(context)) === JSON.stringify(commandsOf(context));
}

export async function trust(context: ProjectContext, options: TrustOptions): Promise<TrustResult> {
  const commands = commandsOf(context);
  const isAsWanted = options.revoke ? !readLine(fileOf(context)) : isTrusted(context);
  if (isAsWanted || options.dryRun) return { kind: isAsWanted ? "unchanged" : "dry-run", commands };
  const store = await context.requireStore(options);
  const content = options.revoke ? "" : JSON.stringify(commands);
  await store.exclusively(options, () => replaceFile(fileOf(context), content, join(store.path, "store.tmp")));
  return { kind: options.revoke ? "revoked" : "trusted", commands };
}

function commandsOf({ config: { setup, teardown, test } }: ProjectContext): Record<string, string> {
  const commands = Object.entries({ setup, teardown, "test.setup": test.setup });
  return Object.fromEntries(commands.filter((pair): pair is [string, string] => pair[1] !== undefined));
}

function fileOf({ layout }: ProjectContext): string {
  return join(layout.storePath, "trusted.json");
}
