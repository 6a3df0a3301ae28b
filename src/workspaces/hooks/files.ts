import { isUtf8 } from "node:buffer";
import {
  accessSync,
  chmodSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { CoppiceError, ifExists, isSystemError } from "../../core/errors.js";
import { isWithin } from "../../core/paths.js";
import { replaceFile } from "../../files/durable.js";
import { gitAt, locateCheckout } from "../../git/location.js";
import { type Agent, CLIENTS, type HookFormat, type Hooks } from "./clients.js";

const OWNER_WRITES = 0o200;
const IGNORE_HEADING = "# Coppice's hooks are no part of this workspace's work.\n";

/** One client's file in one workspace. */
export class HookFile {
  readonly path: string;
  readonly text: string | undefined;
  /** It matters only once the file is to hold hooks. */
  private readonly problem: string | undefined;

  constructor(
    readonly top: string,
    readonly agent: Agent,
    readonly name = CLIENTS[agent].file,
  ) {
    this.path = join(top, name);
    try {
      const bytes = readFileSync(this.path);
      this.text = bytes.toString();
      if (!isUtf8(bytes)) this.problem = "it is not UTF-8";
    } catch (error) {
      if (!isSystemError(error)) throw error;
      if (error.code === "ENOTDIR") this.problem = `${dirname(name)} is not a folder`;
      else if (error.code !== "ENOENT") this.problem = `it cannot be read (${error.code})`;
    }
  }

  /** Where it leads, whether or not it exists yet. */
  get target(): string {
    return realTarget(this.path);
  }

  async read(text = this.text): Promise<Hooks | undefined> {
    const { agent } = this;
    return text?.includes(`hook ${agent}`) ? this.withFormat((format) => format.read(text, agent)) : undefined;
  }

  /** The text with `hooks` in it, or with none of Coppice's. Undefined where no file is needed. */
  async textWith(hooks: Hooks | undefined): Promise<string | undefined> {
    if (hooks === undefined && (await this.read()) === undefined) return this.text;
    const text = await this.withFormat((format) => format.write(this.text, this.agent, hooks));
    if (text === this.text) return text;
    this.requireReplaceable();
    return text && (await this.isNeedless(text)) ? undefined : text;
  }

  /** `hidden` keeps a new file out of `git status`. */
  async save(text: string | undefined, { hidden }: { readonly hidden: boolean }): Promise<void> {
    if (text === undefined) return this.delete();
    const path = this.target;
    const temporary = `${path}.coppice-new`;
    const mode = ifExists(() => statSync(path).mode);
    mkdirSync(dirname(path), { recursive: true });
    if (hidden && mode === undefined && !existsSync(this.ignoreFile))
      writeFileSync(this.ignoreFile, `${IGNORE_HEADING}/.gitignore\n/${basename(this.path)}\n`);
    // Settings may hold keys, so the new text is never more readable than the old.
    writeFileSync(temporary, "");
    if (mode !== undefined) chmodSync(temporary, mode | OWNER_WRITES);
    await replaceFile(path, text, temporary);
    if (mode !== undefined) chmodSync(path, mode);
  }

  private requireReplaceable(): void {
    let existing = this.target;
    while (!lstatSync(existing, { throwIfNoEntry: false })) existing = dirname(existing);
    if (!existsSync(existing)) throw this.unusable(`the link ${existing} leads nowhere`);
    if (!isWithin(this.target, this.top)) {
      throw new CoppiceError("refused", `${this.path} leads out of the workspace, through a link.`, {
        hint: "Other projects may share that file. Add the hooks to it by hand, or name only the other agents.",
      });
    }
    const folder = existing === this.target ? dirname(existing) : existing;
    try {
      accessSync(folder, constants.W_OK);
    } catch {
      throw this.unusable(`${folder} cannot be written`);
    }
  }

  /** A link, or a file that git tracks, is the user's even when it is blank. */
  private async isNeedless(text: string): Promise<boolean> {
    const isBlank = await this.withFormat((format) => format.isBlank?.(text, this.agent));
    if (!isBlank || this.target !== this.path) return false;
    const checkout = locateCheckout(this.top);
    return !checkout || (await gitAt(checkout).fields(["ls-files", "-z", "--", this.name])).length === 0;
  }

  private get ignoreFile(): string {
    return join(dirname(this.path), ".gitignore");
  }

  private delete(): void {
    rmSync(this.path);
    if (ifExists(() => readFileSync(this.ignoreFile, "utf8"))?.startsWith(IGNORE_HEADING)) rmSync(this.ignoreFile);
    const isEmpty = (folder: string) => realTarget(folder) === folder && readdirSync(folder).length === 0;
    for (let folder = dirname(this.path); folder !== this.top && isEmpty(folder); folder = dirname(folder))
      rmdirSync(folder);
  }

  private async withFormat<T>(work: (format: HookFormat) => T): Promise<T> {
    if (this.problem) throw this.unusable(this.problem);
    const format =
      CLIENTS[this.agent].format === "plugin"
        ? (await import("./plugin-format.js")).pluginFormat
        : (await import("./settings-format.js")).settingsFormat;
    try {
      return work(format);
    } catch (cause) {
      throw cause instanceof SyntaxError ? this.unusable(cause.message) : cause;
    }
  }

  private unusable(reason: string): CoppiceError {
    return new CoppiceError("bad-config", `${this.path} cannot take hooks: ${reason}.`, {
      hint: "Correct that file, then run `coppice init` again. Nothing was changed.",
    });
  }
}

function realTarget(path: string): string {
  return ifExists(() => realpathSync.native(path)) ?? join(realTarget(dirname(path)), basename(path));
}
