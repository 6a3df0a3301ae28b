import { hash, randomUUID } from "node:crypto";
import { CoppiceError } from "../../core/errors.js";
import type { OperationOptions } from "../../core/pace.js";
import { capture, sameSnapshot } from "../capture.js";
import { type CheckpointResult, takeCheckpoint } from "../history.js";
import type { LockedWorkspace } from "../locked-workspace.js";
import { findCheckpoint } from "../records.js";
import type { Session } from "../session.js";
import type { Notice } from "../state.js";
import { findAgentProcess } from "./agent-process.js";
import type { OpenTurn, Speaker, TurnFacts } from "./facts.js";
import { hasReader, unheardBy, withAllHeard, withReader } from "./inbox.js";
import { closeTurn, draftOpening, type EndedTurn, inheritedTurns } from "./lifecycle.js";

export interface BeginOptions extends OperationOptions {
  readonly label?: string;
  /** Names the prompt. While its turn is open, beginning it again changes nothing. */
  readonly promptId?: string;
  /** The agent's environment, which tells whether it runs inside another turn. The default is this process's. */
  readonly env?: NodeJS.ProcessEnv;
  /** A process that the agent has started; the default is this one. Should the agent die, its turn is closed. */
  readonly pid?: number;
}

export interface BegunTurn {
  readonly kind: "begun";
  /** The checkpoint that the turn begins at. */
  readonly start: number;
  /** The conversation's earlier turn, if that was still open and has now been closed. */
  readonly interrupted?: number;
}

export interface EndOptions extends OperationOptions {
  /** The default is "completed". */
  readonly outcome?: TurnFacts["outcome"];
}

export type TurnEnd = (EndedTurn & { readonly kind: "turn"; readonly label?: string }) | { readonly kind: "no-turn" };

const NO_TURN = { kind: "no-turn" } as const;
const LONGEST_NAME = 200;
const LONGEST_LABEL = 200;

/** An agent's conversation in one workspace. Its turns may begin in one process and end in another. */
export class Conversation {
  readonly #session: Session;
  readonly #speaker: Required<Speaker>;
  readonly #reader: string;
  readonly #afterTurn: (options: OperationOptions) => unknown;

  /** @internal */
  constructor(
    session: Session,
    agent: string,
    conversation: string,
    afterTurn: (options: OperationOptions) => unknown,
  ) {
    if (![agent, conversation].every((name) => typeof name === "string" && name && name.length <= LONGEST_NAME)) {
      throw new CoppiceError(
        "usage",
        `An agent and a conversation each need a name of 1 to ${LONGEST_NAME} characters.`,
        {
          hint: "Pass the agent's name, and its own id for the conversation.",
        },
      );
    }
    this.#session = session;
    this.#speaker = { agent, conversation };
    this.#reader = `${agent} ${conversation}`;
    this.#afterTurn = afterTurn;
  }

  /** Whether it has lately had a turn here, and whether one is open. */
  async presence(options: OperationOptions = {}): Promise<"absent" | "idle" | "working"> {
    return this.#ifRecorded(options, "absent", async (held) =>
      this.#openTurn(held) ? "working" : hasReader(held.ledger.state, this.#reader) ? "idle" : "absent",
    );
  }

  /** Begins a turn, after closing the last one if that was interrupted. A label is cut to its first line. */
  beginTurn(options: BeginOptions = {}): Promise<BegunTurn> {
    const label = firstLine(options.label);
    const token = hash("sha1", JSON.stringify([this.#reader, options.promptId ?? randomUUID(), label]));
    return this.#session.locked(options, async (held) => {
      const open = this.#openTurn(held);
      if (open?.token === token) return { kind: "begun", start: open.start };
      const interrupted = open && (await closeTurn(held, open, { outcome: "interrupted" })).id;
      const enclosing = inheritedTurns(options.env ?? process.env);
      const owner = await findAgentProcess(this.#speaker.agent, options.pid ?? process.pid);
      const { id, state, refs } = await draftOpening(held, { ...this.#speaker, token, label, owner }, enclosing);
      await held.ledger.commit(withReader(state, this.#reader), refs);
      return { kind: "begun", start: id, interrupted };
    });
  }

  /** Takes a checkpoint inside the open turn, where `agents.checkpoint-tools` asks for that. */
  afterTool(tool: string, options: OperationOptions = {}): Promise<CheckpointResult | { readonly kind: "off" }> {
    const label = firstLine(`${this.#speaker.agent}: after ${tool}`);
    return this.#session.locked(options, async (held) =>
      held.config.agents.checkpointTools ? takeCheckpoint(held, label) : { kind: "off" },
    );
  }

  /** Ends the open turn. Without one it changes nothing, so it can be repeated. */
  endTurn(options: EndOptions = {}): Promise<TurnEnd> {
    return this.#end(options, async (held) => this.#openTurn(held));
  }

  /** For work whose start went unseen: records all that has changed since the newest checkpoint as a turn. */
  addTurn(options: EndOptions & { readonly label?: string } = {}): Promise<TurnEnd> {
    return this.#end(options, async (held) => {
      const { lastId, turns } = held.ledger.state;
      const last = await findCheckpoint(held, { workspace: held.name, id: lastId });
      if (!last || sameSnapshot(last.snapshot, (await capture(held, { full: false })).snapshot)) return undefined;
      const label = firstLine(options.label) ?? (last.turn && this.#isMine(last.turn) ? last.label : undefined);
      const facts = { start: lastId, startedAt: last.time, nested: false, overlapped: turns.length > 0 };
      return { ...this.#speaker, ...facts, token: randomUUID(), label, snapshot: last.snapshot };
    });
  }

  /** What the agent has yet to learn. Each conversation is given each notice once, whoever else has seen it. */
  takeNotices(options: OperationOptions & { readonly dryRun?: boolean } = {}): Promise<readonly Notice[]> {
    return this.#ifRecorded(options, [], async ({ ledger }) => {
      const notices = unheardBy(ledger.state, this.#reader);
      if (notices.length > 0 && !options.dryRun) await ledger.commit(withAllHeard(ledger.state, this.#reader));
      return notices;
    });
  }

  async #end(options: EndOptions, find: (held: LockedWorkspace) => Promise<OpenTurn | undefined>): Promise<TurnEnd> {
    const end = await this.#ifRecorded<TurnEnd>(options, NO_TURN, async (held) => {
      const open = await find(held);
      if (open === undefined) return NO_TURN;
      const ended = await closeTurn(held, open, { outcome: options.outcome ?? "completed" });
      return { kind: "turn", ...ended, label: open.label };
    });
    if (end.kind === "no-turn") return end;
    this.#session.verifySoon();
    await this.#afterTurn(options);
    return end;
  }

  /** A workspace without records has no turns and no notices, and asking must not give it any. */
  async #ifRecorded<T>(options: OperationOptions, otherwise: T, work: (held: LockedWorkspace) => Promise<T>) {
    return this.#session.hasRecords ? this.#session.locked(options, work) : otherwise;
  }

  #openTurn({ ledger }: LockedWorkspace): OpenTurn | undefined {
    return ledger.state.turns.find((turn) => this.#isMine(turn));
  }

  #isMine({ agent, conversation }: Speaker): boolean {
    return agent === this.#speaker.agent && conversation === this.#speaker.conversation;
  }
}

export function firstLine(text: string | undefined): string | undefined {
  const line = /\S.*/.exec(text ?? "")?.[0].trimEnd();
  if (line === undefined || line.length <= LONGEST_LABEL) return line;
  // A character of two units must not be cut in half.
  return `${line.slice(0, LONGEST_LABEL - 1).replace(/\p{Surrogate}$/u, "")}…`;
}
