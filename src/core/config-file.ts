import { parse, TomlError } from "smol-toml";
import {
  array,
  boolean,
  int,
  minLength,
  nonnegative,
  number,
  partial,
  positive,
  refine,
  strictObject,
  string,
  type ZodMiniType,
} from "zod/mini";
import type { Config } from "./config.js";
import { CoppiceError } from "./errors.js";
import { GARBLED } from "./settings-file.js";

const legible = refine<string>((value) => !GARBLED.test(value), "is not saved as UTF-8");
const text = string("must be a string").check(minLength(1, "must not be empty"), legible);
const texts = array(string("must be a list of strings").check(legible), "must be a list of strings");
const amount = number("must be a number above 0").check(positive("must be a number above 0"));
const amountOrNone = number("must be a number, 0 or above").check(nonnegative("must be a number, 0 or above"));
const whole = int("must be a whole number above 0").check(positive("must be a whole number above 0"));
const flag = boolean("must be true or false");

function table(settings: Record<string, ZodMiniType>) {
  const unknown = `unknown; the settings here are ${Object.keys(settings).join(", ")}`;
  return partial(
    strictObject(settings, { error: ({ code }) => (code === "invalid_type" ? "must be a table" : unknown) }),
  );
}

const schema = table({
  caches: texts,
  "max-file-mib": amount,
  "max-files": whole,
  setup: text,
  teardown: text,
  store: table({ "budget-mib": amount, "keep-days": amount }),
  handover: table({ remote: text, "send-after-turn": flag, "deepen-seconds": amount }),
  land: table({ check: text, require: texts, "timeout-minutes": amount }),
  test: table({
    runner: text,
    command: text,
    setup: text,
    "startup-seconds": amountOrNone,
    files: texts,
    workers: whole,
    timings: text,
    "timeout-minutes": amount,
  }),
  evidence: table({ include: texts, exclude: texts, "max-mib": amount, "keep-days": amount }),
  agents: table({ "checkpoint-tools": flag }),
});

export function parseConfig(file: string, source: string, defaults: Config): Config {
  const result = schema.safeParse(parseToml(file, source));
  if (result.success) return overlay(defaults, result.data);
  const problems = result.error.issues.map((issue) => {
    const names = issue.path.filter((name) => typeof name === "string");
    return issue.code === "unrecognized_keys"
      ? `"${[...names, issue.keys[0]].join(".")}" is ${issue.message}`
      : `"${names.join(".")}" ${issue.message}`;
  });
  throw new CoppiceError("bad-config", `${file}: ${[...new Set(problems)].join("; ")}.`, {
    hint: "Correct or remove that setting.",
  });
}

function overlay<T extends object>(defaults: T, given: object): T {
  const settings = Object.entries(given).map(([dashed, value]) => {
    const name = dashed.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
    const isTable = typeof value === "object" && !Array.isArray(value);
    return [name, isTable ? overlay(defaults[name as keyof T] as object, value) : value];
  });
  return { ...defaults, ...Object.fromEntries(settings) };
}

function parseToml(file: string, source: string): unknown {
  try {
    return parse(source);
  } catch (cause) {
    if (!(cause instanceof TomlError)) throw cause;
    const [problem] = cause.message.split("\n");
    throw new CoppiceError("bad-config", `${file}, line ${cause.line}: ${problem}.`, {
      hint: "Correct that line, and save the file as UTF-8.",
      cause,
    });
  }
}
