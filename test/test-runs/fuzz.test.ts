import { writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { formatTimings, parseTimings } from "../../src/test-runs/planning/timings-file.js";
import { formatJUnit } from "../../src/test-runs/reports/junit-writer.js";
import { readReport } from "../../src/test-runs/reports/read-report.js";
import { scratchFolder } from "../support/sandbox.js";

const SEEDED = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 300) };
const anyText = fc.string({ unit: "binary" });

function reader() {
  const file = scratchFolder().at("report");
  return (text) => {
    writeFileSync(file, text);
    return readReport(file);
  };
}

function attempt(read) {
  try {
    return read();
  } catch (error) {
    return error.code;
  }
}

test("any names and messages give a report that reads back, and no part of it passes for the whole", () => {
  const read = reader();
  const status = fc.constantFrom("passed", "failed", "skipped");
  const cases = fc.array(
    fc.record({ name: anyText, message: anyText, details: anyText, seconds: fc.nat(99), status }),
    { minLength: 1 },
  );
  const property = fc.property(anyText, cases, fc.nat(), (file, cases, cut) => {
    const xml = formatJUnit([{ file, worker: "worker-1", seconds: 1, cases }], []).trim();
    expect(read(xml).flatMap((group) => group.cases.map((one) => one.status))).toEqual(cases.map((one) => one.status));
    expect(attempt(() => read(xml.slice(0, cut % xml.length)))).toBe("usage");
  });
  fc.assert(property, SEEDED);
});

test("a JSON report with any values in it is refused, or gives names and times that can be used", () => {
  const read = reader();
  const odd = fc.jsonValue({ maxDepth: 1 });
  const oneTest = fc.record(
    { fullName: odd, status: fc.oneof(odd, fc.constant("failed")), duration: odd },
    { requiredKeys: [] },
  );
  const file = fc.record(
    { name: anyText, startTime: odd, endTime: odd, assertionResults: fc.oneof(odd, fc.array(oneTest)) },
    { requiredKeys: ["name"] },
  );
  const property = fc.property(fc.array(file, { maxLength: 2 }), (testResults) => {
    const groups = attempt(() => read(JSON.stringify({ testResults })));
    if (groups === "usage") return;
    const cases = groups.flatMap((group) => group.cases);
    expect([...groups, ...cases].filter(({ seconds }) => !(Number.isFinite(seconds) && seconds >= 0))).toEqual([]);
    expect(cases.filter(({ name }) => typeof name !== "string")).toEqual([]);
  });
  fc.assert(property, SEEDED);
});

test("a timings file is refused, or written again in a form that then stays as it is", () => {
  const rewrite = (text) => formatTimings(parseTimings("timings.json", Buffer.from(text)));
  const timings = fc
    .dictionary(anyText, fc.double({ min: 0, max: 1e6, noNaN: true }))
    .map((entries) => JSON.stringify(entries));
  const property = fc.property(fc.oneof(timings, fc.json(), anyText), (text) => {
    const written = attempt(() => rewrite(text));
    if (written !== "bad-config") expect(rewrite(written)).toBe(written);
  });
  fc.assert(property, SEEDED);
});
