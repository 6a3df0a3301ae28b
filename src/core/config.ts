import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ifExists } from "./errors.js";

export interface Config {
  /** Ignored folders that can be rebuilt, beyond the well-known ones, as gitignore patterns. */
  readonly caches: readonly string[];
  /** Files larger than this many bytes are skipped. */
  readonly maxFileSize: number;
}

const DEFAULTS: Config = { caches: [], maxFileSize: 512 * 2 ** 20 };

export async function loadConfig(folder: string): Promise<Config> {
  const file = join(folder, "coppice.toml");
  const bytes = ifExists(() => readFileSync(file));
  if (bytes === undefined) return DEFAULTS;
  const { parseConfig } = await import("./config-file.js");
  return parseConfig(file, new TextDecoder().decode(bytes), DEFAULTS);
}
