import { expect, test } from "vitest";
import { failuresOf, read, SHELL, SHELL_FLAGS, suite, totalsOf } from "./support.js";

const steady = (screen) => screen.replace(/\d+\.\d s/g, "N s").replace(/\d{8}-\d{6}-\w+/g, "RUN");

test("the summary has the failures first, and a test's output stays text", async () => {
  const repo = await suite({
    "t/bad.sh": String.raw`printf 'no \033]0;title\007<b>&\001\n'; exit 2`,
    "t/edits.sh": "echo x > src.txt",
  });
  expect(steady(repo.screen(["test", "--workers", "1", ...SHELL_FLAGS]))).toMatchInlineSnapshot(`
    "FAIL t/bad.sh > (the file itself)
      It ended with exit code 2.
      no <b>&\\u0001

    source-changed: t/edits.sh changed tracked files.
      src.txt

    Failed: 1 failed, 1 passed in 2 files, N s.
      worker-1  2 files, N s
    Report:   …/my prøject/.git/coppice/runs/RUN/report.xml
    Evidence: …/my prøject/.git/coppice/runs/RUN (1 file)
    exit 1"
  `);
  const result = await repo.project.tests.show("latest");
  expect(totalsOf(result)).toEqual({ tests: 3, failures: 2 });
  expect(read(result.run, "report.xml")).toContain("&lt;b&gt;&amp;");
});

test("plan and --dry-run show the split, and make no worker", async () => {
  const repo = await suite({ "t/a.sh": "", "t/b.sh": "", "t/c.sh": "", "times.json": '{"t/a.sh": 90, "t/b.sh": 2}' });
  const flags = ["--timings", "times.json", ...SHELL_FLAGS];
  expect(repo.screen(["test", "plan", "--shards", "2", ...flags])).toMatchInlineSnapshot(`
    "Shard 1: 1 file, about 1 min 30 s
      t/a.sh
    Shard 2: 2 files, about 4.2 s
      t/b.sh
      t/c.sh
    \`sh {files}\` takes about 1 min 30 s; no split can beat 1 min 30 s.
    No timing yet for 1 file.
    exit 0"
  `);
  expect(repo.json(["test", "--dry-run", "--shard", "2/2", ...flags])).toMatchObject({
    kind: "dry-run",
    shards: [{ files: ["t/b.sh", "t/c.sh"] }],
  });
  expect(repo.beside("my prøject.workspaces").exists("")).toBe(false);
});

test("in a package of a monorepo, its own suite runs, with the runner's arguments", async () => {
  const repo = await suite({
    "app/package.json": '{"scripts": {"test": "node --test"}}',
    "app/test/a.js":
      'const { test } = require("node:test"); for (const name of ["one", "two"]) test(name, () => { throw 1; });',
    "app/test/b.js": "throw 1;",
    "lib/test/c.js": "throw 1;",
  });
  const result = repo.json(["test", "./a.js", "--", "--test-name-pattern=two"], { cwd: "app/test" });
  expect([result.exit, failuresOf(result)]).toEqual([1, ["test/a.js: two"]]);
});

test("the settings describe a suite once, and -w and --at choose what is tested", async () => {
  const repo = await suite({ "coppice.toml": '[test]\ncommand = "sh {files}"\nfiles = ["t/*"]', "t/a.sh": "true" });
  const fix = await repo.newWorkspace();
  const id = await fix.checkpoint();
  fix.write({ "t/a.sh": "false" });
  const outcomes = [await repo.project.tests.run(), repo.json("test -w fix"), repo.json(`test --at fix@${id}`)];
  expect(outcomes.map(({ workspace, kind }) => `${workspace} ${kind}`)).toEqual([
    "root passed",
    "fix failed",
    "fix passed",
  ]);
});

test("bad input is named, and leaves no run", async () => {
  const repo = await suite({ "t/a.sh": "true", "bad.json": '{"t/a.sh": "slow"}' });
  const { tests } = repo.project;
  const refusals = [
    [() => tests.run(), "usage", "No test runner was found: not Vitest, Jest, node:test or Playwright."],
    [() => tests.run({ runner: "mocha" }), "usage", 'There is no runner "mocha".'],
    [() => tests.run({ workers: 65 }), "usage", "The number of workers must be a whole number from 1 to 64, not 65."],
    [() => tests.run({ ...SHELL, at: 99 }), "not-found", 'Workspace "root" has no checkpoint 99.'],
    [() => tests.run({ ...SHELL, files: ["none/*"] }), "not-found", "No test file matches none/*."],
    [() => tests.run({ ...SHELL, command: "sh" }), "usage", "The command has no {files}"],
    [() => tests.run({ command: "sh", shard: { index: 1, count: 2 } }), "usage", "The command has no {files}"],
    [() => tests.run({ ...SHELL, timings: "bad.json" }), "bad-config", '"t/a.sh" has "slow", not a number'],
    [() => tests.run({ ...SHELL, timings: "absent.json" }), "not-found", "There is no timings file at"],
    [() => tests.merge([repo.at("absent")]), "not-found", "cannot be merged: There is no folder or ZIP"],
    [() => tests.timings([repo.at("absent.xml")]), "not-found", "absent.xml does not exist."],
  ];
  for (const [call, code, message] of refusals)
    await expect(call()).rejects.toMatchObject({ code, message: expect.stringContaining(message) });
  for (const [line, message] of Object.entries({
    "--shard 3/2": "I/N",
    "--timeout soon": "seconds",
    worker: "--queue",
  }))
    expect(repo.json(`test ${line}`)).toMatchObject({ exit: 2, message: expect.stringContaining(message) });
  repo.write({ "coppice.toml": 'setup = "make"' });
  expect(repo.json("test -- true")).toMatchObject({ exit: 4, hint: expect.stringContaining("coppice trust") });
  expect((await repo.project.evidence.list()).runs).toEqual([]);
});
