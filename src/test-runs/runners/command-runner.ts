import { rmSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError } from "../../core/errors.js";
import type { TreeResult } from "../../core/process-tree.js";
import { FileFinder, groupByFile } from "../reports/file-finder.js";
import { readReport } from "../reports/read-report.js";
import { type FileResult, type ReportedGroup, totalSeconds } from "../reports/results.js";
import {
  asArgument,
  type BatchEnd,
  type Listing,
  MOST_FILES_AS_ARGUMENTS,
  quote,
  type Runner,
  type Site,
  start,
} from "./runner.js";

export const FILES = "{files}";
const REPORT = "{report}";

/**
 * Any command. It gets one file at a time, so that its exit code and its time are that file's, until
 * a report has shown that it says which file each test is in.
 */
export class CommandRunner implements Runner {
  readonly label: string;
  mostFiles = 1;
  private finder: FileFinder | undefined;

  /** Without `findFiles` the command is the whole suite, and its label stands for the one file. */
  constructor(
    private readonly command: string | readonly string[],
    private readonly findFiles: ((site: Site) => Promise<Listing>) | undefined,
  ) {
    this.label = typeof command === "string" ? command : command.map(quote).join(" ");
  }

  async list(site: Site): Promise<Listing> {
    const listing = (await this.findFiles?.(site)) ?? { files: [this.label] };
    this.finder = new FileFinder(listing.files);
    return listing;
  }

  async run(site: Site, files: readonly string[], onResult: (result: FileResult) => void): Promise<BatchEnd> {
    const report = join(site.scratch, "report.xml");
    rmSync(report, { force: true, recursive: true });
    const began = performance.now();
    const end = { ...(await start(fill(this.command, files.map(asArgument), report), site)), errors: [] };
    const seconds = (performance.now() - began) / 1000;
    if (site.signal?.aborted) return end;
    if (!this.label.includes(REPORT)) {
      onResult(resultOfExit(files[0] as string, seconds, end));
      return end;
    }
    try {
      for (const result of this.attribute(readReport(report, "Its report"), files, seconds)) onResult(result);
      return end;
    } catch (error) {
      if (error instanceof CoppiceError) return { ...end, badReport: error.message };
      throw error;
    }
  }

  private attribute(groups: readonly ReportedGroup[], files: readonly string[], seconds: number): FileResult[] {
    const { results, unmatched } = groupByFile(groups, ({ names }) => this.finder?.find(names));
    const strays = unmatched.flatMap(({ cases }) => cases);
    const [file = ""] = files;
    if (files.length === 1 && strays.length > 0) {
      const own = results.find((result) => result.file === file);
      const cases = [...(own?.cases ?? []), ...strays];
      return [...results.filter((result) => result !== own), { file, seconds: totalSeconds(groups) || seconds, cases }];
    }
    if (strays.length > 0)
      return [...results, { file: "(no file)", seconds: totalSeconds(unmatched), cases: strays, isSupport: true }];
    if (results.length > 0) this.mostFiles = MOST_FILES_AS_ARGUMENTS;
    return results;
  }
}

/** In a line for a shell, names are quoted. Among words, one that holds `{files}` is repeated for each file. */
function fill(command: string | readonly string[], files: readonly string[], report: string): string | string[] {
  // One pass, so that a name which holds a placeholder stays as it is.
  const replace = (text: string, forFiles: string, forReport: string) =>
    text.replace(/\{(files|report)\}/g, (found) => (found === FILES ? forFiles : forReport));
  const fillLine = (line: string) =>
    replace(line.replace(/(["'])(\{(?:files|report)\})\1/g, "$2"), files.map(quote).join(" "), quote(report));
  if (typeof command === "string") return fillLine(command);
  return command.flatMap((word, at) => {
    if (/(^|[ /])(ba|da|z|k)?sh( -\w+)* -\w*c$/.test(command.slice(0, at).join(" "))) return fillLine(word);
    return (word.includes(FILES) ? files : [""]).map((file) => replace(word, file, report));
  });
}

function resultOfExit(file: string, seconds: number, { exitCode, tail }: TreeResult): FileResult {
  const outcome =
    exitCode === 0
      ? ({ status: "passed" } as const)
      : ({ status: "failed", message: `It ended with exit code ${exitCode}.`, details: tail } as const);
  return { file, seconds, cases: [{ name: "(the file itself)", seconds, ...outcome }] };
}
