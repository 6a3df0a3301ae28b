import { capture } from "./checkpoints/capture.js";
import type { Session } from "./checkpoints/session.js";
import { readStatus, type Status, statusBeforeCheckpoints } from "./checkpoints/status.js";
import type { OperationOptions } from "./core/pace.js";
import type { HandoverStatus } from "./handover/public.js";
import { describeHandover, viewRemote } from "./handover/status.js";
import { readUsage, type StoreUsage } from "./store/usage.js";
import type { ProjectContext } from "./workspaces/context.js";
import { readLeases } from "./workspaces/ports.js";

export interface WorkspaceStatus extends Status {
  readonly kind: "status";
  readonly workspace: string;
  readonly path: string;
  /** The first of its ten ports, once it has leased them. */
  readonly port?: number;
  /** Whether this machine holds work that no remote has. Absent without an anchor. */
  readonly handover?: HandoverStatus;
  /** For the whole project. Absent before its first checkpoint. */
  readonly store?: StoreUsage;
}

/** Gathers what each layer knows about a workspace, from one capture. */
export async function describeWorkspace(
  context: ProjectContext,
  session: Session,
  options: OperationOptions,
): Promise<WorkspaceStatus> {
  const store = context.findStore();
  const facts = {
    kind: "status",
    workspace: session.name,
    path: session.path,
    port: store && readLeases(store).get(session.name),
    store: store && readUsage(store, context.config),
  } as const;
  if (!session.hasRecords) return { ...facts, ...(await statusBeforeCheckpoints(session.locate())) };
  const view = await viewRemote(session, options);
  return session.locked(options, async (held) => {
    const present = await capture(held, { full: false });
    return { ...facts, ...(await readStatus(held, present)), handover: await describeHandover(held, present, view) };
  });
}
