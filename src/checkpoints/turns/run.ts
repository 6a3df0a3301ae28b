import { AsyncLocalStorage } from "node:async_hooks";
import type { OperationOptions } from "../../core/pace.js";
import { type Environment, withoutRepositoryVariables } from "../../git/environment.js";
import type { Session } from "../session.js";
import { beginTurn, type EndedTurn, type Ending, endTurn, inheritedTurns } from "./lifecycle.js";

export interface TurnContext {
  /** The checkpoint that the turn began at. */
  readonly start: number;
  /** The environment for the turn's processes. Turns that they begin count as nested in this one. */
  readonly env: Environment;
  /** Records how the turn's command ended. Any code but 0 marks the turn as failed. */
  setExitCode(code: number): void;
}

/** `id` is the checkpoint that ends the turn, and names it. */
export type TurnResult<T> = EndedTurn & { readonly kind: "turn"; readonly value: T };

const enclosingTurns = new AsyncLocalStorage<readonly string[]>();

/** The lock is free while `work` runs, since `work` may well call Coppice. */
export async function runTurn<T>(
  session: Session,
  label: string | undefined,
  options: OperationOptions,
  work: (turn: TurnContext) => T | Promise<T>,
): Promise<TurnResult<T>> {
  const enclosing = enclosingTurns.getStore() ?? inheritedTurns(process.env);
  const running = await session.locked(options, (held) => beginTurn(held, label, enclosing));
  const tokens = [...enclosing, running.token];
  let exitCode: number | undefined;
  const context: TurnContext = {
    start: running.start,
    get env() {
      return {
        ...withoutRepositoryVariables(process.env),
        COPPICE_TURNS: tokens.join(","),
        COPPICE_WORKSPACE: session.name,
      };
    },
    setExitCode(code) {
      exitCode = code;
    },
  };

  // The signal is left out: a cancelled turn needs its closing checkpoint most of all.
  const end = async (outcome: Ending["outcome"]) => {
    const ending = session.locked({ onProgress: options.onProgress }, (held) =>
      endTurn(held, running, { outcome, exitCode }),
    );
    const ended = await ending.finally(running.release);
    session.verifySoon();
    return ended;
  };
  let value: T;
  try {
    value = await enclosingTurns.run(tokens, work, context);
  } catch (error) {
    // The work's own failure matters more. If closing fails too, the next command closes the turn.
    await end("failed").catch(() => {});
    throw error;
  }
  return { kind: "turn", ...(await end(exitCode ? "failed" : "completed")), value };
}
