import type { Reply } from "../cli/invocation.js";
import { plain } from "../cli/terminal.js";
import type { CoppiceError, Notice } from "../index.js";
import type { HookEvent } from "./payload.js";

type Answer = Omit<Reply, "result">;

/** Clients cut a longer text short, or move it to a file. */
const LONGEST_CONTEXT = 8000;

/** One JSON object in the client's own form: `notices` are for the model, and `warnings` for the user. */
export function answer(event: HookEvent | undefined, notices: readonly Notice[], warnings: readonly string[]): Answer {
  const context = wordNotices(notices) || undefined;
  const warning = warnings.map(plain).join("\n") || undefined;
  const output =
    event?.agent === "cursor"
      ? { ...(event.moment === "prompt" && { continue: true, user_message: warning }), additional_context: context }
      : {
          systemMessage: warning,
          hookSpecificOutput: context && { hookEventName: event?.name, additionalContext: context },
        };
  return { lines: [JSON.stringify(output)], aside: warnings.map(plain) };
}

/** It exits with 0, since clients take most other codes as an order to block the prompt. */
export function answerFailure(error: CoppiceError): Answer {
  return answer(undefined, [], [wordFailure(error)]);
}

export function wordFailure({ message, hint }: CoppiceError): string {
  return `Coppice took no checkpoint: ${message} ${hint}`;
}

/** Where all do not fit, the oldest lose their paths, and then go. */
function wordNotices(notices: readonly Notice[]): string {
  let text = "";
  for (const { message, paths = [] } of notices.toReversed()) {
    const heading = `Coppice: ${plain(message)}\n`;
    const whole = heading + paths.map(({ path }) => `- ${plain(path)}\n`).join("");
    text = ([whole, heading].find((part) => part.length + text.length <= LONGEST_CONTEXT) ?? "") + text;
  }
  return text.trimEnd();
}
