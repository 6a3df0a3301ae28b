import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { CLI, sandbox } from "./support/sandbox.js";

/** The calls that matter to a power failure, in the order in which they ended, with short names for paths. */
function trace(repo, command) {
  const calls = "write,pwrite64,fsync,fdatasync,rename,renameat,renameat2,link,linkat";
  const strace = ["-f", "-y", "-z", "-qq", "-s", "300", "-e", `trace=${calls}`, "-e", "signal=none", "-o", "../trace"];
  execFileSync("strace", [...strace, process.execPath, CLI, ...command.split(" ")], { cwd: repo.path });
  return repo
    .read("../trace")
    .split("\n")
    .flatMap((line) => {
      const [, call = "", fd, file] = /^\d+ +(\w+)\((?:(\d+)<([^>]*)>)?/.exec(line) ?? [];
      if (/write/.test(call)) return fd === "1" ? ["answer"] : [`write ${file}`];
      if (/sync/.test(call)) return [`sync ${file}`];
      return call ? [`place ${[...line.matchAll(/"([^"]*)"/g)].at(-1)[1]}`] : [];
    });
}

function expectInOrder(events, ...patterns) {
  let from = 0;
  for (const pattern of patterns) {
    const at = events.findIndex((event, position) => position >= from && pattern.test(event));
    expect(at, `${pattern} after event ${from} of:\n${events.join("\n")}`).not.toBe(-1);
    from = at + 1;
  }
}

const LOG_SYNCED = /^sync .*workspaces\/\w+\/log$/;

test("content is synced before the checkpoint that names it, and that before the answer", async () => {
  const repo = await sandbox();
  repo.cli("checkpoint");
  repo.write({ small: "new", large: randomBytes(5 * 2 ** 20) });
  const events = trace(repo, "checkpoint");
  const loose = [/^sync .*tmp\/blob$/, /^place .*objects\/\w\w\//, /^sync .*objects\/\w\w$/];
  expectInOrder(events, ...loose, /^write .*root\/log$/, LOG_SYNCED, /^answer/);
  const pack = [/^sync .*\.pack$/, /^place .*objects\/pack\/.*\.pack$/, /^place .*\.idx$/, /^sync .*objects\/pack$/];
  const ref = [/^sync .*tmp\/ref-\w+$/, /^place .*refs\/checkpoints\/root\/2$/, /^sync .*refs\/checkpoints\/root$/];
  expectInOrder(events, ...pack, ...ref, /^sync .*tmp\/log$/, /^place .*root\/log$/);
  expect(events.filter((event) => /^place .*root\/log$/.test(event))).toHaveLength(1);
});

test("what a restore replaces, and what a removal takes away, is synced first", async () => {
  const repo = await sandbox();
  repo.cli("run -w fix -- true");
  repo.write({ "../my prøject.workspaces/fix/a.txt": "only copy" });
  expectInOrder(trace(repo, "-w fix restore 1"), LOG_SYNCED, /^place .*fix\/a\.txt$/, LOG_SYNCED, /^answer/);
  const journal = [/^sync .*store\.tmp$/, /^place .*moves\.json$/, /^sync .*coppice$/];
  expectInOrder(
    trace(repo, "remove fix"),
    LOG_SYNCED,
    ...journal,
    /^place .*@\d+\/files$/,
    /^sync .*removal\.json$/,
    /^answer/,
  );
});
