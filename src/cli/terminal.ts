import { once } from "node:events";
import { isatty } from "node:tty";
import { styleText } from "node:util";
import type { Output, Progress } from "../index.js";

type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";
export type Paint = (style: Style, text: string) => string;

const PROGRESS_AFTER_MS = 400;
const PROGRESS_EVERY_MS = 100;
const PHASES: Record<Progress["phase"], string> = {
  waiting: "Waiting for another Coppice command",
  linking: "Linking the repository's objects",
  scanning: "Scanning",
  reading: "Reading files",
  writing: "Writing files",
};

/** Spells out control characters, so that users' text cannot act on a terminal or fake a line. */
export function plain(text: string): string {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    const escaped = JSON.stringify(character).slice(1, -1);
    return escaped === character ? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}` : escaped;
  });
}

/** Standard output carries results; standard error carries all else. */
export class Terminal {
  readonly paint = painter(1);
  readonly paintAside = painter(2);
  private nextProgressAt: number | undefined;
  private showsProgress = false;

  print(lines: readonly string[]): void {
    this.clearProgress();
    if (lines.length > 0) process.stdout.write(`${lines.join("\n")}\n`);
  }

  aside(lines: readonly string[]): void {
    this.clearProgress();
    if (lines.length > 0) process.stderr.write(`${lines.join("\n")}\n`);
  }

  readonly onProgress = ({ phase, done }: Progress): void => {
    const now = performance.now();
    this.nextProgressAt ??= now + PROGRESS_AFTER_MS;
    if (now < this.nextProgressAt || !isatty(2)) return;
    this.nextProgressAt = now + PROGRESS_EVERY_MS;
    this.showsProgress = true;
    process.stderr.write(`\r\x1b[K${PHASES[phase]}…${done >= 1 ? ` ${Math.floor(done)}` : ""}`);
  };

  clearProgress(): void {
    if (this.showsProgress) process.stderr.write("\r\x1b[K");
    this.showsProgress = false;
    this.nextProgressAt = undefined;
  }

  /** Streams content: exact bytes into a pipe or a file, and harmless text onto a terminal. */
  async stream<T>(
    produce: (output: Output) => Promise<T>,
    styleOf: (line: string) => Style | undefined = () => undefined,
  ): Promise<T> {
    const write = (content: Uint8Array | string) => {
      this.clearProgress();
      return process.stdout.write(content) || once(process.stdout, "drain");
    };
    if (!isatty(1)) return produce(write);

    const decoder = new TextDecoder();
    const show = (line: string) => {
      const [style, text] = [styleOf(line), line.replace(/\r$/, "").split("\t").map(plain).join("\t")];
      return `${style ? this.paint(style, text) : text}\n`;
    };
    let partial = "";
    const result = await produce((chunk) => {
      const lines = decoder.decode(chunk, { stream: true }).split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      return write(lines.map(show).join(""));
    });
    if (partial !== "") await write(show(partial));
    return result;
  }
}

function painter(fd: 1 | 2): Paint {
  const { NO_COLOR, TERM } = process.env;
  const hasColour = isatty(fd) && !NO_COLOR && TERM !== "dumb";
  return (style, text) => (hasColour ? styleText(style, text, { validateStream: false }) : text);
}
