import { toText } from "../../core/paths.js";
import type { Git } from "../../git/run.js";

export type Direction = "clean" | "smudge";

export interface FilterCommand {
  readonly driver: string;
  /** A process serves both directions. */
  readonly role: Direction | "process";
  readonly command: string;
}

const KEYS = "^(filter\\..*\\.(clean|smudge|process)|commit\\.gpgsign)$";

/** The git config that decides how files and commits are made. It is read once, by the first to ask. */
export class Settings {
  private reading: Promise<Map<string, string>> | undefined;

  constructor(private readonly git: Git) {}

  /** Lets git answer while other work goes on. */
  expect(): void {
    this.read().catch(() => {});
  }

  async filterCommands(): Promise<FilterCommand[]> {
    return [...(await this.read())].flatMap(([key, command]) => {
      const [, driver, role] = /^filter\.(.*)\.(\w+)$/s.exec(key) ?? [];
      return driver !== undefined && command ? [{ driver, role: role as FilterCommand["role"], command }] : [];
    });
  }

  async signsCommits(): Promise<boolean> {
    return !/^(false|no|off|0|)$/i.test((await this.read()).get("commit.gpgsign") ?? "");
  }

  async close(): Promise<void> {
    await this.reading?.catch(() => {});
  }

  private read(): Promise<Map<string, string>> {
    this.reading ??= this.git
      .fields(["config", "-z", "--get-regexp", KEYS], { accept: [0, 1] })
      .then((fields) => new Map(fields.map(splitSetting)));
    return this.reading;
  }
}

/** A key without a value means true. */
function splitSetting(field: string): [string, string] {
  const [key = "", value = "true"] = toText(field).split(/\n(.*)/s);
  return [key, value];
}
