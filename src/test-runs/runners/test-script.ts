import type { Dialect } from "./dialect.js";
import { type Site, start } from "./runner.js";

/** The part of a package's scripts that starts a runner. */
export interface ScriptStep {
  readonly dialect: Dialect;
  readonly text: string;
  /** Shell text: all up to the runner's name, and the runner's arguments. */
  readonly program: string;
  readonly script: string;
  /** What `npm test` would run first, such as a build. */
  readonly before: readonly string[];
}

export type Scripts = Readonly<Record<string, unknown>>;

const COMMANDS = /(?:'[^']*'|"(?:\\.|[^"\\])*"|\d?>&\d|[^&|;])+/g;
const CALL = /^(?:npm (?:run |run-script )?|(?:pnpm|yarn) (?:run )?)(?:-s |--silent )?([\w:.-]+)(?: --)?( .*)?$/;
/** These would judge each batch's coverage as if it were the whole suite's. */
const COVERAGE_WRAPPER = /(?:^|\s)(?:c8|nyc)\s(?:.*\s)?(?=\S+$)/;
/** They build nothing that a test needs, so no worker repeats them. */
const CHECKER =
  /^(npx |(npm|pnpm|yarn) (exec )?)?((eslint|oxlint|prettier|biome|standard|xo|stylelint|tsd|knip|publint)(\s|$)|(vue-)?tsc .*--noEmit)/;
const CHECKING_SCRIPT = /(^|:)(lint|format|typecheck|type-check)(:|$)/;
const DEEPEST_CALL = 5;

/** Finds where the script "test" starts one of `wanted`, following its calls of other scripts. */
export function findStep(
  scripts: Scripts,
  wanted: readonly Dialect[],
  all: readonly Dialect[],
): ScriptStep | undefined {
  const before = [];
  for (const text of commandsOf(scripts, "test", "", 0)) {
    // What follows would run in another folder, or with other variables.
    if (/^(cd|export|\.|source)\s/.test(text)) return undefined;
    const dialect = all.find(({ invocation }) => invocation.test(text));
    const [whole = "", program = ""] = dialect?.invocation.exec(text) ?? [];
    if (dialect === undefined && !CHECKER.test(text)) before.push(text);
    if (dialect && wanted.includes(dialect)) {
      const script = text.slice(whole.length).replace(/\s\d?>.*/, "");
      return { dialect, text, program: program.replace(COVERAGE_WRAPPER, " "), script, before };
    }
  }
  return undefined;
}

function commandsOf(scripts: Scripts, name: string, more: string, depth: number): string[] {
  const lines = [scripts[`pre${name}`], `${scripts[name] ?? ""}${more}`].filter((line) => typeof line === "string");
  return lines
    .flatMap((line) => line.match(COMMANDS) ?? [])
    .map((text) => text.trim())
    .flatMap((text) => {
      const [, called = "", words = ""] = CALL.exec(text) ?? [];
      if (CHECKING_SCRIPT.test(called)) return [];
      const isCall = typeof scripts[called] === "string" && depth < DEEPEST_CALL;
      return isCall ? commandsOf(scripts, called, words, depth + 1) : text || [];
    });
}

/** The shell does it, so that quotes, variables and globs mean what they mean to `npm test`. */
export async function splitWords(step: ScriptStep, site: Site): Promise<Record<"program" | "script", string[]>> {
  const split = async (text: string) => {
    if (/^[\w\s@%+=:,./-]*$/.test(text)) return text.split(/\s+/).filter(Boolean);
    const printed: Buffer[] = [];
    const onOutput = (chunk: Buffer, stream: string) => stream === "stdout" && printed.push(chunk);
    await start(`printf '%s\\0' ${text}`, { ...site, onOutput });
    return Buffer.concat(printed).toString().split("\0").slice(0, -1);
  };
  const [program, script] = await Promise.all([split(step.program), split(step.script)]);
  return { program: program[0]?.includes("=") ? ["env", ...program] : program, script };
}
