import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { inspect } from "../src/checkpoints/restore/disk.js";
import { loadConfig } from "../src/core/config.js";
import { Pace } from "../src/core/pace.js";
import { toBytePath } from "../src/core/paths.js";
import { hashingSink } from "../src/files/read.js";
import { sandbox, scratchFolder } from "./support/sandbox.js";

const LIBRARY = fileURLToPath(new URL("../dist/index.js", import.meta.url));

/** Runs `body` in a process of its own, with the project open, and gives what it returns. */
async function inProcess(repo, body, input) {
  const script = `import fs from "node:fs"; import { openProject } from ${JSON.stringify(LIBRARY)};
    const project = await openProject(process.cwd()), input = ${JSON.stringify(input)};
    console.log(JSON.stringify(await (async () => { ${body} })())); await project.close();`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script], {
    cwd: repo.path,
  });
  return JSON.parse(stdout);
}

/** Repeats a shell script until `stop` is called, which gives what the script complained of. */
function repeatedly(repo, script) {
  const identity = 'git() { command git -c user.name=Test -c user.email=test@example.com "$@"; }';
  const child = spawn("sh", ["-ec", `${identity}; echo; while [ ! -e ../stop ]; do ${script}; done`], {
    cwd: repo.path,
  });
  const complaints = text(child.stderr);
  onTestFinished(() => child.kill());
  const stop = () => {
    repo.write({ "../stop": "" });
    return complaints;
  };
  return once(child.stdout, "data").then(() => stop);
}

const range = (length) => Array.from({ length }, (_, at) => at);

test("8 processes that take 8 checkpoints each in one workspace all succeed", async () => {
  const repo = await sandbox();
  const body = `const ids = [];
    for (let round = 0; round < 8; round++) {
      fs.writeFileSync("from-" + input, String(round));
      ids.push((await project.workspace("root").checkpoint()).id);
    }
    return ids;`;
  const acknowledged = await Promise.all(range(8).map((number) => inProcess(repo, body, number)));
  for (const [number, ids] of acknowledged.entries()) {
    for (const [round, id] of ids.entries())
      expect(String((await repo.workspace.show(id, `from-${number}`)).content)).toBe(String(round));
  }
  await repo.expectSound();
});

test("32 workspaces work at once while gc and the user's own git run", async () => {
  const repo = await sandbox();
  await repo.checkpoint();
  // In a reftable, pack-refs gives up whenever any other git is writing a ref.
  const packRefs = "[ -d .git/reftable ] || git pack-refs --all";
  const stop = await repeatedly(repo, `echo x >> a.txt; git commit -qam more; git repack -adq; ${packRefs}; sleep 0.2`);
  const body = `return Promise.all(input.map(async (name) => {
      const workspace = await project.createWorkspace(name), file = workspace.path + "/notes";
      const turns = [];
      for (const text of ["one", "two"]) turns.push((await workspace.turn({}, () => fs.writeFileSync(file, name + text))).id);
      await workspace.restore(turns[0]);
      return [name, turns[1], fs.readFileSync(file, "utf8")];
    }));`;
  let isWorking = true;
  const collecting = (async () => {
    let runs = 0;
    for (; isWorking || runs === 0; runs++) await repo.project.gc();
  })();
  const groups = range(4).map((group) => range(8).map((number) => `w${group}-${number}`));
  const results = await Promise.all(groups.map((names) => inProcess(repo, body, names))).finally(() => {
    isWorking = false;
  });
  await collecting;
  expect(await stop()).toBe("");
  await repo.project.gc();
  for (const [name, id, restored] of results.flat())
    expect([restored, String((await repo.workspace.show(`${name}@${id}`, "notes")).content)]).toEqual([
      `${name}one`,
      `${name}two`,
    ]);
  expect((await repo.project.doctor({ dryRun: true })).findings).toEqual([]);
  await repo.expectSound();
});

test.each([true, false])(
  "a file that is being written is never stored under a wrong hash, or left stale (watcher: %s)",
  async (watch) => {
    const repo = await sandbox({ watch });
    const stop = await repeatedly(repo, "for size in 3000 5000000; do head -c $size /dev/urandom > data-$size; done");
    for (let round = 0; round < 8; round++) await repo.checkpoint();
    await stop();
    await repo.expectRoundTrip("rm data-*");
    // Unlike a check of connectivity, this hashes every object.
    repo.sh("git --git-dir=.git/coppice fsck --no-dangling");
  },
);

test("a large file that grows while it is read does not count as saved", async () => {
  const folder = scratchFolder();
  folder.write({ data: Buffer.alloc(5 * 2 ** 20) });
  const config = await loadConfig(folder.path);
  const held = { root: toBytePath(folder.path), objects: hashingSink("sha1"), config, pace: new Pace() };
  const reading = inspect(held, "data");
  folder.sh("echo more >> data");
  expect(await reading).toEqual({ kind: "skipped", reason: "changing" });
  expect(await inspect(held, "data")).toMatchObject({ kind: "file" });
});

test("a file that changes during a restore is saved, or left alone", async () => {
  const repo = await sandbox({}, { log: "" });
  const id = await repo.checkpoint();
  for (let round = 0; round < 5; round++) {
    repo.write({ log: "before" });
    let edits = 0;
    const timer = setInterval(() => repo.write({ log: `edit ${round}.${++edits}` }), round * 4);
    const result = await repo.workspace.restore(id).finally(() => clearInterval(timer));
    const saved = String((await repo.workspace.show(result.previous, "log")).content);
    expect([saved, repo.read("log")]).toContain(edits === 0 ? "before" : `edit ${round}.${edits}`);
  }
});
