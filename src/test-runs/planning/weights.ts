import { hash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { CoppiceError, hasErrno, ifExists } from "../../core/errors.js";
import { replaceFile } from "../../files/durable.js";
import type { ProjectContext } from "../../workspaces/context.js";
import type { TestWorkerSummary } from "../public.js";
import { smooth } from "./smooth.js";
import { DEFAULT_TIMINGS_FILE, formatTimings, parseTimings, type Timings } from "./timings-file.js";

/**
 * The two sources of a suite's timings. The file is shared, so it alone may decide how a suite is
 * split between machines. What this machine has learned from its own runs is in the store.
 */
export class Weights {
  readonly file: string;
  private readonly learnedFile: string;
  private readonly suiteFolder: string;

  constructor(
    { config, layout }: ProjectContext,
    top: string,
    folder: string,
    private readonly named?: string,
  ) {
    this.suiteFolder = join(top, folder);
    this.file = resolve(this.suiteFolder, named ?? config.test.timings ?? DEFAULT_TIMINGS_FILE);
    this.learnedFile = join(layout.storePath, "test-timings", `${hash("sha1", folder)}.json`);
  }

  /** A file that was asked for by name must exist. */
  get shared(): Timings {
    const timings = readTimings(this.file);
    if (timings || this.named === undefined) return timings ?? new Map();
    throw new CoppiceError("not-found", `There is no timings file at ${this.file}.`, {
      hint: "`coppice test timings` writes one.",
    });
  }

  /** The better informed of the two has the last word, unless the file was asked for by name. */
  get local(): Timings {
    const both = [[...this.shared], [...(readTimings(this.learnedFile) ?? [])]];
    return new Map((this.named === undefined ? both : both.reverse()).flat());
  }

  async learn(workers: readonly TestWorkerSummary[], run: string): Promise<void> {
    const known = new Map([...this.shared, ...(readTimings(this.learnedFile) ?? [])]);
    const samples = workers.map(({ files }) => sampleOf(files, known));
    const current = [...smooth(known, samples)].filter(([file]) => existsSync(join(this.suiteFolder, file)));
    const text = formatTimings(new Map(current));
    if (current.length === 0 || text === ifExists(() => readFileSync(this.learnedFile, "utf8"))) return;
    mkdirSync(dirname(this.learnedFile), { recursive: true });
    await replaceFile(this.learnedFile, text, `${this.learnedFile}.${run}`);
  }
}

/** A file that failed may have ended early or hung, so its time is only better than none. */
export function sampleOf(files: TestWorkerSummary["files"], known: Timings): Timings {
  const counts = ({ path, status }: (typeof files)[number]) =>
    status === "passed" || (status === "failed" && !known.has(path));
  return new Map(files.filter(counts).map(({ path, seconds }) => [path, seconds]));
}

export function readTimings(file: string): Timings | undefined {
  try {
    return ifExists(() => parseTimings(file, readFileSync(file)));
  } catch (cause) {
    if (!hasErrno(cause, "EISDIR")) throw cause;
    throw new CoppiceError("usage", `${file} is a folder, not a timings file.`, { hint: "Name a JSON file.", cause });
  }
}
