import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { recordsFolder } from "../../checkpoints/ledger-access.js";
import { Session } from "../../checkpoints/session.js";
import { Pace } from "../../core/pace.js";
import { gitAt } from "../../git/location.js";
import type { Oid } from "../../git/objects.js";
import { takeShipment } from "../../handover/shipment.js";
import { findBelongings } from "../../workspaces/belongings.js";
import { copyPrivateFiles } from "../../workspaces/carry.js";
import type { ProjectContext } from "../../workspaces/context.js";
import { discardFolder } from "../../workspaces/trash.js";
import { fixSubject, type Subject } from "../subject.js";
import { workspaceFor } from "../suite.js";
import { takeFreeSlot } from "../workers/pool.js";

const UNBORN = "refs/heads/coppice/unborn";

/**
 * Turns a checkpoint that another machine has pushed into one here. It is checked out through this
 * project's filters, and gets this machine's private files and dependencies, since those never travel.
 */
export async function receiveSubject(
  context: ProjectContext,
  commit: Oid,
  options: { readonly remote: string; readonly signal?: AbortSignal },
): Promise<Subject> {
  const { repository: home, config } = context;
  const store = await context.requireStore(options);
  const slot = await takeFreeSlot(context);
  const [name, path] = [`${slot.name}/inbox`, join(slot.folder, "inbox")];
  try {
    await discardFolder(context, path);
    rmSync(recordsFolder(store, name), { recursive: true, force: true });
    await makeWorktree(path, home.commonDir);
    const session = new Session(context, { name, path, commonDir: home.commonDir });
    try {
      await session.locked(options, (held) => takeShipment(held, commit, options));
      const pace = new Pace(options);
      await copyPrivateFiles({ source: home, destination: path, pace }, await findBelongings(home, path, config, pace));
      const subject = await fixSubject(session, undefined, options);
      return { ...subject, home, workspace: workspaceFor(context, {}), checkpoint: undefined };
    } finally {
      await session.close();
      await discardFolder(context, path);
    }
  } finally {
    slot.release();
  }
}

/** An empty worktree in all but its registration, so that `git worktree list` never shows it. */
async function makeWorktree(workTree: string, commonDir: string): Promise<void> {
  const gitDir = join(workTree, ".git");
  const hasReftable = existsSync(join(commonDir, "reftable"));
  mkdirSync(hasReftable ? join(gitDir, "reftable") : gitDir, { recursive: true });
  writeFileSync(join(gitDir, "commondir"), `${commonDir}\n`);
  writeFileSync(join(gitDir, "HEAD"), `ref: ${hasReftable ? "refs/heads/.invalid" : UNBORN}\n`);
  if (hasReftable) await gitAt({ workTree, gitDir, commonDir }).run(["symbolic-ref", "HEAD", UNBORN]);
}
