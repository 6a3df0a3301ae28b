import { parse, TomlError } from "smol-toml";
import { array, number, optional, positive, strictObject, string } from "zod/mini";
import type { Config } from "./config.js";
import { CoppiceError } from "./errors.js";

const patterns = "must be a list of strings";
const mebibytes = "must be a number above 0";

const schema = strictObject({
  caches: optional(array(string(patterns), patterns)),
  "max-file-mib": optional(number(mebibytes).check(positive(mebibytes))),
});

export function parseConfig(file: string, text: string, defaults: Config): Config {
  const result = schema.safeParse(parseToml(file, text));
  if (!result.success) {
    const problems = result.error.issues.map((issue) =>
      issue.code === "unrecognized_keys"
        ? `unknown setting "${issue.keys.join('", "')}"`
        : `"${String(issue.path[0])}" ${issue.message}`,
    );
    throw new CoppiceError("bad-config", `${file}: ${[...new Set(problems)].join("; ")}.`, {
      hint: `The settings are: ${Object.keys(schema.shape).join(", ")}.`,
    });
  }
  const { caches = defaults.caches, "max-file-mib": limit } = result.data;
  return { caches, maxFileSize: limit === undefined ? defaults.maxFileSize : limit * 2 ** 20 };
}

function parseToml(file: string, text: string): unknown {
  try {
    return parse(text);
  } catch (cause) {
    if (!(cause instanceof TomlError)) throw cause;
    const [problem] = cause.message.split("\n");
    throw new CoppiceError("bad-config", `${file}, line ${cause.line}: ${problem}.`, {
      hint: "Correct that line, and save the file as UTF-8.",
      cause,
    });
  }
}
