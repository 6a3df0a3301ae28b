import { expect, test } from "vitest";
import { failuresOf, read, SHELL_FLAGS, suite, totalsOf } from "./support.js";

const steady = (screen) => screen.replace(/\d+\.\d s/g, "N s").replace(/\d{8}-\d{6}-\w+/g, "RUN");

test("the summary has the failures first, and a test's output stays text", async () => {
  const repo = await suite({
    "t/bad.sh": String.raw`printf 'no \033]0;title\007<b>&\001\n'; exit 2`,
    "t/edits.sh": "echo x > src.txt",
  });
  expect(steady(repo.screen(["test", "--workers", "1", ...SHELL_FLAGS]))).toMatchInlineSnapshot();
  const result = await repo.project.tests.show("latest");
  expect(totalsOf(result)).toEqual({ tests: 3, failures: 2 });
  expect(read(result.run, "report.xml")).toContain("&lt;b&gt;&amp;");
});

test("plan and --dry-run show the split, and make no worker", async () => {
  const repo = await suite({ "t/a.sh": "", "t/b.sh": "", "t/c.sh": "", "times.json": '{"t/a.sh": 90, "t/b.sh": 2}' });
  const flags = ["--timings", "times.json", ...SHELL_FLAGS];
  expect(repo.screen(["test", "plan", "--shards", "2", ...flags])).toMatchInlineSnapshot();
  expect(repo.json(["test", "--dry-run", "--shard", "2/2", ...flags])).toMatchObject({ kind: "dry-run", shards: [{ files: ["t/b.sh", "t/c.sh"] }] });
  expect(repo.beside("my prøject.workspaces").exists("")).toBe(false);
});

test("in a package of a monorepo, its own suite runs, with the runner's arguments", async () => {
  const repo = await suite({
    "app/package.json": '{"scripts": {"test": "node --test"}}',
    "app/test/a.js": 'const { test } = require("node:test"); for (const name of ["one", "two"]) test(name, () => { throw 1; });',
    "app/test/b.js": "throw 1;",
    "lib/test/c.js": "throw 1;",
  });
  const result = repo.json(["test", "--files", "./a.js", "--", "--test-name-pattern=two"], { cwd: "app/test" });
  expect([result.exit, failuresOf(result)]).toEqual([1, ["test/a.js: two"]]);
});

test("the settings describe a suite once, and -w and --at choose what is tested", async () => {
  const repo = await suite({ "coppice.toml": '[test]\ncommand = "sh {files}"\nfiles = ["t/*"]', "t/a.sh": "true" });
  const fix = await repo.newWorkspace();
  const id = await fix.checkpoint();
  fix.write({ "t/a.sh": "false" });
  const outcomes = ["test", "test -w fix", `test --at fix@${id}`].map((line) => repo.json(line));
  expect(outcomes.map(({ workspace, exit }) => `${workspace} ${exit}`)).toEqual(["root 0", "fix 1", "fix 0"]);
});

test("bad input is named, and leaves no run", async () => {
  const repo = await suite({ "t/a.sh": "true", "bad.json": '{"t/a.sh": "slow"}' });
  const refusal = (line) => {
    const { exit, message } = repo.json(line);
    return `${line}\n  ${exit} ${message?.replace(repo.path, "…")}`;
  };
  const lines = [
    "test",
    "test --runner mocha",
    "test --runner jest",
    "test --shard 3/2",
    "test --workers 65",
    "test --timeout soon",
    "test --at 99 -- true",
    "test --files none/* -- sh {files}",
    "test --files t/* -- sh",
    "test --timings bad.json -- true",
    "test --timings absent.json -- true",
    "test --shard 1/2 -- true",
    "test merge absent",
    "test timings absent.xml",
    "test worker",
    "test t/a.sh",
  ];
  expect(lines.map(refusal).join("\n")).toMatchInlineSnapshot();
  repo.write({ "coppice.toml": 'setup = "make"' });
  expect(repo.json("test -- true")).toMatchObject({ exit: 4, hint: expect.stringContaining("coppice trust") });
  expect((await repo.project.evidence.list()).runs).toEqual([]);
});
