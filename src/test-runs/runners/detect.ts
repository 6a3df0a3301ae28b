import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError, ifExists } from "../../core/errors.js";
import type { Dialect } from "./dialect.js";
import { jest } from "./jest.js";
import { nodeTest } from "./node-test.js";
import { playwright } from "./playwright.js";
import { readTestScript, type Scripts, type TestScript } from "./test-script.js";
import { vitest } from "./vitest.js";

/** Without a script to say, unit tests come before browser tests. */
const DIALECTS = [vitest, jest, playwright, nodeTest];

interface Package {
  readonly scripts?: Scripts;
  readonly dependencies?: object;
  readonly devDependencies?: object;
}

/**
 * The runner that is named, else the one that `npm test` starts, else one that is configured or installed.
 * It is a guess where `npm test` starts something else.
 */
export function detectRunner(
  folder: string,
  name: string | undefined,
): { dialect: Dialect; step?: TestScript; isGuess: boolean } | undefined {
  const named = name === undefined ? undefined : dialectNamed(name);
  const { scripts, dependencies, devDependencies } = readPackage(folder);
  const step = readTestScript(scripts ?? {}, DIALECTS, named);
  const [names, installed] = [readdirSync(folder), { ...dependencies, ...devDependencies }];
  const dialect =
    step?.dialect ??
    named ??
    DIALECTS.find(
      ({ configuration, dependency = "" }) =>
        dependency in installed || names.some((file) => configuration?.test(file)),
    );
  return dialect && { dialect, step, isGuess: scripts?.test !== undefined && !step && !named };
}

function dialectNamed(name: string): Dialect {
  const dialect = DIALECTS.find((known) => known.name === name.replace(/:test$/, ""));
  if (dialect) return dialect;
  throw new CoppiceError("usage", `There is no runner "${name}".`, {
    hint: `Name one of ${DIALECTS.map((known) => known.name).join(", ")}, or give any command after \`--\`.`,
  });
}

function readPackage(folder: string): Package {
  const file = join(folder, "package.json");
  const bytes = ifExists(() => readFileSync(file));
  try {
    return (bytes && JSON.parse(new TextDecoder().decode(bytes))) ?? {};
  } catch (cause) {
    throw new CoppiceError("bad-config", `package.json is not JSON: ${(cause as Error).message}.`, {
      hint: "Correct it, or give the test command after `--`.",
      cause,
    });
  }
}
