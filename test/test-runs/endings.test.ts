import * as fs from "node:fs";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { runTree } from "../../src/core/process-tree.js";
import { scratchFolder } from "../support/sandbox.js";
import {
  evidenceOf,
  failuresOf,
  isAlive,
  PATIENTLY,
  problemsOf,
  read,
  SHELL,
  SHELL_FLAGS,
  suite,
  totalsOf,
} from "./support.js";

/** A suite in which t/hangs.sh leaves evidence, starts a child and a daemon, and never ends. */
async function hanging(more = {}) {
  const repo = await suite(more);
  const board = repo.beside("pids").path;
  repo.write({
    board,
    "t/hangs.sh": `mkdir tmp; echo half > tmp/proof; echo scratch > "$TMPDIR/note"
      sleep 600 & child=$!; setsid sleep 600 > /dev/null 2>&1 & echo $$ $child $! > "$(cat board).new"; mv "$(cat board).new" "$(cat board)"; wait`,
  });
  const pids = () => fs.readFileSync(board, "utf8").trim().split(" ");
  const expectEnded = async (result) => {
    await vi.waitFor(() => expect(pids().filter(isAlive)).toEqual([]), PATIENTLY);
    expect(evidenceOf(result).map((path) => path.replace(/-\d/, ""))).toEqual([
      "worker/coppice-tmp/note",
      "worker/tmp/proof",
    ]);
    expect(totalsOf(result).failures).toBeGreaterThan(0);
    expect(JSON.parse(read(result.run, "receipt.json")).result).toBe(result.kind);
  };
  return { repo, started: () => vi.waitFor(pids, PATIENTLY), expectEnded };
}

describe("a run that ends early ends its process trees and keeps its evidence", () => {
  test("after Ctrl-C", async () => {
    const { repo, started, expectEnded } = await hanging({ "t/later.sh": "true" });
    const { child, ended } = repo.start(["--json", "test", "--workers", "1", ...SHELL_FLAGS]);
    await started();
    child.kill("SIGINT");
    const { exitCode, stdout } = await ended;
    const result = JSON.parse(stdout);
    expect([exitCode, result.kind, problemsOf(result)]).toEqual([7, "cancelled", ["not-run t/hangs.sh t/later.sh"]]);
    await expectEnded(result);
  });

  test("when its time is up", async () => {
    const { repo, started, expectEnded } = await hanging();
    const timers = vi.spyOn(globalThis, "setTimeout");
    const running = repo.project.tests.run({ ...SHELL, timeoutSeconds: 777 });
    await started();
    const [timeIsUp] = timers.mock.calls.find(([, ms]) => ms === 777_000);
    timers.mockRestore();
    timeIsUp();
    const result = await running;
    expect([result.kind, problemsOf(result)]).toEqual(["timed-out", ["not-run t/hangs.sh"]]);
    await expectEnded(result);
  });

  test("at the first failure, with bail", async () => {
    const { repo, expectEnded } = await hanging({
      "t/fails.sh": 'until [ -f "$(cat board)" ]; do sleep 0.02; done; exit 1',
    });
    const result = await repo.project.tests.run({ ...SHELL, workers: 2, bail: true });
    expect([result.kind, failuresOf(result), problemsOf(result)]).toEqual([
      "failed",
      ["t/fails.sh: (the file itself)"],
      ["not-run t/hangs.sh"],
    ]);
    await expectEnded(result);
  });

  test("on the next command, when Coppice itself is killed", async () => {
    const { repo, started, expectEnded } = await hanging({ "t/first.sh": "true" });
    const { child, ended } = repo.start(["test", "--workers", "1", ...SHELL_FLAGS]);
    const pids = await started();
    expect(repo.cli("status").stderr).toBe("");
    child.kill("SIGKILL");
    await ended;
    expect(pids.filter(isAlive)).toHaveLength(3);

    expect(repo.cli("status").stderr).toMatch(/Test run \S+ was interrupted/);
    const result = await repo.project.tests.show("latest");
    expect([result.kind, result.counts.passed, problemsOf(result)]).toEqual(["interrupted", 1, ["not-run t/hangs.sh"]]);
    await expectEnded(result);
    expect((await repo.project.tests.run({ command: "test ! -e tmp" })).kind).toBe("passed");
  });
});

test("what a shell has started has time to write its last files", async () => {
  const folder = scratchFolder();
  const stopper = new AbortController();
  const line = `sh -c 'trap "sleep 0.05; echo x > trace; exit" TERM; echo up; while :; do sleep 0.01; done'; true`;
  await runTree(line, { cwd: folder.path, env: process.env, signal: stopper.signal, onOutput: () => stopper.abort() });
  expect(folder.read("trace")).toBe("x\n");
});

describe("evidence", () => {
  test("of two workers and two runs is kept apart", async () => {
    const script =
      'mkdir -p tmp/proof .attachments; echo "$TMPDIR" | tee tmp/proof/out.png > .attachments/.receipt.json';
    const repo = await suite({ "t/a.sh": script, "t/b.sh": script });
    const runs = [
      await repo.project.tests.run({ ...SHELL, workers: 2 }),
      await repo.project.tests.run({ ...SHELL, workers: 2 }),
    ];
    for (const path of ["tmp/proof/out.png", ".attachments/.receipt.json"]) {
      const copies = runs.flatMap(({ evidence }) => [1, 2].map((worker) => read(evidence, `worker-${worker}/${path}`)));
      expect(new Set(copies).size).toBe(4);
    }
    expect((await repo.project.tests.list()).runs.map(({ id }) => id)).toEqual([runs[1].id, runs[0].id]);
    expect(await repo.project.tests.show(runs[0].id)).toEqual(runs[0]);
  });

  test("is a reference that was rewritten or is new, and the first fails the run", async () => {
    const repo = await suite({ "__screenshots__/1.png": "one", "__screenshots__/2.png": "two" });
    const result = await repo.project.tests.run({
      command: "cd __screenshots__; printf one > 1.png; echo x | tee 2.png > 3.png",
    });
    expect(evidenceOf(result)).toEqual(["worker-1/__screenshots__/2.png", "worker-1/__screenshots__/3.png"]);
    expect(problemsOf(result)).toEqual(["source-changed __screenshots__/2.png"]);
  });

  test("outlives a runner that clears its output folder for each batch", async () => {
    const script = 'rm -rf test-results; mkdir test-results; echo x > "test-results/$(basename $0).png"';
    const repo = await suite({ "t/a.sh": script, "t/b.sh": script });
    const result = await repo.project.tests.run({ ...SHELL, workers: 1 });
    expect(evidenceOf(result)).toEqual(["worker-1/test-results/a.sh.png", "worker-1/test-results/b.sh.png"]);
  });

  test("is never read through a link", async () => {
    const repo = await suite({});
    repo.sh("mkdir ../outside; echo secret > ../outside/key");
    const outside = repo.beside("outside");
    const result = await repo.project.tests.run({
      command: `ln -s '${outside.at("key")}' out.png; ln -s '${outside.path}' tmp`,
    });
    expect(result).toMatchObject({
      kept: 0,
      left: [{ path: "worker-1/out.png", reason: "link" }, { path: "worker-1/tmp" }],
    });
    expect(outside.read("key")).toBe("secret\n");
  });

  test("that cannot be kept holds its worker back, and no other, until there is room", async () => {
    const repo = await suite({ "t/a.sh": "echo precious > big.bin; exit 1", "t/b.sh": "echo x > small.txt" });
    // A file where the first worker's evidence should go refuses every copy, as a full disk would.
    const onEvent = (event) => event.kind === "started" && fs.writeFileSync(`${event.run}/worker-1`, "");
    const result = await repo.project.tests.run({ ...SHELL, workers: 2, onEvent });
    const workers = repo.beside("my prøject.workspaces/@tests");

    expect([failuresOf(result), problemsOf(result)]).toEqual([
      ["t/a.sh: (the file itself)"],
      ["evidence worker-1/big.bin"],
    ]);
    expect(result.problems[0].message).toContain(workers.at("1/checkout"));
    expect([workers.exists("2/checkout/small.txt"), read(result.run, "worker-2/small.txt")]).toEqual([false, "x\n"]);
    expect((await repo.project.tests.run({ command: "true" })).kind).toBe("passed");
    expect(workers.read("1/checkout/big.bin")).toBe("precious\n");

    fs.rmSync(`${result.run}/worker-1`);
    await repo.project.tests.run({ command: "true" });
    expect([workers.exists("1/checkout/big.bin"), read(result.run, "worker-1/big.bin")]).toEqual([false, "precious\n"]);
  });
});

test("a report that cannot be written makes the run red, and the receipt is written all the same", async () => {
  const repo = await suite({});
  const onEvent = (event) => event.kind === "started" && fs.mkdirSync(`${event.run}/report.xml`);
  const result = await repo.project.tests.run({ command: "echo x > out", onEvent });
  expect([result.kind, problemsOf(result), evidenceOf(result)]).toEqual(["failed", ["report"], ["worker-1/out"]]);
  expect(JSON.parse(read(result.run, "receipt.json"))).toMatchObject({
    result: "failed",
    command: "echo x > out",
    commit: repo.sh("git rev-parse HEAD"),
    tree: repo.sh("git rev-parse HEAD^{tree}"),
  });
});

test(
  "after a kill or a full disk at any step, the next run has all evidence kept and the worker free",
  async () => {
    const repo = await suite({});
    const ran = repo.beside("ran").path;
    const run = (stamp, fault) =>
      repo.cli(["test", "--", "sh", "-c", `echo ${stamp} > out; rmdir "$TMPDIR"; echo ${stamp} >> '${ran}'`], {
        fault,
      });
    run("cold");
    const steps = Number(/\[(\d+) steps\]/.exec(run("warm", {}).stderr)[1]);
    const all = ["kill", "full", "stays-full"].flatMap((kind) =>
      Array.from({ length: steps }, (_, at) => ({ kind, at: at + 1 })),
    );
    const faults = process.env.ALL_FAULTS
      ? all
      : fc.sample(fc.constantFrom(...all), { seed: Number(process.env.SEED ?? 1), numRuns: 4 });

    for (const fault of faults) {
      run(`${fault.kind}-${fault.at}`, fault);
      const { kind } = await repo.project.tests.run({ command: "test ! -e out" });
      expect([fault, kind, repo.beside("my prøject.workspaces").exists("@tests/2")]).toEqual([fault, "passed", false]);
    }
    const { runs } = await repo.project.evidence.list();
    const kept = runs.flatMap(({ path }) =>
      fs.existsSync(`${path}/worker-1/out`) ? read(path, "worker-1/out").trim() : [],
    );
    expect(kept).toEqual(expect.arrayContaining(fs.readFileSync(ran, "utf8").trim().split("\n")));
  },
  process.env.ALL_FAULTS ? 0 : undefined,
);
