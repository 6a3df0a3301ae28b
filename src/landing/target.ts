import type { Checkout } from "../checkpoints/locked-workspace.js";
import type { ChangeReport } from "../checkpoints/restore/apply.js";
import { CoppiceError } from "../core/errors.js";
import type { OperationOptions } from "../core/pace.js";
import { type BytePath, toBytePath } from "../core/paths.js";
import { readHead, shortBranch } from "../git/head.js";
import { gitAt, locateCheckout } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import { readPaused } from "../git/paused.js";
import { pausedOperation, readSettledHead, short } from "../handover/anchor.js";
import { become } from "../handover/form/become.js";
import { type Conflict, carryEdits } from "../handover/form/carry.js";
import { withHere } from "../handover/form/here.js";
import { atWorkbench } from "../handover/form/workbench.js";
import { projectCheckout } from "../handover/revisions.js";
import type { ProjectContext } from "../workspaces/context.js";

export interface Advance extends OperationOptions {
  readonly from: Oid;
  readonly to: Oid;
  readonly candidate: string;
  readonly dryRun?: boolean;
}

export interface Advanced {
  readonly kind: "moved" | "overtaken";
  /** Files of the target's checkout that could not be brought up to date. */
  readonly blocked?: ChangeReport["blocked"];
}

/** The branch that candidates land on. */
export class Target {
  private readonly ref: string;

  private constructor(
    private readonly context: ProjectContext,
    readonly project: Checkout,
    readonly name: string,
  ) {
    this.ref = `refs/heads/${name}`;
  }

  static async find(context: ProjectContext, into: string | undefined): Promise<Target> {
    const project = projectCheckout(context);
    const { branch } = await readHead(project, project.git);
    const name = into?.replace(/^refs\/heads\//, "") ?? (branch && shortBranch(branch));
    if (name === undefined) {
      throw new CoppiceError("usage", "The project's own checkout is on no branch.", {
        hint: "Name the target with --into.",
      });
    }
    const target = new Target(context, project, name);
    await target.tip();
    return target;
  }

  async tip(): Promise<Oid> {
    const head = await readHead(this.project, this.project.git);
    if (head.branch === toBytePath(this.ref) && head.commit !== undefined) return head.commit;
    const [tip] = await this.project.git.lines(["show-ref", "--verify", "--hash", this.ref], { accept: "any" });
    if (tip !== undefined) return tip;
    throw new CoppiceError("not-found", `There is no branch "${this.name}".`, {
      hint: "Name a local branch with --into.",
    });
  }

  /** Moves the branch by compare-and-swap. Where it is checked out, the files follow and uncommitted work stays. */
  async advance(move: Advance): Promise<Advanced | Conflict> {
    const workspace = await this.findCheckout();
    if (workspace === undefined) return this.swap(move);
    const { from, to, dryRun, signal, onProgress } = move;
    return atWorkbench(this.context, workspace, { signal, onProgress }, async (bench) => {
      const head = await readSettledHead(bench, "any");
      if (head.branch !== toBytePath(this.ref) || head.commit !== from) return { kind: "overtaken" } as const;
      const message = `"${move.candidate}" has landed: ${this.name} moved from ${short(from)} to ${short(to)}. Uncommitted edits were kept.`;
      return withHere(bench, { head, dryRun, trustsWatcher: true }, async (here) => {
        const edits = await carryEdits(bench, here.local, to);
        if (edits.kind === "conflict") return edits;
        const conclude = () => ({ notice: { kind: "landed", message } }) as const;
        const landing = { operation: "land", dryRun, superseded: from, conclude } as const;
        const { blocked } = await become(bench, here, edits.result, landing);
        return { kind: "moved", blocked } as const;
      }).catch(async (error) => {
        if ([from, to].includes(await this.tip())) throw error;
        return { kind: "overtaken" } as const;
      });
    });
  }

  private async swap({ from, to, dryRun }: Advance): Promise<Advanced> {
    try {
      if (!dryRun) await this.project.git.run(["update-ref", "-m", "coppice: land", this.ref, to, from]);
      return { kind: "moved" };
    } catch (error) {
      if ((await this.tip()) === from) throw error;
      return { kind: "overtaken" };
    }
  }

  /** The workspace that has the branch checked out. A clone's branch of that name is its own. */
  private async findCheckout(): Promise<string | undefined> {
    const branch: BytePath = toBytePath(this.ref);
    for (const { name, path } of this.context.workspaces()) {
      const location = locateCheckout(path);
      if (location?.commonDir !== this.project.commonDir) continue;
      const git = gitAt(location);
      if ((await readHead(location, git)).branch === branch) return name;
      if ((await readPaused(location, git))?.rebasing?.branch === branch) throw pausedOperation(name, "rebase");
    }
    return undefined;
  }
}
