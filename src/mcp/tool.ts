import * as z from "zod";
import type { OperationOptions, Project, Workspace } from "../index.js";

/** What a tool works with. */
export interface Scope {
  readonly project: Project;
  readonly options: OperationOptions;
  /** The workspace of that name, or else the server's own. Its notices go out with the result. */
  workspace(name: string | undefined): Workspace;
  /** Tells a client that listens how the work is going. */
  report(message: string): void;
}

export interface Tool<Shape extends z.ZodRawShape = z.ZodRawShape> {
  readonly title: string;
  readonly description: string;
  /** "adds" makes something new and leaves all else; "replaces" may overwrite or delete. */
  readonly effect: "reads" | "adds" | "replaces";
  /** It reaches a remote, or runs the project's own commands, which may. */
  readonly isOpenWorld?: boolean;
  readonly input: Shape;
  run(scope: Scope, input: z.output<z.ZodObject<Shape>>): Promise<{ readonly kind: string }>;
}

/** Infers the type of `run`'s input from the schema. */
export function tool<Shape extends z.ZodRawShape>(definition: Tool<Shape>): Tool {
  return definition as unknown as Tool;
}

type LastOf<Parameters extends readonly unknown[]> =
  Required<Parameters> extends readonly [...unknown[], infer Last] ? Last : never;
type Wiring = keyof OperationOptions | "output" | "onEvent" | "onOutput" | "requestId" | "lockTimeoutMs";

/**
 * A schema for each option of a library call, but for those that are `Withheld` from models. With
 * `satisfies`, the compiler refuses a schema that lacks an option, invents one, or has another type.
 */
export type SchemasFor<
  Call extends (...args: never[]) => unknown,
  Withheld extends keyof LastOf<Parameters<Call>> = never,
> = Schemas<Omit<LastOf<Parameters<Call>>, Wiring | Withheld>>;

type Schemas<Options> = { [Name in keyof Required<Options>]: z.ZodType<Options[Name]> };

export const flag = (description: string) => z.boolean().optional().describe(description);
export const text = (description: string) => z.string().min(1).optional().describe(description);
export const texts = (description: string) => z.array(z.string().min(1)).min(1).optional().describe(description);
export const whole = (description: string) => z.int().positive().optional().describe(description);

export const workspace = text("The workspace's name. The default is the one that this server was started in.");
export const dryRun = flag("Say what would happen, and change nothing.");
export const offset = z.int().nonnegative().optional().describe("Where to go on: the last page's `nextOffset`.");
