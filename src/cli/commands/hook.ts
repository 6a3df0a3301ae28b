import { answer, wordFailure } from "../../agents/answer.js";
import { notAProject, placeAt, topFor } from "../../agents/locate.js";
import { type HookEvent, readEvent } from "../../agents/payload.js";
import { noticesFor, recordEvent } from "../../agents/turns.js";
import { answerWorktree } from "../../agents/worktrees.js";
import {
  type Agent,
  CoppiceError,
  explain,
  HOOK_SECONDS,
  isAboutWorktrees,
  type Notice,
  recordMissedTurn,
} from "../../index.js";
import type { Invocation, Reply } from "../invocation.js";

/** Leaves time to say so before the client ends the hook. */
const DEADLINE_SECONDS = HOOK_SECONDS - 20;

export async function hook(cli: Invocation, agent: Agent): Promise<Reply> {
  const event = readEvent(agent, cli.call.input ?? "");
  if (event === undefined) return { result: { kind: "ignored" }, ...answer(event, [], []) };
  if (isAboutWorktrees(event.moment)) return answerWorktree(cli, event);

  const notices: Notice[] = [];
  const warnings: string[] = [];
  const tops = new Set<string>();
  for (const folder of event.folders) tops.add((await topFor(cli, event, folder)) ?? "");
  tops.delete("");
  if (tops.size === 0 && event.moment === "prompt") warnings.push(wordFailure(notAProject(event.folders.join(", "))));
  for (const top of tops) {
    try {
      notices.push(...(await withDeadline(cli, (signal) => handle(cli, event, top, signal))));
    } catch (error) {
      cli.requireOwnProcess();
      warnings.push(wordFailure(explain(error)));
      const turn = { agent, conversation: event.conversation, label: event.prompt };
      // The user has been told, even where the failure cannot be written down.
      if (event.moment !== "tool") await recordMissedTurn(top, turn, error).catch(() => {});
    }
  }
  const result = { kind: warnings.length > 0 ? "no-checkpoint" : "handled", notices, warnings };
  return { result, ...answer(event, notices, warnings) };
}

async function handle(cli: Invocation, event: HookEvent, top: string, signal: AbortSignal): Promise<readonly Notice[]> {
  const place = await placeAt(cli, top);
  cli.used = place.workspace;
  await recordEvent(cli, place, event, { ...cli.options, signal });
  return noticesFor(cli, place, event);
}

async function withDeadline<T>({ host }: Invocation, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), DEADLINE_SECONDS * 1000);
  host.signal?.addEventListener("abort", () => deadline.abort());
  try {
    return await work(deadline.signal);
  } catch (cause) {
    if (!deadline.signal.aborted) throw cause;
    throw new CoppiceError("aborted", `It took more than ${DEADLINE_SECONDS} seconds.`, {
      hint: "Run `coppice checkpoint` once: later ones read only what has changed.",
      cause,
    });
  } finally {
    clearTimeout(timer);
  }
}
