import fc from "fast-check";
import { expect, test } from "vitest";
import { bound, Pager } from "../../src/mcp/bounds.js";

test("pages join up to the whole text, however it arrives", () => {
  const text = fc.array(fc.tuple(fc.constantFrom("a", "é", "🌳", "\n", "line\n", "\x01"), fc.nat(9000)), {
    maxLength: 6,
  });
  const property = fc.property(text, fc.integer({ min: 500, max: 70_000 }), (runs, chunkSize) => {
    const whole = runs.map(([piece, times]) => piece.repeat(times)).join("");
    const bytes = Buffer.from(whole);
    let joined = "";
    for (let offset = 0; offset !== undefined; ) {
      const pager = new Pager(offset);
      for (let at = 0; at < bytes.length; at += chunkSize) pager.output(bytes.subarray(at, at + chunkSize));
      const page = pager.page();
      expect(JSON.stringify(page).length).toBeLessThan(19_000);
      joined += page.text;
      offset = page.nextOffset;
    }
    expect(joined).toBe(whole);
  });
  fc.assert(property, { seed: 6, numRuns: 60 });
});

test("a long result is cut to fit, and says by how much", () => {
  const failures = Array.from({ length: 3000 }, () => ({ details: "x".repeat(5000), paths: Array(50).fill("a") }));
  const result = bound({ kind: "failed", counts: { failed: 3000 }, failures });
  expect(JSON.stringify(result).length).toBeLessThanOrEqual(24_000);
  expect(result).toMatchObject({ kind: "failed", counts: { failed: 3000 } });
  expect(result.failures.length).toBeGreaterThan(0);
  expect(result.omitted.failures + result.failures.length).toBe(3000);
});
