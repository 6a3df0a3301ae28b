import { serveMcp } from "../../mcp/server.js";
import type { Invocation, Reply } from "../invocation.js";

export async function mcp(cli: Invocation): Promise<Reply> {
  await serveMcp({ top: cli.becomeServer(), workspace: cli.flags.workspace }, cli.cancellable().signal);
  return { result: { kind: "stopped" } };
}
