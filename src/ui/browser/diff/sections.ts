import type { Hunk } from "../../protocol.js";
import { findPartners } from "./partners.js";

export interface Line {
  readonly sign: " " | "+" | "-";
  readonly text: string;
  readonly before?: number;
  readonly after?: number;
  /** Shown where it is all that changed, or where it is missing. */
  ending: "LF" | "CRLF" | "none";
  /** The line that took its place, or whose place it took. */
  partner?: Line;
}

/** Lines that follow each other, and the unchanged ones that are folded away above them. */
export interface Section {
  readonly fold?: { readonly index: number; readonly lines?: number; readonly heading: string };
  readonly lines: Line[];
}

const CONTEXT_LINES = 3;
export const LINES_PER_UNFOLD = 40;

/** `unfolded` says how many lines have been opened above each hunk, and below the last. They come from `file`. */
export function sectionsOf(
  hunks: readonly Hunk[],
  file: readonly string[] | undefined,
  unfolded: readonly number[],
): Section[] {
  const sections: Section[] = [];
  let next = { before: 1, after: 1 };
  const context = (from: number, to: number) =>
    (file ?? [])
      .slice(from - 1, to - 1)
      .map((text, at) => lineOf(` ${text}`, from + at + next.before - next.after, from + at));
  const append = (lines: Line[], fold?: Section["fold"]) => {
    const last = sections.at(-1);
    if (last && !fold) sections[sections.length - 1] = { ...last, lines: last.lines.concat(lines) };
    else sections.push({ fold, lines });
  };
  hunks.forEach((hunk, index) => {
    const gap = Math.max(0, hunk.after - next.after);
    const hidden = file ? Math.max(0, gap - (unfolded[index] ?? 0)) : gap;
    const above = context(next.after + hidden, hunk.after);
    const { lines, end } = readHunk(hunk);
    append([...above, ...lines], hidden > 0 ? { index, lines: hidden, heading: hunk.heading } : undefined);
    next = end;
  });
  const below = unfolded[hunks.length] ?? 0;
  append(context(next.after, next.after + below));
  const hidden = file && file.length + 1 - next.after - below;
  const mayGoOn = hunks
    .at(-1)
    ?.lines.slice(-CONTEXT_LINES)
    .every((line) => line[0] === " ");
  if (hidden === undefined ? mayGoOn : hidden > 0) append([], { index: hunks.length, lines: hidden, heading: "" });
  return sections;
}

function readHunk(hunk: Hunk) {
  let { before, after } = hunk;
  const lines: Line[] = [];
  for (const raw of hunk.lines) {
    const last = lines.at(-1);
    if (last && raw[0] === "\\") last.ending = "none";
    else lines.push(lineOf(raw, raw[0] === "+" ? undefined : before++, raw[0] === "-" ? undefined : after++));
  }
  findPartners(lines);
  return { lines, end: { before, after } };
}

function lineOf(raw: string, before: number | undefined, after: number | undefined): Line {
  const ending = raw.endsWith("\r") ? "CRLF" : "LF";
  return { sign: raw[0] as Line["sign"], text: raw.slice(1).replace(/\r$/, ""), before, after, ending };
}
