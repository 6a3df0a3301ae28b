import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { CoppiceError } from "../../core/errors.js";
import { throwIfAborted } from "../../core/pace.js";
import type { FileResult } from "../reports/results.js";
import { type Dialect, type Found, type Launch, TASK_VARIABLE } from "./dialect.js";
import {
  type BatchEnd,
  type Listing,
  MOST_FILES_AS_ARGUMENTS,
  printedBy,
  quote,
  type Runner,
  type Site,
  start,
} from "./runner.js";
import { splitWords, type TestScript } from "./test-script.js";

type ReporterEvent = FileResult | { readonly error: string } | { readonly end: true };

const POLL_MS = 50;

/** One of the runners that Coppice can ask for its files, and that reports through a reporter of Coppice's own. */
export class KnownRunner implements Runner {
  readonly label: string;
  readonly mostFiles = MOST_FILES_AS_ARGUMENTS;
  private detail: string | undefined;

  constructor(
    private readonly dialect: Dialect,
    private readonly step: TestScript | undefined,
    private readonly given: readonly string[],
  ) {
    const name = step ? step.preamble + step.text : dialect.name === "node" ? "node --test" : dialect.name;
    this.label = [name, ...given.map(quote)].join(" ");
  }

  async list(site: Site): Promise<Listing> {
    const output = this.assign(site, undefined);
    const { exitCode, tail, stdout } = await printedBy(site, (quiet) =>
      this.launch(quiet, (launch) => this.dialect.list(launch, output)),
    );
    throwIfAborted(site.signal);
    let found: Found;
    try {
      if (exitCode !== 0) throw new Error(`exit code ${exitCode}`);
      found = this.dialect.found(readFileSync(output, "utf8") || stdout);
    } catch (cause) {
      const said = stripVTControlCharacters(tail)
        .replace(/^\s+at .*/gm, "")
        .trim()
        .replace(/\s+/g, " ")
        .slice(0, 1000);
      throw new CoppiceError("bad-config", `\`${this.label}\` could not list its test files: ${said}`, {
        hint: "Fix what it reports. To run it some other way, give the command after `--`.",
        cause,
      });
    }
    this.detail = found.detail;
    return { files: found.files.map((file) => relative(site.cwd, file)), conflict: found.conflict };
  }

  async run(site: Site, files: readonly string[], onResult: (result: FileResult) => void): Promise<BatchEnd> {
    const paths = files.map((file) => resolve(site.cwd, file));
    const errors: string[] = [];
    let hasEnded = false;
    const stopFollowing = follow(this.assign(site, paths), (event) => {
      if ("end" in event) hasEnded = true;
      else if ("error" in event) errors.push(event.error);
      else onResult({ ...event, file: relative(site.cwd, event.file) });
    });
    const end = await this.launch(site, (launch) => this.dialect.run(launch, paths, this.detail)).finally(
      stopFollowing,
    );
    return { ...end, errors, badReport: hasEnded ? undefined : "It ended before its report was whole." };
  }

  /** Tells the reporter what to do, and gives the empty file that it will write to. */
  private assign({ scratch, ports }: Site, files: readonly string[] | undefined): string {
    const output = join(scratch, "output.json");
    writeFileSync(output, "");
    writeFileSync(join(scratch, "task.json"), JSON.stringify({ output, files, ports }));
    return output;
  }

  private async launch(site: Site, argumentsFor: (launch: Launch) => readonly string[]) {
    const { cwd, scratch } = site;
    const { program, script } = this.step ? await splitWords(this.step, site) : { ...this.dialect, script: [] };
    const tool = (name: string, source: string) => {
      writeFileSync(join(scratch, name), source);
      return join(scratch, name);
    };
    const cache = join(scratch, "cache");
    mkdirSync(cache, { recursive: true });
    const env = { ...site.env, [TASK_VARIABLE]: join(scratch, "task.json") };
    return start([...program, ...argumentsFor({ cwd, script, given: this.given, tool, cache })], { ...site, env });
  }
}

/** Passes on each line that is added to a file. What it returns reads the rest, and stops. */
function follow(file: string, onEvent: (event: ReporterEvent) => void): () => void {
  const fd = openSync(file, "r");
  let unread = Buffer.alloc(0);
  const read = () => {
    unread = Buffer.concat([unread, readFileSync(fd)]);
    for (let end = unread.indexOf("\n"); end >= 0; end = unread.indexOf("\n")) {
      const line = unread.toString("utf8", 0, end);
      unread = unread.subarray(end + 1);
      onEvent(JSON.parse(line));
    }
  };
  let failure: unknown;
  const timer = setInterval(() => {
    try {
      read();
    } catch (error) {
      failure ??= error;
    }
  }, POLL_MS);
  return () => {
    clearInterval(timer);
    try {
      if (failure) throw failure;
      read();
    } finally {
      closeSync(fd);
    }
  };
}
