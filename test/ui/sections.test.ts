import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { pairsOf } from "../../src/ui/browser/diff/partners.js";
import { sectionsOf } from "../../src/ui/browser/diff/sections.js";
import { parseHunks } from "../../src/ui/hunks.js";
import { scratchFolder } from "../support/sandbox.js";

test("a patch of git's, unfolded and split, gives back both files with their line numbers", () => {
  const folder = scratchFolder();
  const text = fc.constantFrom("a", "b c", "", "-- x", "++ y", "@@ z", "diff --git", "\\ w", "é\r");
  const side = fc.oneof({ arbitrary: fc.constant("both"), weight: 12 }, fc.constant("before"), fc.constant("after"));
  const edits = fc.array(fc.record({ text, side }), { minLength: 1, maxLength: 60, size: "max" });
  fc.assert(
    fc.property(edits, (lines) => {
      const linesOf = (name) => lines.filter(({ side }) => side === name || side === "both").map(({ text }) => text);
      const files = { before: linesOf("before"), after: linesOf("after") };
      for (const [name, file] of Object.entries(files))
        folder.write({ [name]: file.map((line) => `${line}\n`).join("") });
      const patch = spawnSync("git", ["diff", "--no-index", "before", "after"], { cwd: folder.path }).stdout.toString();
      const hunks = parseHunks(patch);
      const sections = sectionsOf(hunks, files.after, Array(hunks.length + 1).fill(100));
      expect(sections.filter(({ fold }) => fold)).toEqual([]);
      const rows = sections.flatMap((section) => pairsOf(section.lines));
      for (const [column, name] of ["before", "after"].entries()) {
        const shown = rows.flatMap(({ [column]: line }) => (line ? `${line[name]} ${line.text}` : []));
        expect(shown).toEqual(files[name].map((line, at) => `${at + 1} ${line.replace("\r", "")}`));
      }
    }),
    { seed: 6, numRuns: 100 },
  );
});
