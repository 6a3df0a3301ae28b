import { posix } from "node:path";
import { tidyPath } from "../planning/timings-file.js";
import type { FileResult, ReportedGroup } from "./results.js";

/**
 * Finds the file that a report means. Runners name one by a path on the machine that ran it, by a
 * path from their own test folder, or as a module or class such as `tests.test_api.Login`.
 */
export class FileFinder {
  private readonly paths: Map<string, string>;
  /** By each ending of a path, with and without its extension. Null where several files share it. */
  private readonly endings = new Map<string, string | null>();

  constructor(files: readonly string[]) {
    this.paths = new Map(files.map((file) => [comparable(file), file]));
    for (const [path, file] of this.paths) {
      const bare = path.slice(0, path.length - posix.extname(path).length);
      for (const ending of new Set([...endingsOf(path), ...endingsOf(bare)]))
        this.endings.set(ending, this.endings.has(ending) ? null : file);
    }
  }

  find(names: readonly string[]): string | undefined {
    const paths = names.map(comparable);
    const byPath = (path: string) =>
      this.paths.get(path) ??
      (path.includes(".") ? this.endings.get(path) : undefined) ??
      (/^(\/|\.\.\/|[a-z]:\/)/i.test(path) ? firstOf(endingsOf(path), (end) => this.paths.get(end)) : undefined);
    return firstOf(paths, byPath) ?? firstOf(names.flatMap(modulesOf), (module) => this.endings.get(module));
  }
}

/** One result for each file that `fileOf` finds, and the groups for which it finds none. */
export function groupByFile(
  groups: readonly ReportedGroup[],
  fileOf: (group: ReportedGroup) => string | undefined,
): { results: FileResult[]; unmatched: ReportedGroup[] } {
  const results = new Map<string, { file: string; seconds: number; cases: FileResult["cases"][number][] }>();
  const unmatched = [];
  for (const group of groups) {
    const file = fileOf(group);
    if (file === undefined) {
      unmatched.push(group);
      continue;
    }
    const result = results.get(file) ?? { file, seconds: 0, cases: [] };
    result.seconds += group.seconds;
    for (const test of group.cases) result.cases.push(test);
    results.set(file, result);
  }
  return { results: [...results.values()], unmatched };
}

function comparable(path: string): string {
  return tidyPath(path).normalize();
}

/** Longest first. */
function endingsOf(path: string): string[] {
  return path.split("/").map((_, at, names) => names.slice(at).join("/"));
}

/** For `a.b.C`: `a/b/C`, then `a/b`. A single word is too likely to be a title. */
function modulesOf(name: string): string[] {
  if (!/^[\p{L}\p{N}_$-]+(\.[\p{L}\p{N}_$-]+)+$/u.test(name)) return [];
  const parts = name.replace(/\$.*/, "").split(".");
  return parts.map((_, dropped) => parts.slice(0, parts.length - dropped).join("/"));
}

function firstOf(names: readonly string[], look: (name: string) => string | null | undefined): string | undefined {
  for (const name of names) {
    const found = look(name);
    if (found) return found;
  }
  return undefined;
}
