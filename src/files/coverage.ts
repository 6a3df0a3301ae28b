import { existsSync, readFileSync } from "node:fs";
import { type Config, MIB } from "../core/config.js";
import { type BytePath, nameOf, onDisk, toBytePath } from "../core/paths.js";
import { withoutBom } from "./ignore-rules.js";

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

export async function loadCoverage(root: BytePath, config: Config, previous?: Coverage): Promise<Coverage> {
  // The project's list holds in a workspace whose commit has none, or an older one.
  const files = [...new Set([toBytePath(config.folder), root])].map((top) => onDisk(top, ".worktreeinclude"));
  const lists = files.filter(existsSync).map((file) => withoutBom(readFileSync(file, "latin1")));
  const listed = [...new Set(lists)].join("\n");
  const key = JSON.stringify([config.caches, config.maxFileMib, listed]);
  if (previous?.key === key) return previous;
  const isConfiguredCache = await matcher(toBytePath(config.caches.join("\n")));
  return {
    key,
    maxFileSize: config.maxFileMib * MIB,
    isCache: (folder) => CACHE_NAMES.has(nameOf(folder)) || isConfiguredCache(`${folder}/`),
    isListed: await matcher(listed),
  };
}

async function matcher(patterns: string): Promise<(path: BytePath) => boolean> {
  if (patterns === "") return () => false;
  const { default: ignore } = await import("ignore");
  const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns);
  return (path) => rules.ignores(path);
}
