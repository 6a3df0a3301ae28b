import type { Dialect } from "./dialect.js";
import { printedBy, type Site, start } from "./runner.js";

/** How a package's `test` script starts a runner, and what else it does. All text is for a shell. */
export interface TestScript {
  readonly dialect: Dialect;
  /** The step that starts the runner. */
  readonly text: string;
  /** What earlier steps have done to its shell, such as `cd app && `. */
  readonly preamble: string;
  /** All of the step up to the runner's name, and the runner's arguments. */
  readonly program: string;
  readonly script: string;
  /** What `npm test` would run first, such as a build. */
  readonly before: readonly string[];
  /** The script's other tests, with the steps between them. */
  readonly rest?: string;
}

export type Scripts = Readonly<Record<string, unknown>>;

interface Step {
  /** The script that it is in. */
  readonly within: string;
  readonly preamble: string;
  readonly text: string;
}

const QUOTED = String.raw`'[^']*'|"(?:\\.|[^"\\])*"|\([^()]*\)`;
/** A step ends at `&&`, at `;`, or with the `&` that sends it into the background. */
const STEPS = new RegExp(String.raw`(?:${QUOTED}|>&|[^&;\n])+(?:&(?!&))?`, "g");
/** A step up to its first pipe or redirection. */
const FIRST_COMMAND = new RegExp(String.raw`^(?:${QUOTED}|(?!\s\d>)[^|<>&;])*`);
const IF_OR_LOOP = /;\s*(then|do)\s/;
const CHANGES_SHELL = /^(cd|export|unset|set|\.|source)\s/;
const CALL =
  /^(?:cross-env )?((?:\w+=\S* )*)(?:npm (?:run |run-script )?|(?:pnpm|yarn) (?:run )?|bun run |node --run )(?:-s |--silent )?([\w:.-]+)(?: --)?( .*)?$/;
const RUN_ALL = /^(?:npm-run-all2?|run-s|run-p) ([\w\s:.*'"-]+)$/;
/** These would judge each batch's coverage as if it were the whole suite's. */
const COVERAGE_WRAPPER = /(?:^|\s)(?:c8|nyc)\s(?:.*\s)?(?=\S+$)/;
/** They build nothing that a test needs, so no worker repeats them. */
const CHECKER =
  /^(npx |(npm|pnpm|yarn) (exec )?)?((eslint|oxlint|prettier|biome|standard|xo|stylelint|tsd|knip|publint)(\s|$)|(vue-)?tsc .*--noEmit)/;
const CHECKING_SCRIPT = /(^|:)(lint|format|typecheck|type-check)(:|$)/;
/** They may name a runner without starting it. */
const CHORE = /^\(|^(rm|rimraf|mkdir|cp|mv|echo|tsc|if|for|while)\s|\s--clearCache\b/;
const FOREIGN_RUNNER =
  /(^|[\s/])(mocha|ava|tap|tape|uvu|jasmine|karma|cypress|wdio|pytest|bats|(go|cargo|deno|bun|ng|react-scripts) test)(\s|$)/;
/** A step that follows the runner may be a test by its name alone, unless it tidies up or reports. */
const NAMED_AS_TEST = /\b(tests?|specs?|e2e|smoke|jest|vitest)\b/;
const AFTERMATH = /cover|codecov|report|down|stop|clean|^(rm|rimraf|echo)\s/;
const DEEPEST_CALL = 5;

/** Finds where the script "test" starts one of `dialects`, or only the one that is `named`. */
export function readTestScript(
  scripts: Scripts,
  dialects: readonly Dialect[],
  named: Dialect | undefined,
): TestScript | undefined {
  const all = stepsOf(scripts, "test", "", "", 0).map((step) => {
    const command = CHORE.test(step.text) ? "" : (FIRST_COMMAND.exec(step.text)?.[0] ?? "");
    const dialect = dialects.find(({ invocation }) => invocation.test(command));
    return { ...step, command, dialect, isTest: dialect !== undefined || FOREIGN_RUNNER.test(command) };
  });
  const steps = all.filter(({ isTest, dialect }) => !(isTest && named && dialect !== named));
  const at = steps.findIndex(({ dialect }) => dialect);
  const { dialect, text = "", preamble = "", command = "" } = steps[at] ?? {};
  if (dialect === undefined) return undefined;
  const [invocation = "", program = ""] = dialect.invocation.exec(command) ?? [];
  const earlier = steps.slice(0, at);
  const later = steps.slice(at + 1, steps.findLastIndex((step) => step.isTest || (!named && soundsLikeTest(step))) + 1);
  return {
    dialect,
    text,
    preamble,
    program: program.replace(COVERAGE_WRAPPER, " "),
    script: command.slice(invocation.length),
    before: earlier.filter(({ isTest }) => !isTest).map(lineOf),
    rest: [...earlier.filter(({ isTest }) => isTest), ...later].map(lineOf).join(" && ") || undefined,
  };
}

function soundsLikeTest({ within, text }: Step): boolean {
  const names = within === "test" ? [text] : [text, within];
  return names.some((name) => NAMED_AS_TEST.test(name)) && !names.some((name) => AFTERMATH.test(name));
}

function lineOf({ preamble, text }: Step): string {
  return preamble || /[|&;]/.test(text) ? `(${preamble}${text})` : text;
}

/** In the order in which they run, with the steps of the scripts that it calls, and without checkers. */
function stepsOf(scripts: Scripts, name: string, more: string, outer: string, depth: number): Step[] {
  const steps: Step[] = [];
  for (const line of [scripts[`pre${name}`], `${scripts[name] ?? ""}${more}`, scripts[`post${name}`]]) {
    let preamble = outer;
    for (const text of typeof line === "string" ? split(line, scripts) : []) {
      const [, variables = "", called = "", words = ""] = CALL.exec(text) ?? [];
      // In another folder it would be another package's script.
      const isCall = typeof scripts[called] === "string" && depth < DEEPEST_CALL && !/(^|&& )cd /.test(preamble);
      const inner = preamble + (variables && `export ${variables}&& `);
      if (CHECKER.test(text) || CHECKING_SCRIPT.test(called)) continue;
      if (CHANGES_SHELL.test(text)) preamble += `${text} && `;
      else
        steps.push(
          ...(isCall ? stepsOf(scripts, called, words, inner, depth + 1) : [{ within: name, preamble, text }]),
        );
    }
  }
  return steps;
}

function split(line: string, scripts: Scripts): string[] {
  const texts = IF_OR_LOOP.test(line) ? [line] : (line.match(STEPS) ?? []);
  return texts.flatMap((text) => expandRunAll(text.trim(), scripts)).filter(Boolean);
}

/** `run-s a:*` is a call of each script that matches. */
function expandRunAll(text: string, scripts: Scripts): string[] {
  const patterns = RUN_ALL.exec(text)?.[1]?.split(/[\s'"]+/);
  const callsOf = (pattern: string) => {
    const names = new RegExp(`^${pattern.replaceAll("**", ".+").replaceAll("*", "[^:]+")}$`);
    return Object.keys(scripts).flatMap((name) => (names.test(name) ? `npm run ${name}` : []));
  };
  return patterns?.flatMap(callsOf) ?? [text];
}

/** The shell does it, so that quotes, variables and globs mean what they mean to `npm test`. */
export async function splitWords(step: TestScript, site: Site): Promise<Record<"program" | "script", string[]>> {
  const { preamble } = step;
  const wordsOf = async (text: string) => {
    if (/^[\w\s@%+=:,./-]*$/.test(text)) return text.split(/\s+/).filter(Boolean);
    const { stdout } = await printedBy(site, (quiet) => start(`${preamble}printf '%s\\0' '' ${text}`, quiet));
    return stdout.split("\0").slice(1, -1);
  };
  const [program, script] = await Promise.all([wordsOf(step.program), wordsOf(step.script)]);
  const shell = preamble ? ["sh", "-c", `${preamble}exec "$@"`, "sh"] : [];
  return { program: [...shell, ...(program[0]?.includes("=") ? ["env"] : []), ...program], script };
}
