import { join } from "node:path";
import { type Config, MIB } from "../core/config.js";
import { CoppiceError } from "../core/errors.js";
import { type BytePath, nameOf, toText } from "../core/paths.js";
import { GARBLED, readSettingsFile } from "../core/settings-file.js";

const CACHE_NAMES = new Set([
  ".gradle",
  ".mypy_cache",
  ".next",
  ".nuxt",
  ".parcel-cache",
  ".pnpm-store",
  ".pytest_cache",
  ".ruff_cache",
  ".svelte-kit",
  ".tox",
  ".turbo",
  ".venv",
  "__pycache__",
  "bower_components",
  "node_modules",
]);

export const CACHE_TAG = "CACHEDIR.TAG";

/** Which ignored paths a checkpoint covers all the same, and which it never looks into. */
export interface Coverage {
  /** Equal only for equal rules. */
  readonly key: string;
  readonly maxFileSize: number;
  /** Whether an ignored folder can be rebuilt. */
  isCache(folder: BytePath): boolean;
  /** Whether `.worktreeinclude` lists an ignored file. */
  isListed(file: BytePath): boolean;
}

export function isEnvFile(name: BytePath): boolean {
  return (name === ".env" || name.startsWith(".env.")) && !/\.(example|sample|template|tmpl|dist)$/.test(name);
}

/** A scan holds every name in memory, so it stops before that runs out. */
export function requireFewerFiles(count: number, { maxFiles }: Pick<Config, "maxFiles">, folder: BytePath): void {
  if (count <= maxFiles) return;
  throw new CoppiceError("too-large", `There are over ${maxFiles} files to checkpoint, counting ${toText(folder)}.`, {
    hint: "Have git ignore what needs no checkpoints, or raise `max-files` in coppice.toml.",
  });
}

export async function loadCoverage(root: BytePath, config: Config, previous?: Coverage): Promise<Coverage> {
  // The project's list holds in a workspace whose commit has none, or an older one.
  const lists = [...new Set([config.folder, toText(root)])].map((top) => readList(join(top, ".worktreeinclude")));
  const listed = [...new Set(lists.filter(Boolean))].join("\n");
  const key = JSON.stringify([config.caches, config.maxFileMib, listed]);
  if (previous?.key === key) return previous;
  const isConfiguredCache = await matcher(config.caches.join("\n"));
  return {
    key,
    maxFileSize: config.maxFileMib * MIB,
    isCache: (folder) => CACHE_NAMES.has(nameOf(folder)) || isConfiguredCache(`${folder}/`),
    isListed: await matcher(listed),
  };
}

function readList(file: string): string | undefined {
  const text = readSettingsFile(file);
  const garbled = text?.split("\n").findIndex((line) => !line.startsWith("#") && GARBLED.test(line)) ?? -1;
  if (garbled < 0) return text;
  throw new CoppiceError("bad-config", `${file}, line ${garbled + 1}: it is not UTF-8.`, {
    hint: "Save the file as UTF-8.",
  });
}

/** An accent matches whether it is one character or two, as macOS may spell it. */
async function matcher(patterns: string): Promise<(path: BytePath) => boolean> {
  if (patterns === "") return () => false;
  const { default: ignore } = await import("ignore");
  const lines = patterns.normalize().split("\n");
  const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(lines.flatMap(readingsOf));
  return (path) => rules.ignores(toText(path).normalize());
}

/** To git, `./a` and `a\b` match no path that their writer meant, so each counts as a path too. */
function readingsOf(pattern: string): string[] {
  const asPath = pattern.replace(/\\(?![\\ #![\]])/g, "/").replace(/^(!?)\.\//, "$1/");
  return [...new Set([pattern, asPath])];
}
