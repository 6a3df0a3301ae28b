import { styleText } from "node:util";
import type { Output, Progress } from "../index.js";
import type { Host, Screen } from "./host.js";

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

/** Stops a command whose output can no longer be written. */
export class OutputEnded extends Error {}

/** Spells out control characters, so that users' text cannot act on a terminal or fake a line. */
export function plain(text: string): string {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    const escaped = JSON.stringify(character).slice(1, -1);
    return escaped === character ? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}` : escaped;
  });
}

/** Standard output carries results; standard error carries all else. */
export class Terminal {
  readonly paint: Paint;
  readonly paintAside: Paint;
  private readonly screen: Screen;
  private nextProgressAt: number | undefined;
  private showsProgress = false;

  constructor(host: Host) {
    this.screen = host.screen;
    this.paint = painter(host, 1);
    this.paintAside = painter(host, 2);
  }

  print(lines: readonly string[]): void {
    this.clearProgress();
    if (lines.length > 0) this.screen.write(1, `${lines.join("\n")}\n`);
  }

  aside(lines: readonly string[]): void {
    this.clearProgress();
    if (lines.length > 0) this.screen.write(2, `${lines.join("\n")}\n`);
  }

  readonly onProgress = ({ phase, done }: Progress): void => {
    const now = performance.now();
    this.nextProgressAt ??= now + PROGRESS_AFTER_MS;
    if (now < this.nextProgressAt || !this.screen.isTerminal(2)) return;
    this.nextProgressAt = now + PROGRESS_EVERY_MS;
    this.showsProgress = true;
    this.screen.flash(`\r\x1b[K${PHASES[phase]}…${done >= 1 ? ` ${Math.floor(done)}` : ""}`);
  };

  clearProgress(): void {
    if (this.showsProgress) this.screen.flash("\r\x1b[K");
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
      if (!this.screen.write(1, content)) throw new OutputEnded();
    };
    if (!this.screen.isTerminal(1)) return produce(write);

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
    if (partial !== "") write(show(partial));
    return result;
  }
}

function painter({ env, screen }: Host, fd: 1 | 2): Paint {
  const { NO_COLOR, TERM } = env;
  const hasColour = screen.isTerminal(fd) && !NO_COLOR && TERM !== "dumb";
  return (style, text) => (hasColour ? styleText(style, text, { validateStream: false }) : text);
}
