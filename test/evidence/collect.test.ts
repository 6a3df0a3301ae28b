import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { expect, onTestFinished, test, vi } from "vitest";
import { readManifest } from "../../src/evidence/manifest.js";
import { pruneEvidence } from "../../src/evidence/retention.js";
import { paths } from "../support/sandbox.js";
import { png, projectWithRun } from "./support.js";

/** Puts `replacement` in the place of a function of node:fs, until the test ends or the result is called. */
function intercept(name, replacement) {
  const original = fs[name];
  const spy = vi.spyOn(fs, name).mockImplementation((...args) => replacement(original, ...args));
  const restore = () => {
    spy.mockRestore();
    syncBuiltinESMExports();
  };
  syncBuiltinESMExports();
  onTestFinished(restore);
  return restore;
}

test("a tracked file is evidence only if its content changed, even when the change is committed", async () => {
  const worker = await (await projectWithRun()).startWorker();
  worker.write({ "__screenshots__/1.png": png(1), "__screenshots__/2.png": png(9), "__screenshots__/3.png": png(3) });
  worker.commit();
  const { kind, files } = await worker.collect();
  expect(kind).toBe("collected");
  expect(paths(files)).toEqual(["worker-1/__screenshots__/2.png", "worker-1/__screenshots__/3.png"]);
});

test("caches, a .git and what setup made are no evidence; TMPDIR and a nested repository's files are", async () => {
  const { startWorker } = await projectWithRun();
  const worker = await startWorker("worker-1", "mkdir dist && echo built | tee dist/old.js dist/redone.js notes.txt");
  worker.write({ "node_modules/.cache/x": "x", "target/CACHEDIR.TAG": "", "target/o": "o", "dist/redone.js": "again" });
  worker.sh("git init -q tmp/repo && echo new > tmp/repo/file");
  worker.temporary.write({
    "shot.png": png(),
    "node-compile-cache/v20/a": "a",
    "jest_0/b": "b",
    "p/node_modules/c": "c",
  });
  const { files } = await worker.collect();
  expect(paths(files)).toEqual(["worker-1/coppice-tmp/shot.png", "worker-1/dist/redone.js", "worker-1/tmp/repo/file"]);
  expect(files[0].temporary).toBe(true);
});

test("an ignored file is found deep in folders in which nothing else has changed", async () => {
  const { startWorker } = await projectWithRun({ "a/b/.gitignore": "*.log", "c/d/e.txt": "" });
  const worker = await startWorker();
  worker.write({ "a/b/x.log": "x", "c/d/tmp/y": "y" });
  expect(paths((await worker.collect()).files)).toEqual(["worker-1/a/b/x.log", "worker-1/c/d/tmp/y"]);
});

test("exclude narrows, and include wins over it and reaches into a cache that it names", async () => {
  const { startWorker } = await projectWithRun({
    "coppice.toml": `[evidence]\nexclude = ["*.log", 'tmp\\big/']\ninclude = ["*.png", "keep.log", "node_modules/.report"]`,
  });
  const worker = await startWorker("worker-1", "mkdir -p node_modules/.report && touch node_modules/.report/old");
  const outputs = ["x/a.log", "x/keep.log", "tmp/big/b", "tmp/c", "node_modules/.report/d", "node_modules/p/logo.png"];
  worker.write(Object.fromEntries(outputs.map((path) => [path, path])));
  expect(paths((await worker.collect()).files)).toEqual([
    "worker-1/node_modules/.report/d",
    "worker-1/tmp/c",
    "worker-1/x/keep.log",
  ]);
});

test("the size limit keeps the small files and names what it left", async () => {
  const worker = await (await projectWithRun({ "coppice.toml": "[evidence]\nmax-mib = 0.01" })).startWorker();
  worker.write({
    "tmp/a.webm": Buffer.alloc(10_000),
    "tmp/b.png": Buffer.alloc(4000),
    "tmp/c.png": Buffer.alloc(4000),
  });
  expect(await worker.collect()).toMatchObject({
    kind: "collected",
    files: [{ path: "worker-1/tmp/b.png" }, { path: "worker-1/tmp/c.png" }],
    left: [{ path: "worker-1/tmp/a.webm", reason: "too-large", size: 10_000 }],
  });
});

test("links and FIFOs are reported, and never read", async () => {
  const { repo, run, startWorker } = await projectWithRun();
  const worker = await startWorker();
  worker.sh(`mkdir tmp && ln -s '${repo.at("a.txt")}' tmp/out.png && ln -s '${repo.path}' folder && mkfifo tmp/pipe`);
  expect(await worker.collect()).toEqual({
    kind: "collected",
    files: [],
    failures: [],
    left: [
      { path: "worker-1/folder", reason: "link", target: repo.path },
      { path: "worker-1/tmp/out.png", reason: "link", target: repo.at("a.txt") },
      { path: "worker-1/tmp/pipe", reason: "special" },
    ],
  });
  expect(run.exists("worker-1")).toBe(false);
});

test("a folder that is swapped for a link during collection is reported, and nothing outside is read", async () => {
  const { repo, run, startWorker } = await projectWithRun();
  const worker = await startWorker();
  worker.write({ "tmp/proof/a.txt": "inside" });
  intercept("openSync", (open, path, ...rest) => {
    if (String(path) === worker.at("tmp/proof/a.txt"))
      worker.sh(`mv tmp/proof tmp/moved && ln -s '${repo.path}' tmp/proof`);
    return open(path, ...rest);
  });
  expect(await worker.collect()).toMatchObject({
    kind: "incomplete",
    files: [],
    failures: [{ path: "worker-1/tmp/proof/a.txt", message: expect.stringContaining("behind a link") }],
  });
  expect(run.exists("worker-1/tmp/proof/a.txt")).toBe(false);
});

test.each([
  ["is corrupted", "reads back differently", (write, fd) => write(fd, Buffer.from("DOOMED"))],
  [
    "finds the disk full",
    "no room",
    () => {
      throw Object.assign(new Error("ENOSPC"), { code: "ENOSPC", syscall: "write" });
    },
  ],
])("a copy that %s is a failure; the others are kept, and a second try completes", async (_, message, fault) => {
  const { run, startWorker } = await projectWithRun();
  const worker = await startWorker();
  worker.write({ "tmp/bad": "doomed", "tmp/good": "quite sound" });
  const restore = intercept("writeSync", (write, fd, data, ...rest) =>
    String(data) === "doomed" ? fault(write, fd) : write(fd, data, ...rest),
  );
  expect(await worker.collect()).toMatchObject({
    kind: "incomplete",
    files: [{ path: "worker-1/tmp/good" }],
    failures: [{ path: "worker-1/tmp/bad", message: expect.stringContaining(message) }],
  });
  restore();
  run.write({ "worker-1/tmp/bad": "cut short by a cra" });
  expect((await worker.collect()).kind).toBe("collected");
  expect(run.read("worker-1/tmp/bad")).toBe("doomed");
});

test("a later batch that deletes or rewrites outputs loses none of the earlier ones", async () => {
  const { run, startWorker } = await projectWithRun();
  const worker = await startWorker();
  worker.write({ "tmp/gone": "1", "tmp/out.png": "1", "tmp/same": "1", "tmp/file": "1", "tmp/folder/x": "1" });
  worker.write({ log: "1" });
  await worker.collect();
  worker.sh("rm -r tmp");
  worker.write({ "tmp/out.png": "2", "tmp/same": "1", "tmp/file/x": "2", "tmp/folder": "2", log: "12" });
  await worker.collect();
  worker.write({ "tmp/out.png": "3" });
  const { kind, files } = await worker.collect();
  expect(kind).toBe("collected");
  expect(files).toEqual(readManifest(run.path).files);
  expect(
    Object.fromEntries(files.map(({ path }) => [path.replace(/^worker-1\/(tmp\/)?/, ""), run.read(path)])),
  ).toEqual({
    gone: "1",
    log: "12",
    same: "1",
    "out.png": "3",
    "out~1.png": "1",
    "out~2.png": "2",
    "file/x": "2",
    "file~1": "1",
    folder: "2",
    "folder~1/x": "1",
  });
});

test("what a test has made unreadable is kept all the same", async () => {
  const { repo, startWorker } = await projectWithRun();
  const worker = await startWorker();
  worker.sh("mkdir -p tmp/shut closed; echo x | tee tmp/shut/a closed/b > c; chmod 0 tmp/shut/a tmp/shut closed c");
  const { kind, files } = await repo.asOrdinaryUser(worker.collect);
  expect([kind, paths(files)]).toEqual(["collected", ["worker-1/c", "worker-1/closed/b", "worker-1/tmp/shut/a"]]);
});

test("a name that is not UTF-8 is kept, with its bytes in the manifest", async () => {
  const worker = await (await projectWithRun()).startWorker();
  worker.sh(`echo x > "$(printf 'caf\\351.txt')"`);
  expect((await worker.collect()).files).toMatchObject([
    { path: "worker-1/caf%E9.txt", original: { pathBase64: Buffer.from("caf\xe9.txt", "latin1").toString("base64") } },
  ]);
});

test("a run expires when nothing has been added to it for keep-days", async () => {
  const { store, run, newRun, finishRun } = await projectWithRun();
  await finishRun({ "tmp/a": "a" });
  const unfinished = await newRun();
  expect(await pruneEvidence(store, 7)).toEqual([]);
  run.sh("touch -t 200101010000 manifest.json");
  expect(await pruneEvidence(store, 7, { dryRun: true })).toMatchObject([{ run: run.id, files: 2 }]);
  expect(run.exists("")).toBe(true);
  await pruneEvidence(store, 1e-9);
  expect([run.exists(""), unfinished.exists("")]).toEqual([false, true]);
});
