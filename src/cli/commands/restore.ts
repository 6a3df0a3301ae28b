import type { ChangeReport } from "../../index.js";
import { Exit } from "../exit-codes.js";
import type { Invocation, Reply } from "../invocation.js";
import { section, wordPath, wordReport } from "../wording.js";

interface Flags {
  readonly files?: boolean;
  readonly head?: boolean;
  readonly dryRun?: boolean;
}

export async function restore(cli: Invocation, id: string, flags: Flags): Promise<Reply> {
  const workspace = await cli.workspace();
  const result = await workspace.restore(id, { ...cli.options, ...flags, paths: cli.pathsIn(workspace) });
  return replyWith(cli, result, ["Restored", "restore"], `checkpoint ${id}`);
}

export async function revert(cli: Invocation, id: string, flags: Flags): Promise<Reply> {
  const workspace = await cli.workspace();
  const result = await workspace.revert(id, { ...cli.options, ...flags, paths: cli.pathsIn(workspace) });
  if (result.kind !== "conflict") return replyWith(cli, result, ["Reverted", "revert"], `turn ${id}`);
  const lines = section(`Turn ${id} conflicts with later edits, so nothing was changed:`, result.conflicts, wordPath);
  const hint = `hint: Revert the other paths by name (coppice revert ${id} -- PATH…), or edit these by hand.`;
  return { result, lines, aside: [hint], exitCode: Exit.conflict };
}

export async function undo(cli: Invocation, flags: Flags): Promise<Reply> {
  const result = await (await cli.workspace()).undo({ ...cli.options, ...flags });
  return replyWith(cli, result, ["Undid", "undo"], `the last ${result.operation}`);
}

function replyWith(
  cli: Invocation,
  result: ChangeReport & { kind: string },
  action: [string, string],
  subject: string,
): Reply {
  const lines = wordReport(result, action, subject, cli.terminal.paint);
  return { result, lines, exitCode: result.kind === "partial" ? Exit.incomplete : Exit.done };
}
