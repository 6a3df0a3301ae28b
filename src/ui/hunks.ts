import type { Hunk } from "./protocol.js";

const LONGEST_LINE = 2000;

/** The hunks of a patch's first file. A file that became a link has two sections, under the same header. */
export function parseHunks(patch: string): Hunk[] {
  const hunks: Hunk[] = [];
  let header: string | undefined;
  let hunk: Hunk | undefined;
  for (const line of patch.split("\n")) {
    if (line.startsWith("diff --git ")) {
      header ??= line;
      if (line !== header) break;
      hunk = undefined;
    } else if (line.startsWith("@@")) {
      const [, before, beforeCount, after, afterCount, heading = ""] =
        /^@@ -(\d+)(,0)?\S* \+(\d+)(,0)?\S* @@ ?(.*)/s.exec(line) ?? [];
      // Git numbers an empty side by the line before it.
      hunk = {
        before: Number(before) + (beforeCount ? 1 : 0),
        after: Number(after) + (afterCount ? 1 : 0),
        heading,
        lines: [],
      };
      hunks.push(hunk);
    } else if (line !== "") {
      hunk?.lines.push(shorten(line));
    }
  }
  return hunks;
}

export function shorten(line: string): string {
  const rest = line.length - LONGEST_LINE;
  return rest > 0 ? `${line.slice(0, LONGEST_LINE)} … ${rest.toLocaleString("en")} more characters` : line;
}
