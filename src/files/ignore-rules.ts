import { existsSync, readFileSync } from "node:fs";
import { isSystemError } from "../core/errors.js";
import { type BytePath, toBuffer } from "../core/paths.js";
import { Conversation } from "../git/conversation.js";
import type { Git } from "../git/run.js";

export const IGNORE_FILE = ".gitignore";

const BYTE_ORDER_MARK = /^\xef\xbb\xbf/;

/** Asks git what its rules ignore, whatever the index holds. Git starts with the first question. */
export class IgnoreChecker {
  private conversation: Conversation | undefined;

  constructor(private readonly git: Git) {}

  /** A folder must exist in the work tree, or rules that end in a slash do not match it. */
  ignores(paths: readonly BytePath[]): Promise<boolean[]> {
    this.conversation ??= new Conversation(this.git, [
      "check-ignore",
      "--no-index",
      "--stdin",
      "-z",
      "--verbose",
      "--non-matching",
    ]);
    const { conversation } = this;
    // "./" keeps a leading colon from being read as pathspec magic.
    return conversation.ask(paths.map((path) => `./${path}\0`).join(""), async () => {
      const verdicts = [];
      while (verdicts.length < paths.length) {
        const [_source, _line, pattern = ""] = await conversation.readFields(4);
        verdicts.push(pattern !== "" && !pattern.startsWith("!"));
      }
      return verdicts;
    });
  }

  async close(): Promise<void> {
    await this.conversation?.end();
  }
}

/** Joins files of rules so that later ones win. Like git, it passes over those it cannot read. */
export function joinRuleFiles(files: readonly string[]): Buffer {
  const texts = files.filter(existsSync).map((file) => {
    try {
      return readFileSync(file, "latin1").replace(BYTE_ORDER_MARK, "");
    } catch (error) {
      if (isSystemError(error)) return "";
      throw error;
    }
  });
  return toBuffer(texts.join("\n"));
}
