import type { Line } from "./sections.js";

const MOST_SHIFTS = 20;

/** Pairs each run of removed lines with the added ones after it. The shorter run slides to where they are most alike. */
export function findPartners(lines: readonly Line[]): void {
  const signs = lines.map(({ sign }) => sign).join("");
  for (const { index, 1: minuses = "", 0: whole } of signs.matchAll(/(?<!-)(-+)\++/g)) {
    const [removed, added] = [
      lines.slice(index, index + minuses.length),
      lines.slice(index + minuses.length, index + whole.length),
    ];
    const [short, long] = removed.length <= added.length ? [removed, added] : [added, removed];
    const likeness = Array.from({ length: Math.min(MOST_SHIFTS, long.length - short.length) + 1 }, (_, shift) =>
      short.slice(0, MOST_SHIFTS).reduce(
        (sum, line, at) =>
          sum +
          sharedEnds(line, long[at + shift] as Line)
            .join("")
            .trim().length,
        0,
      ),
    );
    const shift = likeness.indexOf(Math.max(...likeness));
    short.forEach((line, at) => {
      line.partner = long[at + shift] as Line;
      line.partner.partner = line;
    });
  }
}

/** The rows of a split view. */
export function pairsOf(lines: readonly Line[]): (readonly [Line | undefined, Line | undefined])[] {
  const [left, right] = ["+", "-"].map((other) => lines.filter(({ sign }) => sign !== other).reverse()) as [
    Line[],
    Line[],
  ];
  const pairs = [];
  const isAlone = (line: Line | undefined) => line !== undefined && line.sign !== " " && !line.partner;
  while (left.length + right.length > 0) {
    if (isAlone(left.at(-1))) pairs.push([left.pop(), undefined] as const);
    else pairs.push([isAlone(right.at(-1)) ? undefined : left.pop(), right.pop()] as const);
  }
  return pairs;
}

/** The words between what a line shares with its partner at both ends. Undefined where they share too little. */
export function changedPart(line: Line): readonly [number, number] | undefined {
  const { text, partner } = line;
  if (partner === undefined) return undefined;
  const [start, end] = sharedEnds(line, partner);
  const longest = Math.max(text.trim().length, partner.text.trim().length);
  return (start + end).trim().length < longest / 3 ? undefined : [start.length, text.length - end.length];
}

function sharedEnds(a: Line, b: Line): [string, string] {
  const wordsOf = ({ text }: Line) => text.match(/[\p{L}\p{M}\p{N}_]+|\s+|./gsu) ?? [];
  const [ours, theirs] = [wordsOf(a), wordsOf(b)];
  const most = Math.min(ours.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < most && ours[head] === theirs[head]) head++;
  while (head + tail < most && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  return [ours.slice(0, head).join(""), ours.slice(ours.length - tail).join("")];
}
