import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { weigh } from "../../src/test-runs/planning/plan.js";
import { parseTimings } from "../../src/test-runs/planning/timings-file.js";
import { SHELL, suite } from "./support.js";

const FILES = { "test/a.test.ts": "", "test/b & ø.test.ts": "", "tests/test_api.py": "", "e2e/deep/c.spec.ts": "" };

const VITEST_JSON = JSON.stringify({
  numTotalTests: 1,
  testResults: [
    {
      name: "/home/runner/work/app/test/a.test.ts",
      startTime: 1000,
      endTime: 3500,
      assertionResults: [{ fullName: "a", status: "passed", duration: 2400 }],
    },
  ],
});

const JUNIT = `<?xml version="1.0"?>
<testsuites tests="5">
  <testsuite name="test\\b &amp; ø.test.ts" tests="2" time="1,204.5"><testcase name="x" time="1"/><testcase name="y" time="2"/></testsuite>
  <testsuite name="pytest" tests="2"><testcase classname="tests.test_api.Login" name="z" time="0.25"/><testcase name="nowhere"/></testsuite>
  <testsuite name="deep/c.spec.ts" tests="1" time="4"><testcase name="w" time="4"/></testsuite>
</testsuites>`;

async function withReports(reports, more = {}) {
  const repo = await suite({ ...FILES, ...more });
  repo.write(reports);
  return {
    repo,
    learn: (options) =>
      repo.project.tests.timings(
        Object.keys(reports).map((name) => repo.at(name)),
        options,
      ),
  };
}

test("timings are learned from JUnit and Vitest JSON, however they name files, into a stable file", async () => {
  const { repo, learn } = await withReports({
    "tmp/a.json": VITEST_JSON,
    "tmp/b.xml": `\ufeff${JUNIT.replaceAll("\n", "\r\n")}`,
  });
  expect((await learn({ dryRun: true })).kind).toBe("dry-run");
  expect(repo.exists("coppice-timings.json")).toBe(false);

  expect(await learn()).toMatchObject({
    kind: "written",
    reports: [
      { files: 1, tests: 1 },
      { files: 3, tests: 5, unmatched: 1 },
    ],
  });
  expect(repo.read("coppice-timings.json")).toMatchInlineSnapshot(`
    "{
      "e2e/deep/c.spec.ts": 4,
      "test/a.test.ts": 2.5,
      "test/b & ø.test.ts": 1204.5,
      "tests/test_api.py": 0.25
    }
    "
  `);
  expect(await learn()).toMatchObject({ kind: "unchanged", stale: { added: [], changed: [], removed: [], error: 0 } });
});

test("it says how stale the old file was", async () => {
  const old = { "./test/a.test.ts": 10, "test\\gone.test.ts": 3, "tests/test_api.py": 7 };
  const { repo } = await withReports(
    { "tmp/a.json": VITEST_JSON },
    { "coppice-timings.json": `\ufeff${JSON.stringify(old)}` },
  );
  expect(repo.screen("test timings tmp/a.json")).toMatchInlineSnapshot(`
    "…/my prøject/tmp/a.json: 1 test in 1 file
    Wrote …/my prøject/coppice-timings.json (2 files).
    The old timings were 300% off: 0 new, 1 changed, 1 gone.
    exit 0"
  `);
  expect(JSON.parse(repo.read("coppice-timings.json"))).toEqual({ "test/a.test.ts": 6.325, "tests/test_api.py": 7 });
});

test("a report that is not whole is refused, and nothing is written", async () => {
  const { repo, learn } = await withReports({ "tmp/good.json": VITEST_JSON, "tmp/bad": "" });
  const faults = [
    ["", /it is empty/],
    [JUNIT.slice(0, -20), /Missing end tag|Unclosed/],
    [JUNIT.replace('tests="5"', 'tests="6"'), /counts 6 tests and holds 5/],
    [JUNIT.replace('tests="1"', 'failures="1"'), /counts failures and holds none/],
    [VITEST_JSON.replace(":1,", ":2,"), /counts 2 tests and holds 1/],
    ["<html/>", /no <testsuites>/],
  ];
  for (const [report, message] of faults) {
    repo.write({ "tmp/bad": report });
    await expect(learn()).rejects.toThrow(message);
  }
  expect(repo.exists("coppice-timings.json")).toBe(false);
});

test("reports are read as pytest, Surefire, .NET and Playwright write them", async () => {
  const one = (classname, time, inside = "") =>
    `<testcase classname="${classname}" name="${time}" time="${time}">${inside}</testcase>`;
  const browser = (name) =>
    `<testsuite name="deep/c.spec.ts" hostname="${name}">${one("deep/c.spec.ts", 2)}</testsuite>`;
  const files = ["test_top.py", "test_top.json", "src/com/x/SumTest.java", "Unit/My.Tests.csproj", "Unit/CartTests.cs"];
  const repo = await suite({ ...FILES, ...Object.fromEntries(files.map((file) => [file, ""])) });
  repo.write({
    "tmp/subtests.xml": `<testsuites name="pytest tests"><testsuite tests="4">${one("test_top", 1)}</testsuite></testsuites>`,
    "tmp/teardown.xml": `<testsuite tests="2" errors="1">${one("tests.test_api", 2, "<error>\x1b[31mred</error>")}</testsuite>`,
    "tmp/maven/a.xml": `<testsuite failures="1">${one("com.x.SumTest", "1.000,5", "<flakyFailure/>")}</testsuite>`,
    "tmp/maven/b.xml": `<testsuite>${one("com.x.SumTest$Inner", "1\u202f000,25")}</testsuite>`,
    "tmp/dotnet.xml": `<testsuite name="My.Tests.dll">${one("Firm.My.CartTests+Empty", 3)}</testsuite>`,
    "tmp/shard-1.xml": `<testsuites>${browser("chromium")}${browser("webkit")}</testsuites>`,
    "tmp/shard-2.xml": `<testsuite>${one("deep/c.spec.ts", 1)}</testsuite>`,
  });
  await repo.project.tests.timings(readdirSync(repo.at("tmp")).map((name) => repo.at(`tmp/${name}`)));
  expect(JSON.parse(repo.read("coppice-timings.json"))).toEqual({
    "test_top.py": 1,
    "tests/test_api.py": 2,
    "src/com/x/SumTest.java": 2000.75,
    "Unit/CartTests.cs": 3,
    "e2e/deep/c.spec.ts": 5,
  });
});

test("a timings file may have another machine's paths, another Unicode form, or a time for each test", () => {
  const given = { "C:\\ci\\t\\a.py": 1, "t/e\u0301.py": 2, "t/c.py::one": 1.5, "t/c.py::Two::x[a/b]": 1.5 };
  const timings = parseTimings("timings.json", Buffer.from(JSON.stringify(given)));
  expect(weigh(["t/a.py", "t/é.py", "t/c.py"], timings, 0).map(({ cost }) => cost)).toEqual([1000, 2000, 3000]);
});

test("a run refreshes this machine's timings, which `timings` then writes down", async () => {
  const repo = await suite({ "t/a.sh": "true", "t/b.sh": "true" });
  expect(await repo.project.tests.plan(SHELL)).toMatchObject({ timings: "none", untimed: ["t/a.sh", "t/b.sh"] });
  await repo.project.tests.run(SHELL);
  expect(await repo.project.tests.plan(SHELL)).toMatchObject({ timings: "learned", untimed: [] });
  expect(repo.sh("git status -s")).toBe("");
  expect((await repo.project.tests.timings()).stale.added).toEqual(["t/a.sh", "t/b.sh"]);
  expect((await repo.project.tests.plan(SHELL)).timings).toBe("file");
});
