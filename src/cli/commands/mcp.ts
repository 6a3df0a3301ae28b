import { resolveTaskFolder } from "../../index.js";
import { serveMcp } from "../../mcp/server.js";
import type { Invocation, Reply } from "../invocation.js";
import { topsAbove } from "../tops.js";

export async function mcp(cli: Invocation): Promise<Reply> {
  const { folder } = cli;
  // A process in a workspace's folder would count as working there.
  process.chdir("/");
  const top = () => topsAbove(resolveTaskFolder({ folder }), cli.host.env).next().value ?? folder;
  await serveMcp({ top, workspace: cli.flags.workspace }, cli.cancellable().signal);
  return { result: { kind: "stopped" } };
}
