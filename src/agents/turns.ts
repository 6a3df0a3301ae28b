import type { Invocation } from "../cli/invocation.js";
import { CLIENTS, type Conversation, type EndOptions, type Notice, type OperationOptions } from "../index.js";
import type { Place } from "./locate.js";
import type { HookEvent } from "./payload.js";

const OUTCOMES = { stop: "completed", failure: "failed", interruption: "interrupted" } as const;

/** Does in one workspace what an event calls for. */
export async function recordEvent(
  cli: Invocation,
  place: Place,
  event: HookEvent,
  options: OperationOptions,
): Promise<unknown> {
  const { agent, conversation: id, moment, subagent } = event;
  const conversation = place.workspace.conversation(agent, id);
  const ofSubagent = () => place.workspace.conversation(agent, `${id}/${subagent?.id}`);
  const opening = { ...options, env: cli.host.env, pid: cli.call.pid };
  // Sending needs the agent's own keys and proxies.
  if (place.project.config.handover.sendAfterTurn && !["prompt", "tool"].includes(moment)) cli.requireOwnProcess();
  switch (moment) {
    case "prompt":
      return conversation.beginTurn({ ...opening, label: event.prompt, promptId: event.promptId ?? cli.call.id });
    case "tool":
      return conversation.afterTool(event.tool ?? "a tool", options);
    case "subagent-start":
      // Unless it has a workspace of its own, a subagent works within its parent's turn.
      if ((await conversation.presence(options)) === "working") return undefined;
      return ofSubagent().beginTurn({ ...opening, label: `${subagent?.type ?? "a"} subagent`, promptId: subagent?.id });
    case "subagent-stop":
      return ofSubagent().endTurn(options);
    case "stop":
    case "failure":
    case "interruption":
      return endTurn(place, conversation, event, { ...options, outcome: OUTCOMES[moment] });
  }
}

/** Never at a turn's end, where telling the model anything would start it again. */
export async function noticesFor(cli: Invocation, { workspace }: Place, event: HookEvent): Promise<readonly Notice[]> {
  const { agent, conversation, moment, subagent } = event;
  const isListening = moment === "tool" ? !subagent : moment === "prompt" && !CLIENTS[agent].hearsAfterTools;
  return isListening ? cli.takeNotices(workspace.conversation(agent, conversation)) : [];
}

async function endTurn(
  place: Place,
  conversation: Conversation,
  event: HookEvent,
  options: EndOptions,
): Promise<unknown> {
  const end = await conversation.endTurn(options);
  if (end.kind === "turn") return end;
  const moved = CLIENTS[event.agent].roams ? await endTurnElsewhere(place, event, options) : undefined;
  const added = moved || event.isContinued ? await conversation.addTurn({ ...options, label: moved?.label }) : end;
  if (added.kind === "turn" || event.moment !== "stop") return added;
  // The start went unseen, so nothing can be called the agent's own work, but all of it can be kept.
  return place.workspace.checkpoint({ ...options, label: `${event.agent} stopped` });
}

/** Ends the turn where it began. It takes each workspace's lock. */
async function endTurnElsewhere(
  { project, workspace }: Place,
  { agent, conversation }: HookEvent,
  options: EndOptions,
) {
  const ends = project
    .workspaces()
    .filter(({ name }) => name !== workspace.name)
    .map(async ({ name }) => project.workspace(name).conversation(agent, conversation).endTurn(options));
  // A workspace that is busy or gone closes the turn itself, once that is old.
  const ended = await Promise.all(ends.map((end) => end.catch(() => undefined)));
  return ended.find((end) => end?.kind === "turn");
}
