import { expect, test } from "vitest";
import { matcher } from "../../src/evidence/globs.js";
import { oneValueEach, without } from "../../src/test-runs/runners/arguments.js";
import { jest } from "../../src/test-runs/runners/jest.js";
import { playwright } from "../../src/test-runs/runners/playwright.js";
import { readTestScript } from "../../src/test-runs/runners/test-script.js";
import { vitest } from "../../src/test-runs/runners/vitest.js";

const CALLED = {
  "test:unit": "vitest run",
  "test:e2e": "playwright test",
  "test:lint": "exit 1",
  build: "cd a && make",
  postbuild: "pack",
};

function readScript(test, named) {
  const { before, preamble, program, script, rest } =
    readTestScript({ ...CALLED, test }, [vitest, jest, playwright], named) ?? {};
  return program ? [...before, `<${preamble}${program}${script}>`, rest ?? []].flat().join(" ~ ") : "none";
}

test.each([
  ["vitest run && vite build && playwright test && codecov", "<vitest> ~ vite build && playwright test"],
  ["jest -c a.json; jest -c b.json", "<jest -c a.json> ~ jest -c b.json"],
  ["jest && node test/smoke.js && docker compose -f test.yml down", "<jest> ~ node test/smoke.js"],
  ["mocha && jest", "<jest> ~ mocha"],
  ["run-s build 'test:*'", "(cd a && make) ~ pack ~ <vitest> ~ playwright test"],
  ["export TZ=UTC && cd app && jest", "<export TZ=UTC && cd app && jest>"],
  ["cross-env TZ=UTC npm run test:unit -- -t x", "<export TZ=UTC && vitest -t x>"],
  ["cat a | gen > b && rm x || true && jest 2>&1 | tee log", "(cat a | gen > b) ~ (rm x || true) ~ <jest>"],
  ["serve . & jest -t 'a && b'", "(serve . &) ~ <jest -t 'a && b'>"],
  ["rimraf .cache/jest && jest --clearCache && jest", "rimraf .cache/jest ~ jest --clearCache ~ <jest>"],
  ["if true; then jest; fi", "none"],
  ["cd app && npm run test:unit", "none"],
])("the test script `%s` is read as a shell would", (script, expected) => {
  expect(readScript(script)).toBe(expected);
});

test("a runner that is named runs without the script's others", () => {
  expect(readScript("vitest run && vite build && playwright test", playwright)).toBe("vite build ~ <playwright>");
});

test("no value of an option passes for a filter", () => {
  expect(oneValueEach(["--project", "a", "b", "-x", "c"], "--project")).toEqual([
    "--project=a",
    "--project=b",
    "-x",
    "c",
  ]);
  expect(without(["--coverage", "false", "src"], { flags: ["--coverage"] })).toEqual(["src"]);
});

test("globs take folders with brackets in their names, and exceptions", () => {
  const paths = ["app/(shop)/a.ts", "app/[id]/a.ts", "t/a.spec.ts", "t/slow/b.test.ts"];
  expect(paths.filter(matcher(["app/(shop)", "app/[id]/*.ts"]))).toEqual(paths.slice(0, 2));
  expect(paths.filter(matcher(["app/(shop)/*.ts", "app/[id]/a.ts"]))).toEqual(paths.slice(0, 2));
  expect(paths.filter(matcher(["*.(test|spec).ts", "!slow"]))).toEqual(["t/a.spec.ts"]);
});
