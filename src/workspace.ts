import { isUtf8 } from "node:buffer";
import { capture } from "./checkpoints/capture.js";
import type { Change } from "./checkpoints/compare.js";
import { type ChangedFile, Comparison, describeChanges } from "./checkpoints/diff.js";
import {
  type CheckpointResult,
  type FileInfo,
  type FoundFile,
  findFile,
  findSide,
  type History,
  type Page,
  readHistory,
  takeCheckpoint,
} from "./checkpoints/history.js";
import type { LockedWorkspace } from "./checkpoints/locked-workspace.js";
import { type CheckpointName, noSuchCheckpoint, parseCheckpointId, readCheckpoint } from "./checkpoints/records.js";
import {
  nothingToUndo,
  type RestoreResult,
  type RestoreSettings,
  restore,
  type UndoResult,
  type UndoSettings,
  undo,
} from "./checkpoints/restore/restore.js";
import { type RevertResult, revert } from "./checkpoints/restore/revert.js";
import type { Session } from "./checkpoints/session.js";
import { type Notice, newestId } from "./checkpoints/state.js";
import { readTurn } from "./checkpoints/turns/changes.js";
import { Conversation } from "./checkpoints/turns/conversation.js";
import { runTurn, type TurnContext, type TurnResult } from "./checkpoints/turns/run.js";
import { endAtCheckpoint, endAtPresent, visibleChanges } from "./checkpoints/visible-changes.js";
import { CoppiceError, explained } from "./core/errors.js";
import { collect, type Output } from "./core/output.js";
import type { OperationOptions } from "./core/pace.js";
import { toBytePath } from "./core/paths.js";
import { type PathInput, pathInside, Selection } from "./core/selection.js";
import type {
  RebaseOptions,
  RebaseResult,
  SendOptions,
  SendResult,
  SubmitOptions,
  SubmitResult,
} from "./handover/public.js";
import type { WorkspaceStatus } from "./status.js";
import type { ProjectContext } from "./workspaces/context.js";
import { leasePorts } from "./workspaces/ports.js";

/** A checkpoint's number, or `"auth@7"` for one in another workspace. */
export type CheckpointId = number | string;

export interface LabelOptions extends OperationOptions {
  readonly label?: string;
}

export interface CheckpointOptions extends LabelOptions {
  /** A repeat with the same id answers as the first did. */
  readonly requestId?: string;
}

export interface PathOptions extends OperationOptions {
  /** Limits the operation to these files and folders. */
  readonly paths?: readonly PathInput[];
}

export interface DiffOptions extends PathOptions {
  /** The default is the newest checkpoint. */
  readonly from?: CheckpointId;
  /** The default is the present. */
  readonly to?: CheckpointId;
  /** In place of `from` and `to`: this turn's own edits. */
  readonly turn?: CheckpointId;
  /** False lists the files without making a patch. */
  readonly patch?: boolean;
  /** Receives the patch in place of the result. */
  readonly output?: Output;
}

export interface DiffResult {
  readonly kind: "diff";
  readonly files: readonly ChangedFile[];
  /** For a turn, the files that pulls and branch switches changed. The patch leaves those changes out. */
  readonly incoming: readonly ChangedFile[];
  readonly patch?: string;
  /** The exact bytes of a patch that is not UTF-8. */
  readonly patchBase64?: string;
}

export interface ShowResult extends FileInfo {
  readonly kind: "file";
  /** A link's content is its target. It is empty where `output` has received it. */
  readonly content: Uint8Array;
}

const LONGEST_LABEL = 4096;

/** A folder in which one agent works, and its checkpoints. */
export class Workspace {
  readonly name: string;
  readonly path: string;
  readonly #session: Session;
  readonly #context: ProjectContext;

  /** @internal */
  constructor(context: ProjectContext, name: string) {
    const session = context.session(name);
    this.name = session.name;
    this.path = session.path;
    this.#session = session;
    this.#context = context;
  }

  /** Saves the whole state. It is on disk when this resolves. */
  async checkpoint(options: CheckpointOptions = {}): Promise<CheckpointResult> {
    const label = checkLabel(options.label);
    return this.#session.locked(options, (held) => takeCheckpoint(held, label, options.requestId));
  }

  /** Runs `work` between two checkpoints. The second is taken even if `work` throws. */
  async turn<T>(options: LabelOptions, work: (turn: TurnContext) => T | Promise<T>): Promise<TurnResult<T>> {
    const label = checkLabel(options.label);
    const port = await explained(async () => leasePorts(await this.#context.requireStore(options), this.name));
    const withPort = (turn: TurnContext) =>
      work({
        start: turn.start,
        setExitCode: turn.setExitCode,
        get env() {
          return { ...turn.env, COPPICE_PORT: String(port) };
        },
      });
    return runTurn(this.#session, label, options, withPort).finally(() =>
      this.#afterTurn({ onProgress: options.onProgress }),
    );
  }

  /** An agent's conversation here, for turns that begin in one process and end in another. */
  conversation(agent: string, id: string): Conversation {
    return new Conversation(this.#session, agent, id, (options) => this.#afterTurn(options));
  }

  /** The checkpoints, newest first. */
  async log(options: OperationOptions & Page = {}): Promise<History> {
    if (!this.#session.hasRecords) return { kind: "log", checkpoints: [], missed: [], runningTurns: [] };
    return this.#session.locked(options, (held) => readHistory(held, options));
  }

  /** A text that changes whenever the checkpoints or running turns may have. It takes no lock and reads no file. */
  revision(): string {
    return this.#session.revision;
  }

  /** How many files this process's last scan saw. */
  get knownFiles(): number {
    return this.#session.knownFiles;
  }

  /** The present state, and how it differs from the newest checkpoint. */
  status(options: OperationOptions = {}): Promise<WorkspaceStatus> {
    return explained(async () =>
      (await import("./status.js")).describeWorkspace(this.#context, this.#session, options),
    );
  }

  /** One file as a checkpoint has it. */
  async show(
    id: CheckpointId,
    path: PathInput,
    options: OperationOptions & { readonly output?: Output } = {},
  ): Promise<ShowResult> {
    const inside = pathInside(toBytePath(this.path), path);
    const name = await this.#resolve(id, options);
    return deliver(await this.#session.locked(options, (held) => findFile(held, name, inside)), options.output);
  }

  /** A changed file as it was before or after a diff. A private file is refused. */
  async showSide(
    side: "before" | "after",
    path: PathInput,
    options: Omit<DiffOptions, "paths" | "patch"> = {},
  ): Promise<ShowResult> {
    const inside = pathInside(toBytePath(this.path), path);
    const find = await this.#changeFinder({ ...options, paths: [path] });
    const found = await this.#session.locked(options, async (held) =>
      findSide(held, (await find(held)).own, inside, side),
    );
    return deliver(found, options.output);
  }

  async diff(options: DiffOptions = {}): Promise<DiffResult> {
    const find = await this.#changeFinder(options);
    const { comparison, incoming } = await this.#session.locked(options, async (held) => {
      const { own, incoming } = await find(held);
      return { comparison: await Comparison.prepare(held, own, options.signal), incoming: describeChanges(incoming) };
    });
    try {
      const [files, patch] = await Promise.all([comparison.files(), deliverPatch(comparison, options)]);
      return { kind: "diff", files, incoming, ...patch };
    } finally {
      comparison.dispose();
    }
  }

  /** Puts a checkpoint back exactly, after saving the present. */
  async restore(id: CheckpointId, options: RestoreSettings & PathOptions = {}): Promise<RestoreResult> {
    const selection = this.#select(options);
    const name = await this.#resolve(id, options);
    return this.#session.locked(options, (held) => restore(held, name, selection, options));
  }

  /** Takes one turn back and keeps later edits. On a conflict it changes nothing. */
  async revert(turn: CheckpointId, options: PathOptions & { readonly dryRun?: boolean } = {}): Promise<RevertResult> {
    const selection = this.#select(options);
    const name = await this.#resolve(turn, options);
    return this.#session.locked(options, (held) => revert(held, name, selection, options.dryRun));
  }

  /** Reverses the last restore, revert, receive, rebase, land or undo. */
  async undo(options: UndoSettings & OperationOptions = {}): Promise<UndoResult> {
    if (!this.#session.hasRecords) throw nothingToUndo(this.name);
    return this.#session.locked(options, (held) => undo(held, options));
  }

  /** What whoever works here has yet to learn. Each notice is given out once. */
  async takeNotices(options: OperationOptions & { readonly dryRun?: boolean } = {}): Promise<readonly Notice[]> {
    if (!this.#session.hasRecords) return [];
    return this.#session.locked(options, async ({ ledger }) => {
      const { notices } = ledger.state;
      if (notices.length > 0 && !options.dryRun) await ledger.commit({ ...ledger.state, notices: [] });
      return notices;
    });
  }

  /** Hands the commits, index and uncommitted files over through a remote. Nothing here changes. */
  send(options: SendOptions = {}): Promise<SendResult> {
    return explained(async () => (await import("./handover/send.js")).send(this.#context, this.name, options));
  }

  /** Moves the work, uncommitted edits included, and the anchor to a new base. On a conflict it changes nothing. */
  rebase(options: RebaseOptions = {}): Promise<RebaseResult> {
    return explained(async () => (await import("./handover/rebase.js")).rebase(this.#context, this.name, options));
  }

  /** Proves the anchor, commits what is left, pushes the branch, and gives a receipt. */
  submit(options: SubmitOptions = {}): Promise<SubmitResult> {
    return explained(async () => (await import("./handover/submit.js")).submit(this.#context, this.name, options));
  }

  /** A send that fails becomes a notice. */
  async #afterTurn(options: OperationOptions): Promise<void> {
    if (this.#context.config.handover.sendAfterTurn)
      await (await import("./handover/send.js")).sendAfterTurn(this.#context, this.name, options);
  }

  #select({ paths }: PathOptions): Selection {
    return Selection.of(toBytePath(this.path), paths);
  }

  async #resolve(given: CheckpointId, options: OperationOptions): Promise<CheckpointName> {
    const name = parseCheckpointId(given, this.name);
    if (name.workspace !== this.name) await explained(() => this.#context.publish(name, options));
    else if (!this.#session.hasRecords) throw noSuchCheckpoint(name);
    return name;
  }

  async #changeFinder(
    options: DiffOptions,
  ): Promise<(held: LockedWorkspace) => Promise<Record<"own" | "incoming", readonly Change[]>>> {
    const selection = this.#select(options);
    if (options.turn !== undefined && (options.from ?? options.to) !== undefined) {
      throw new CoppiceError("usage", "A diff takes either a turn or two ends, not both.", {
        hint: "Leave out --turn, or FROM and TO.",
      });
    }
    const resolve = (id: CheckpointId | undefined) => (id === undefined ? undefined : this.#resolve(id, options));
    const [turn, from, to] = [await resolve(options.turn), await resolve(options.from), await resolve(options.to)];
    if (turn) return (held) => readTurn(held, turn, selection);
    if (!from && !this.#session.hasRecords) throw noSuchCheckpoint({ workspace: this.name });
    return async (held) => {
      const lastId = newestId(held.ledger.state) ?? 0;
      if (!from && lastId === 0) throw noSuchCheckpoint({ workspace: this.name });
      const before = await readCheckpoint(held, from ?? { workspace: this.name, id: lastId });
      const after = to
        ? await endAtCheckpoint(held.objects, await readCheckpoint(held, to))
        : endAtPresent(held.root, (await capture(held, { full: false })).snapshot);
      return { own: await visibleChanges(held.objects, before.snapshot, after, selection), incoming: [] };
    };
  }
}

async function deliver({ info, write }: FoundFile, output: Output | undefined): Promise<ShowResult> {
  if (output) await write(output);
  return { kind: "file", ...info, content: output ? Buffer.alloc(0) : await collect(write) };
}

async function deliverPatch(
  comparison: Comparison,
  { patch: isWanted = true, output }: DiffOptions,
): Promise<Pick<DiffResult, "patch" | "patchBase64">> {
  if (!isWanted) return {};
  if (output) return comparison.writePatch(output).then(() => ({}));
  const patch = await collect((gather) => comparison.writePatch(gather));
  return { patch: patch.toString(), ...(!isUtf8(patch) && { patchBase64: patch.toString("base64") }) };
}

function checkLabel(label: string | undefined): string | undefined {
  if (label === undefined || (typeof label === "string" && label.length <= LONGEST_LABEL)) return label;
  throw new CoppiceError("usage", `A label must be text of at most ${LONGEST_LABEL} characters.`, {
    hint: "Use its first line.",
  });
}
