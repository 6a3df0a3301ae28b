export type { BeginOptions, BegunTurn, Conversation, EndOptions, TurnEnd } from "./conversation.js";
export type { Speaker, TurnFacts } from "./facts.js";
export type { MissedTurn } from "./missed.js";
export type { TurnContext, TurnResult } from "./run.js";
