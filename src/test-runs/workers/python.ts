import { readdirSync, readFileSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { ifExists } from "../../core/errors.js";
import type { Environment } from "../../git/environment.js";

/** The folders that the active Python environment imports from in place, as after `pip install -e`. */
export function editableInstalls({ VIRTUAL_ENV, CONDA_PREFIX }: Environment): string[] {
  const prefix = VIRTUAL_ENV || CONDA_PREFIX;
  const within = (folder: string) => (ifExists(() => readdirSync(folder)) ?? []).map((name) => join(folder, name));
  const versions = prefix ? within(join(prefix, "lib")) : [];
  return [...new Set(versions.flatMap((version) => within(join(version, "site-packages"))).flatMap(foldersNamedIn))];
}

function foldersNamedIn(file: string): string[] {
  const lines = () => ifExists(() => readFileSync(file, "utf8"))?.split(/\r?\n/) ?? [];
  if (file.endsWith(".pth")) return lines().filter(isAbsolute);
  // Setuptools maps each package's name to its folder.
  const mapping = /__editable__.*_finder\.py$/.test(file) ? lines().find((line) => line.startsWith("MAPPING")) : "";
  return [...(mapping ?? "").matchAll(/'(\/[^']*)'/g)].map(([, path]) => dirname(path as string));
}
