import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { evidenceOf, failuresOf, problemsOf, read, statuses, suite, suiteWith, totalsOf } from "./support.js";

const CHROMIUM = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();

test("Vitest runs each of its own files once, though one name is part of another", async () => {
  const logs = (name) => `import { test } from "vitest"; import { appendFileSync } from "node:fs";
    test("${name}", () => appendFileSync("ran.log", "${name} "));`;
  const repo = await suiteWith("vitest", {
    "vitest.config.mjs": 'export default { test: { include: ["**/*.check.mjs"] } };',
    "a.check.mjs": logs("a"),
    "data.check.mjs": logs("data"),
    "[id] ø/a.check.mjs": `import { describe, expect, test } from "vitest";
      describe("sums", () => { test("<wrong>", () => expect(1 + 1).toBe(3)); test.skip("later", () => {}); });`,
    "broken.check.mjs": 'import "./absent.mjs";',
    "not-included.test.mjs": "throw new Error();",
  });
  const events = [];
  const result = await repo.project.tests.run({ workers: 2, onEvent: (event) => events.push(event) });

  expect(failuresOf(result)).toEqual(["[id] ø/a.check.mjs: sums > <wrong>", "broken.check.mjs: (the file itself)"]);
  expect(result).toMatchObject({
    kind: "failed",
    problems: [],
    counts: { files: 4, passed: 2, failed: 2, skipped: 1 },
  });
  expect(result.failures[0].message).toContain("expected 2 to be 3");
  expect(result.failures[0].details).toContain("at [id] ø/a.check.mjs:2");
  const ran = evidenceOf(result).flatMap((path) => read(result.run, path).trim().split(" "));
  expect(ran.sort()).toEqual(["a", "data"]);
  expect(events.filter(({ kind }) => kind === "file")).toHaveLength(4);
  expect(totalsOf(result)).toEqual({ tests: 5, failures: 2 });
});

test("Jest gets the variables, options and filters of the test script", async () => {
  const scripts = { test: "npm run unit", unit: "GREETING='hello there' jest --config unit.json --coverage -i spec/" };
  const files = {
    "unit.json": JSON.stringify({ transform: {}, globals: { FROM_CONFIG: 1 } }),
    "spec/a.test.js": 'test("env", () => expect([process.env.GREETING, FROM_CONFIG]).toEqual(["hello there", 1]));',
    "spec/b.test.js":
      'require("node:timers").setInterval(() => {}, 1000); describe("b", () => { test("fails", () => expect(1).toBe(2)); test.todo("later"); });',
    "spec/c.test.js": "syntax error",
    "other/d.test.js": "throw new Error();",
  };
  const repo = await suiteWith("jest", files, { scripts });
  const result = await repo.project.tests.run({ workers: 2 });

  expect(statuses(result)).toEqual({
    "spec/a.test.js": "passed",
    "spec/b.test.js": "failed",
    "spec/c.test.js": "failed",
  });
  expect(failuresOf(result)).toEqual(["spec/b.test.js: b > fails", "spec/c.test.js: (the file itself)"]);
  expect(result).toMatchObject({ problems: [], kept: 0, counts: { passed: 1, failed: 2, skipped: 1 } });
});

test("node:test has its results filed under the file that ran, between the script's build and its other tests", async () => {
  const repo = await suite({
    "package.json": JSON.stringify({
      scripts: {
        pretest: "mkdir tmp",
        lint: "exit 1",
        test: "npm run lint && eslint . && cp src.txt tmp/built && cd t && node --test *.mjs && ../bats all",
      },
    }),
    "helper.mjs": 'import { test } from "node:test"; export const declare = (name, body) => test(name, body);',
    "t/a.mjs": `import { declare } from "../helper.mjs"; import { readFileSync } from "node:fs";
      declare("built", () => readFileSync("../tmp/built"));`,
    "t/{b}.mjs": `import { after, describe, it } from "node:test"; after(() => { throw new Error("hook"); });
      describe("group", () => { it("fails", () => { throw new Error("boom"); }); it.todo("later"); });`,
    "t/exits.mjs": "process.exit(3);",
  });
  const result = await repo.project.tests.run({ workers: 1 });

  expect(statuses(result)).toEqual({
    "t/a.mjs": "passed",
    "t/{b}.mjs": "failed",
    "t/exits.mjs": "failed",
    "(cd t && ../bats all)": "failed",
  });
  expect(result.failures.map(({ name, message }) => [name, message])).toEqual([
    ["(the file itself)", "It ended with exit code 127."],
    ["(the file itself)", "It ended with exit code 3."],
    ["group > fails", "boom"],
    ["(the file itself)", "hook"],
  ]);
  expect(result).toMatchObject({ problems: [], kept: 0, counts: { passed: 1, failed: 4, skipped: 1 } });
});

test("Playwright shards in two folders give one red report, whose screenshot survives into a verified ZIP", async () => {
  const spec = (body) => `const { test, expect } = require("@playwright/test"); test("page", ${body});`;
  const repo = await suiteWith("@playwright/test", {
    "playwright.config.js": `module.exports = {
      testDir: "e2e",
      use: { screenshot: "only-on-failure", launchOptions: { executablePath: ${JSON.stringify(CHROMIUM)} } },
      projects: [{ name: "setup", testMatch: "*.setup.js" }, { name: "chromium", dependencies: ["setup"] }],
    };`,
    "e2e/login.setup.js": spec("() => {}"),
    "e2e/good.spec.js": spec('({}, info) => info.attach("note", { body: "all well" })'),
    "e2e/bad.spec.js": spec(
      'async ({ page }) => { await page.setContent("<h1>Wrong</h1>"); expect(await page.innerText("h1")).toBe("Right"); }',
    ),
  });
  const other = await repo.withRemote().open();
  repo.sh("cp -a node_modules ../colleague/");
  const zips = await Promise.all(
    [repo, other].map(async ({ project }, at) => {
      const { id } = await project.tests.run({ shard: { index: at + 1, count: 2 } });
      return (await project.evidence.export(id, { out: repo.beside(`shard-${at + 1}.zip`).path })).path;
    }),
  );
  const result = await repo.project.tests.merge(zips);

  expect(statuses(result)).toEqual({ "e2e/bad.spec.js": "failed", "e2e/good.spec.js": "passed" });
  expect(result).toMatchObject({ kind: "failed", problems: [], counts: { files: 2, passed: 2, failed: 1 } });
  const attachments = [...read(result.run, "report.xml").matchAll(/\[\[ATTACHMENT\|(.+?)\]\]/g)].map(
    ([, path]) => path,
  );
  const contents = attachments.map((path) => fs.readFileSync(join(result.run, path), "latin1"));
  expect(contents).toContain("all well");
  expect(contents.filter((content) => content.startsWith("\x89PNG"))).toHaveLength(1);
  expect(result.failures[0].attachments).toContain("worker-1/test-results/bad-page-chromium/test-failed-1.png");

  const { path } = await repo.project.evidence.export(result.id, { out: repo.beside("all.zip").path });
  expect(await repo.project.evidence.verify(path, { require: ["**/test-failed-1.png"] })).toMatchObject({
    problems: [],
  });
});

test("Playwright gets one worker unless its web server follows PORT", async () => {
  const config = (port) => `module.exports = { webServer: { command: "false", port: ${port} } };`;
  const spec = 'require("@playwright/test").test("one", () => {});';
  const repo = await suiteWith("@playwright/test", { "a.spec.js": spec, "b.spec.js": spec });
  const workersWith = async (port) => {
    repo.write({ "playwright.config.js": config(port) });
    const [stopper, events] = [new AbortController(), []];
    const onEvent = (event) => events.push(event) && event.kind === "started" && stopper.abort();
    await repo.project.tests.run({ workers: 2, signal: stopper.signal, onEvent });
    return events.at(-1).workers;
  };
  expect([await workersWith("3000"), await workersWith("Number(process.env.PORT)")]).toEqual([1, 2]);
});

describe("any command", () => {
  /** Each test file holds the XML of its own tests. */
  const JUNIT = {
    "run.sh":
      'report=$1; shift; echo "$#" >> batches.log; { echo "<testsuite>"; cat "$@"; echo "</testsuite>"; } > "$report"',
  };
  const options = { files: ["tests/*.py"], command: ["sh", "run.sh", "{report}", "{files}"], workers: 1 };

  test("gets several files at once when its report says where each test is", async () => {
    const file = (name, inside = "") =>
      `<testcase classname="tests.${name}.Case" name="one" time="2">${inside}</testcase>`;
    const repo = await suite({
      ...JUNIT,
      "tests/test_a.py": file("test_a"),
      "tests/test_b.py": file("test_b", '<failure message="no"/>'),
      "tests/test_c.py": file("test_c"),
    });
    const result = await repo.project.tests.run(options);
    expect(failuresOf(result)).toEqual(["tests/test_b.py: one"]);
    expect(read(result.run, "worker-1/batches.log")).toBe("1\n2\n");
  });

  test("gets one file at a time when it does not", async () => {
    const repo = await suite({ ...JUNIT, "tests/a.py": '<testcase name="x"/>', "tests/b.py": '<testcase name="y"/>' });
    const result = await repo.project.tests.run(options);
    expect(result).toMatchObject({ kind: "passed", counts: { files: 2, passed: 2 } });
    expect(read(result.run, "worker-1/batches.log")).toBe("1\n1\n");
  });

  test("is never green without a whole report", async () => {
    const whole = '<testsuite tests="1"><testcase name="x"/></testsuite>';
    const writes = (xml) => `printf '%s' '${xml}' > "$1"`;
    const repo = await suite({
      "t/absent.sh": "true",
      "t/blank.sh": writes(""),
      "t/cut.sh": writes(whole.slice(0, -5)),
      "t/dies.sh": "kill -9 $$",
      "t/exits.sh": `${writes(whole)}; exit 3`,
      "t/good.sh": writes(whole),
      "t/hollow.sh": writes("<testsuites/>"),
      "t/miscounts.sh": writes(whole.replace('"1"', '"2"')),
      "t/other.sh": writes(whole.replace('name="x"', 'name="x" file="t/good.sh"')),
    });
    const result = await repo.project.tests.run({
      files: ["t/*"],
      command: "for f in {files}; do sh $f {report}; done",
      workers: 1,
    });
    expect(problemsOf(result)).toEqual([
      ...["absent", "blank", "cut", "dies"].map((name) => `missing-report t/${name}.sh`),
      "runner-failed t/exits.sh",
      ...["hollow", "miscounts", "other"].map((name) => `missing-report t/${name}.sh`),
      "ran-twice t/good.sh",
    ]);
    expect(totalsOf(result)).toEqual({ tests: 11, failures: 9 });
  });

  test("takes file names as text", async () => {
    const names = ["$(touch pwned) 'x'.sh", "-rf.sh", "{report}.sh"];
    const repo = await suite(Object.fromEntries(names.map((name) => [name, "true"])));
    for (const command of ["sh {files}", ["sh", "-c", 'sh "{files}"'], ["sh", "{files}"]]) {
      const result = await repo.project.tests.run({ files: ["*.sh"], command, workers: 1 });
      expect(result).toMatchObject({ kind: "passed", kept: 0, counts: { passed: 3 } });
    }
  });

  test("without {files} runs once", async () => {
    const repo = await suite({});
    const result = await repo.project.tests.run({ command: "echo ran >> log", workers: 2 });
    expect([result.kind, evidenceOf(result), read(result.run, "worker-1/log")]).toEqual([
      "passed",
      ["worker-1/log"],
      "ran\n",
    ]);
  });
});
