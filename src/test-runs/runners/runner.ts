import { CoppiceError, hasErrno } from "../../core/errors.js";
import { runTree, type TreeOptions, type TreeResult } from "../../core/process-tree.js";
import type { FileResult } from "../reports/results.js";

/** Where a runner is started. */
export interface Site extends Pick<TreeOptions, "cwd" | "env" | "signal" | "onOutput"> {
  /** A folder for Coppice's own files, outside the tests' sight. */
  readonly scratch: string;
  readonly ports: readonly number[];
}

export interface Listing {
  /** From the site's folder. */
  readonly files: readonly string[];
  /** Why these files must not run in several workers at once. */
  readonly conflict?: string;
}

export interface BatchEnd extends TreeResult {
  /** Why its report cannot be believed. */
  readonly badReport?: string;
  /** Failures that belong to no test. */
  readonly errors: readonly string[];
}

export interface Runner {
  /** As a person would type it. */
  readonly label: string;
  /** How many files the next batch may have. */
  readonly mostFiles: number;
  list(site: Site): Promise<Listing>;
  /** Gives each file's result as soon as it is known. */
  run(site: Site, files: readonly string[], onResult: (result: FileResult) => void): Promise<BatchEnd>;
}

/** Keeps a command line well inside every system's limit. */
export const MOST_FILES_AS_ARGUMENTS = 200;

export function start(command: string | readonly string[], site: Site): Promise<TreeResult> {
  return runTree(command, site).catch((cause) => {
    if (!hasErrno(cause, "ENOENT", "EACCES")) throw cause;
    const why = hasErrno(cause, "ENOENT") ? "was not found" : "cannot be run";
    throw new CoppiceError("usage", `"${command[0]}" ${why}.`, {
      hint: "Install the project's dependencies, or correct the command.",
      cause,
    });
  });
}

/** Keeps what a command prints out of the log, and gives its standard output. */
export async function printedBy(site: Site, run: (quiet: Site) => Promise<TreeResult>) {
  const chunks: Buffer[] = [];
  const end = await run({ ...site, onOutput: (chunk, stream) => stream === "stdout" && chunks.push(chunk) });
  return { ...end, stdout: Buffer.concat(chunks).toString() };
}

export function quote(word: string): string {
  return /^([\w@%+=:,./-]|\{\w+\})+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** A file whose name begins with a dash must not pass for an option. */
export function asArgument(file: string): string {
  return file.startsWith("-") ? `./${file}` : file;
}
