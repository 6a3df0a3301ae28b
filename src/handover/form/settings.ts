import type { Checkout, LockedWorkspace } from "../../checkpoints/locked-workspace.js";
import { toText } from "../../core/paths.js";
import { fingerprint } from "../../files/stamp.js";
import type { Git } from "../../git/run.js";
import { standardConfigFiles } from "../../git/settings.js";

export type Direction = "clean" | "smudge";

export interface FilterCommand {
  readonly driver: string;
  /** A process serves both directions. */
  readonly role: Direction | "process";
  readonly command: string;
}

type Values = ReadonlyMap<string, string>;

const KEYS = [
  "filter\\..*\\.(clean|smudge|process)",
  "core\\.(autocrlf|eol|attributesfile)",
  "attr\\.tree",
  "commit\\.gpgsign",
  "remote\\..*\\.pushurl",
  "include.*",
];
const FALSE = /^(false|no|off|0|)$/i;

/** What each open workspace read last, with what tells when that goes stale. */
const lastRead = new WeakMap<object, { readonly key: string; readonly values: Values }>();

/** The git config that decides how files and commits are made, and where they go. It is read once, by the first to ask. */
export class Settings {
  private reading: Promise<Values> | undefined;

  constructor(
    private readonly held: LockedWorkspace,
    private readonly git: Git,
  ) {}

  /** Lets git answer while other work goes on. */
  expect(): void {
    this.values().catch(() => {});
  }

  async filterCommands(): Promise<FilterCommand[]> {
    return [...(await this.values())].flatMap(([key, command]) => {
      const [, driver, role] = /^filter\.(.*)\.(\w+)$/s.exec(key) ?? [];
      return driver !== undefined && command ? [{ driver, role: role as FilterCommand["role"], command }] : [];
    });
  }

  /** The filters that are set up on this machine. */
  async drivers(direction: Direction): Promise<string[]> {
    const commands = await this.filterCommands();
    return commands.filter(({ role }) => role === direction || role === "process").map(({ driver }) => driver);
  }

  async pushUrlOf(remote: string): Promise<string | undefined> {
    return (await this.values()).get(`remote.${remote}.pushurl`);
  }

  async signsCommits(): Promise<boolean> {
    return !FALSE.test((await this.values()).get("commit.gpgsign") ?? "");
  }

  async prefersCrlf(): Promise<boolean> {
    const values = await this.values();
    const autocrlf = values.get("core.autocrlf") ?? "";
    return (
      process.platform === "win32" ||
      /^crlf$/i.test(`${values.get("core.eol")}`) ||
      !(FALSE.test(autocrlf) || autocrlf === "input")
    );
  }

  /** Whether git takes attributes from elsewhere than the usual files. */
  async hasOtherAttributes(): Promise<boolean> {
    const values = await this.values();
    return values.has("core.attributesfile") || values.has("attr.tree") || "GIT_ATTR_SOURCE" in process.env;
  }

  async close(): Promise<void> {
    await this.reading?.catch(() => {});
  }

  private values(): Promise<Values> {
    this.reading ??= this.read();
    return this.reading;
  }

  private async read(): Promise<Values> {
    const { ledger, checkout } = this.held;
    const variables = Object.entries(process.env).filter(([name]) => name.startsWith("GIT_CONFIG"));
    const key = fingerprint(standardConfigFiles(checkout as Checkout)) + variables;
    const known = lastRead.get(ledger);
    if (known?.key === key) return known.values;
    const fields = await this.git.fields(["config", "-z", "--get-regexp", `^(${KEYS.join("|")})$`], { accept: [0, 1] });
    const values = new Map(fields.map(splitSetting));
    // The key would not notice a change in an included file.
    if (!fields.some((field) => field.startsWith("include"))) lastRead.set(ledger, { key, values });
    return values;
  }
}

/** A key without a value means true. */
function splitSetting(field: string): [string, string] {
  const [key = "", value = "true"] = toText(field).split(/\n(.*)/s);
  return [key, value];
}
