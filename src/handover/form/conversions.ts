import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { isSystemError } from "../../core/errors.js";
import { type BytePath, onDisk, toText } from "../../core/paths.js";
import { standardConfigFiles } from "../../git/settings.js";
import { joinPaths, type Leaves } from "./filters.js";
import { attributeFilesAbove } from "./form.js";
import type { Workbench } from "./workbench.js";

/** What git might do to a file on its way in or out. A false is certain; a true means that git must be asked. */
export interface Conversions {
  /** Through a filter, `ident` or an encoding. */
  readonly mayRewrite: boolean;
  /** On the way out. On the way in, git changes only line endings that have a carriage return. */
  readonly mayAddCarriageReturns: boolean;
}

/** Looks for the words in every file that could give `paths` an attribute: on disk, and among `leaves`. */
export async function findConversions(
  { held, checkout, objects, settings }: Workbench,
  paths: readonly BytePath[],
  leaves: Leaves = new Map(),
): Promise<Conversions> {
  const above = attributeFilesAbove(paths);
  const files = [
    ...above.map((path) => onDisk(held.root, path)),
    join(checkout.commonDir, "info", "attributes"),
    // The system's and the user's lie beside their config.
    ...standardConfigFiles(checkout).flatMap((file) =>
      file.endsWith("config") ? file.replace(/config$/, "attributes") : [],
    ),
  ];
  const stored = await Promise.all(above.map((path) => leaves.get(path)).map((leaf) => leaf && objects.read(leaf.oid)));
  const rules = [...files.map(readRules), ...stored].join("\n");
  // Most machines have LFS set up, so that alone says nothing.
  const hasFilters = (await settings.filterCommands()).some(({ driver }) => driver !== "lfs");
  return {
    mayRewrite:
      hasFilters || /\s(filter=|ident|working-tree-encoding=)/.test(rules) || (await settings.hasOtherAttributes()),
    mayAddCarriageReturns: rules.includes("eol=crlf") || (await settings.prefersCrlf()),
  };
}

/** The filter that today's attributes give each of `paths`, whether or not it is set up here. */
export async function findDrivers(bench: Workbench, paths: readonly BytePath[]): Promise<Map<BytePath, string>> {
  if (paths.length === 0 || !(await findConversions(bench, paths)).mayRewrite) return new Map();
  const fields = await bench.git.fields(["check-attr", "-z", "--stdin", "filter"], { input: joinPaths(paths) });
  const drivers = paths.map((path, at) => [path, toText(`${fields[3 * at + 2]}`)] as const);
  return new Map(drivers.filter(([, driver]) => !/^(unspecified|unset|set)$/.test(driver)));
}

/** Like git, it passes over a file that it cannot read. */
function readRules(file: string | Buffer): string {
  try {
    return statSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, "latin1") : "";
  } catch (error) {
    if (isSystemError(error)) return "";
    throw error;
  }
}
