import { rmSync } from "node:fs";
import { join } from "node:path";
import type { OperationOptions } from "../core/pace.js";
import { replaceFile } from "../files/durable.js";
import { readLine } from "../git/location.js";
import type { ProjectContext } from "./context.js";
import type { Layout } from "./layout.js";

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
  return readLine(trustFile(context.layout)) === JSON.stringify(commandsOf(context));
}

export async function trust(context: ProjectContext, options: TrustOptions): Promise<TrustResult> {
  const commands = commandsOf(context);
  const isAsWanted = options.revoke ? !readLine(trustFile(context.layout)) : isTrusted(context);
  if (isAsWanted || options.dryRun) return { kind: isAsWanted ? "unchanged" : "dry-run", commands };
  const store = await context.requireStore(options);
  const file = trustFile(context.layout);
  await store.exclusively(options, async () =>
    options.revoke
      ? rmSync(file, { force: true })
      : replaceFile(file, JSON.stringify(commands), join(store.path, "store.tmp")),
  );
  return { kind: options.revoke ? "revoked" : "trusted", commands };
}

function commandsOf({ config: { setup, teardown, test } }: ProjectContext): Record<string, string> {
  const commands = Object.entries({ setup, teardown, "test.setup": test.setup });
  return Object.fromEntries(commands.filter((pair): pair is [string, string] => pair[1] !== undefined));
}

export function trustFile({ storePath }: Layout): string {
  return join(storePath, "trusted.json");
}
