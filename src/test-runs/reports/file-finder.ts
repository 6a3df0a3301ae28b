import { posix } from "node:path";
import { tidyPath } from "../planning/timings-file.js";
import type { FileResult, ReportedGroup } from "./results.js";

/** They often share a name with a module, and are none. */
const NO_MODULE = /\.(md|rst|txt|json|xml|ya?ml|toml|html|snap|png|sln|[a-z]{2}proj)$/i;
const ABSOLUTE = /^(\/|\.\.\/|[a-z]:\/|file:)/i;

/**
 * Finds the file that a report means. Runners name one by a path on the machine that ran it, by a
 * path from their own test folder, or as a module or class such as `tests.test_api.Login`.
 */
export class FileFinder {
  private readonly paths: Map<string, string>;
  /** By each ending of a path, and of its module's name. Null where several files share it. */
  private readonly endings = new Map<string, string | null>();

  constructor(files: readonly string[]) {
    this.paths = new Map(files.map((file) => [comparable(file), file]));
    for (const [path, file] of this.paths) {
      const module = path.slice(0, path.length - posix.extname(path).length).replaceAll(".", "/");
      for (const ending of new Set([...endingsOf(path), ...(NO_MODULE.test(path) ? [] : endingsOf(module))]))
        this.endings.set(ending, this.endings.has(ending) ? null : file);
    }
  }

  /** The same file, under a path of another machine or in another Unicode form. */
  findPath(name: string): string | undefined {
    const path = comparable(name);
    return firstOf(ABSOLUTE.test(path) ? endingsOf(path) : [path], (ending) => this.paths.get(ending));
  }

  find(names: readonly string[]): string | undefined {
    const byEnding = (ending: string) => this.endings.get(ending);
    const byPath = (name: string) => this.findPath(name) ?? (name.includes(".") ? byEnding(comparable(name)) : null);
    const modules = names.flatMap(modulesOf);
    // A namespace need not follow the folders, so a test class is also looked for under a shorter name.
    const shorter = () => modules.filter(isTestModule).flatMap(endingsOf);
    const whole = modules.filter((module) => module.includes("/"));
    return firstOf(names, byPath) ?? firstOf(whole, byEnding) ?? firstOf(shorter(), byEnding);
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

/** For `a.b.C`: `a/b/C`, `a/b`, then `a`. What follows `$` or `+` is a nested class. */
function modulesOf(name: string): string[] {
  if (!/^[\p{L}\p{M}\p{N}_$+.-]+$/u.test(name)) return [];
  const parts = name
    .normalize()
    .replace(/[$+].*/, "")
    .split(".");
  return parts.map((_, dropped) => parts.slice(0, parts.length - dropped).join("/"));
}

/** Any other single word is too likely to be a title. */
function isTestModule(module: string): boolean {
  return /^(test_|Test[A-Z])|._(test|spec)$|.(Tests?|Spec|IT)$/.test(posix.basename(module));
}

function firstOf(names: readonly string[], look: (name: string) => string | null | undefined): string | undefined {
  for (const name of names) {
    const found = look(name);
    if (found) return found;
  }
  return undefined;
}
