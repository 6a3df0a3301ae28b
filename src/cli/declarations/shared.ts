import { type Command, InvalidArgumentError } from "commander";
import type { Invocation, Reply } from "../invocation.js";

/** Gets the invocation, then the command's arguments, then its flags. */
type Handler = (cli: Invocation, ...args: never[]) => Promise<Reply>;

/** Makes a command's action. The module that handles it is loaded only when it runs. */
export type Act = <Name extends string>(
  load: () => Promise<Record<NoInfer<Name>, Handler>>,
  handler: Name,
) => (...args: unknown[]) => Promise<void>;

export type Declare = (program: Command, act: Act) => void;

export const DRY_RUN = ["--dry-run", "say what would happen, and change nothing"] as const;

export function parseCount(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number above 0.");
}
