import { createWriteStream, readFileSync, writeFileSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { crc32 } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import yazl from "yazl";
import { adoptEvidence } from "../../src/evidence/adopt.js";
import { verifyEvidence } from "../../src/index.js";
import { paths } from "../support/sandbox.js";
import { png, projectWithRun } from "./support.js";

const OUTPUTS = {
  "tmp/fail.png": png(7),
  ".attachments/.receipt.json": "{}",
  "tmp/12:30 é.log": "log",
  ".env": "KEY=1",
};

async function exported(name, outputs = OUTPUTS, files = {}) {
  const made = await projectWithRun(files);
  await made.finishRun(outputs, { "scratch.txt": "scratch", ".env.local": "KEY=2" });
  const { evidence } = made.repo.project;
  const out = made.repo.beside(name);
  return { ...made, evidence, out, result: await evidence.export("latest", { out: out.path }) };
}

function problems(result) {
  return result.problems.map(({ kind, path }) => `${kind} ${path}`);
}

function replaceBytes(file, from, to) {
  writeFileSync(file, readFileSync(file, "latin1").replaceAll(from, to), "latin1");
}

test.each(["out", "out.zip"])("an export to %s holds nothing private or temporary, and verifies", async (name) => {
  const { evidence, out, result } = await exported(name);
  expect(paths(result.files).sort()).toEqual([
    "receipt.json",
    "worker-1/.attachments/.receipt.json",
    "worker-1/tmp/12%3A30 é.log",
    "worker-1/tmp/fail.png",
  ]);
  expect(result.hidden).toEqual(["worker-1/.attachments/.receipt.json"]);
  expect(result.withheld).toEqual([
    { path: "worker-1/.env", reason: "private" },
    { path: "worker-1/coppice-tmp/.env.local", reason: "private" },
    { path: "worker-1/coppice-tmp/scratch.txt", reason: "temporary" },
  ]);
  expect(await evidence.verify(out.path, { require: ["*.png", "tmp/*.log", "worker-1/.attachments/"] })).toMatchObject({
    kind: "verified",
    files: 4,
    receipt: "matches",
  });
  expect(await verifyEvidence(out.path)).toMatchObject({ kind: "verified", receipt: "unchecked" });
  await expect(evidence.export("latest", { out: out.path })).rejects.toMatchObject({ code: "refused" });
});

test("no glob exports a private file; a dry run writes nothing", async () => {
  const files = { ".worktreeinclude": "tmp/*.pem\n" };
  const { repo, evidence } = await exported("out", { "tmp/key.pem": "key", ".env": "KEY=1", "tmp/x.log": "x" }, files);
  const out = repo.beside("all.zip");
  const all = await evidence.export("latest", { out: out.path, include: ["**"], dryRun: true });
  expect(paths(all.files).sort()).toEqual(["receipt.json", "worker-1/coppice-tmp/scratch.txt", "worker-1/tmp/x.log"]);
  const none = await evidence.export("latest", { out: out.path, exclude: ["*.log"], dryRun: true });
  expect(paths(none.files)).toEqual(["receipt.json"]);
  expect(out.exists("")).toBe(false);
});

test("an empty folder is filled where it is, and a place that takes no files is an error", async () => {
  const { repo, evidence } = await exported("out");
  const before = repo.sh("mkdir ../volume; ls -id ../volume");
  const { path } = await evidence.export("latest", { out: repo.beside("volume").path });
  expect([repo.sh("ls -id ../volume"), (await verifyEvidence(path)).kind]).toEqual([before, "verified"]);
  await expect(evidence.export("latest", { out: "/proc/x/y.zip" })).rejects.toMatchObject({ code: "file-system" });
});

test("evidence that has changed since it was kept is not exported", async () => {
  const { repo, run, evidence } = await exported("out");
  run.write({ "worker-1/tmp/fail.png": png(8) });
  for (const name of ["again", "again.zip"])
    await expect(evidence.export(run.id, { out: repo.beside(name).path })).rejects.toThrow(/fail.png is damaged/);
  expect(repo.sh("ls -A .. | grep again || true")).toBe("");
});

test("a ZIP with a flipped byte, a ../ path or no end fails by name", async () => {
  const { out } = await exported("out.zip");
  const sound = readFileSync(out.path);
  const flipped = Buffer.from(sound);
  flipped[sound.indexOf("IDAT") + 6] ^= 1;
  writeFileSync(out.path, flipped);
  expect(problems(await verifyEvidence(out.path, { require: ["*.png"] }))).toEqual([
    "required-missing *.png",
    "corrupt worker-1/tmp/fail.png",
  ]);
  writeFileSync(out.path, sound);
  replaceBytes(out.path, "worker-1/tmp/fail", "../../../tmp/fail");
  expect(problems(await verifyEvidence(out.path))).toEqual([
    "unsafe-path ../../../tmp/fail.png",
    "missing worker-1/tmp/fail.png",
  ]);
  writeFileSync(out.path, sound.toString("latin1").replace("worker-1/tmp/fail", "../../../tmp/fail"), "latin1");
  expect(problems(await verifyEvidence(out.path))).toEqual(["corrupt worker-1/tmp/fail.png"]);
  writeFileSync(out.path, sound.subarray(0, -30));
  expect(problems(await verifyEvidence(out.path))).toEqual([`bad-archive ${out.path}`]);
});

test("a ZIP with any bytes changed fails, unless all its files still read back whole", async () => {
  const { out, newRun } = await exported("out.zip");
  const sound = readFileSync(out.path);
  const edits = fc.array(fc.tuple(fc.nat(sound.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const check = async (changes) => {
    const damaged = Buffer.from(sound);
    for (const [at, byte] of changes) damaged[at] = byte;
    writeFileSync(out.path, damaged);
    if ((await verifyEvidence(out.path)).kind === "failed") return;
    const run = await newRun();
    expect((await adoptEvidence(out.path, run.path, (path) => path)).files).toHaveLength(4);
    expect(readFileSync(run.at("worker-1/tmp/fail.png"))).toEqual(OUTPUTS["tmp/fail.png"]);
  };
  await fc.assert(fc.asyncProperty(edits, check), { seed: 5, numRuns: Number(process.env.RUNS ?? 50) });
});

test("a ZIP that another tool made of the export's folder verifies, whatever its separators", async () => {
  const { repo, out, result } = await exported("out");
  const file = repo.beside("artifact.zip").path;
  const zip = new yazl.ZipFile();
  zip.addEmptyDirectory("top");
  for (const path of ["manifest.json", ...paths(result.files)]) zip.addFile(out.at(path), `top/${path}`);
  zip.end();
  await pipeline(zip.outputStream, createWriteStream(file));
  replaceBytes(file, "top/worker-1/", "top\\worker-1\\");
  expect(await verifyEvidence(file)).toMatchObject({ kind: "verified", files: 4 });
});

test("a PNG of no size, one cut short, and text that is named as one are each found", async () => {
  const empty = png().fill(0, 16, 24);
  empty.writeUInt32BE(crc32(empty.subarray(12, 29)), 29);
  const { out } = await exported("out.zip", { "0.png": empty, "1.png": png().subarray(0, -12), "2.PNG": "oops" });
  const result = await verifyEvidence(out.path);
  expect(problems(result)).toEqual(["0.png", "1.png", "2.PNG"].map((name) => `bad-image worker-1/${name}`));
  expect(result.problems[0].message).toBe("It is 0×0 pixels.");
});

test("a folder with a link, a stranger, a dropped hidden file or a broken manifest fails by name", async () => {
  const { out } = await exported("out");
  out.sh("ln -s ../receipt.json worker-1/link && touch extra && rm -r worker-1/.attachments");
  const result = await verifyEvidence(out.path);
  expect(problems(result)).toEqual([
    "unlisted extra",
    "missing worker-1/.attachments/.receipt.json",
    "unsafe-path worker-1/link",
  ]);
  expect(result.problems[1].message).toContain("include-hidden-files");
  out.write({ "manifest.json": out.read("manifest.json").replace(/"size": \d+/, '"size": null') });
  expect(JSON.stringify(await verifyEvidence(out.path))).toContain("files.0.size");
  out.write({ "manifest.json": "{" });
  expect(problems(await verifyEvidence(out.path))).toContain("bad-manifest manifest.json");
});

test("a receipt matches the checkout that was run, uncommitted work included, and no other", async () => {
  const { repo, run, finishRun } = await projectWithRun();
  repo.write({ "a.txt": "edited\n", "new/file.txt": "new\n", ".env": "KEY=1" });
  repo.sh("mkdir empty");
  const { tree } = await finishRun({});
  expect(tree).toBe(repo.sh("export GIT_INDEX_FILE=../index && git add -A . ':!.env' && git write-tree"));
  const receipt = async () =>
    (await repo.project.evidence.verify(run.path)).problems.map(({ message }) => message).join();
  repo.write({ "downloads/artifact.zip": "later", ".env": "KEY=2" });
  expect(await receipt()).toBe("");
  repo.write({ "new/file.txt": "other\n" });
  expect(await receipt()).toContain("uncommitted changes");
  repo.commit();
  expect(await receipt()).toContain("the checkout is at");
});

test("a file that repeats a tracked one fails at its own path, and satisfies no --require at another", async () => {
  const { repo, evidence, out } = await exported("out", { "tmp/expected.png": png(1), "b.txt": "soon tracked" });
  repo.write({ "b.txt": "soon tracked" });
  repo.commit();
  const result = await evidence.verify(out.path, { require: ["*.png"] });
  expect(problems(result)).toEqual([
    "required-missing *.png",
    "bad-receipt receipt.json",
    "repeats-tracked worker-1/b.txt",
  ]);
  expect(result.copies).toEqual(["worker-1/tmp/expected.png"]);
});

test("an export is adopted into another run under its own names, or not at all", async () => {
  const { evidence, out, newRun } = await exported("out");
  const rename = (path) => (path === "receipt.json" ? undefined : path.replace("worker-1", "worker-3"));
  const [merged, failed] = [await newRun(), await newRun()];
  await adoptEvidence(out.path, merged.path, rename);
  expect(String((await evidence.read(merged.id, "worker-3/tmp/12:30 é.log")).content)).toBe("log");
  expect((await verifyEvidence(merged.path)).files).toBe(3);
  out.write({ "worker-1/tmp/fail.png": "tampered" });
  await expect(adoptEvidence(out.path, failed.path, rename)).rejects.toMatchObject({ code: "damaged" });
  expect(failed.sh("find . -type f")).toBe("");
});

test.each(["out", "out.zip"])(
  "an export to %s that is killed leaves nothing under its name, and the next tidies up",
  async (name) => {
    const { repo, finishRun } = await projectWithRun();
    await finishRun(OUTPUTS);
    const command = `evidence export --out ../exports/${name}`;
    expect(repo.cli(command, { fault: { kind: "kill", at: 2, calls: ["writeSync"] } }).signal).toBe("SIGKILL");
    expect(repo.sh("ls ../exports")).toBe("");
    expect(repo.json(command).kind).toBe("exported");
    expect(repo.sh("ls -A ../exports")).toBe(name);
  },
);

test("the commands list, export and verify", async () => {
  const { repo, run, finishRun } = await projectWithRun();
  await finishRun({ "tmp/.hidden\x1b[2J": "x", ".env": "KEY=1" });
  const screen = (args) => repo.screen(args).replaceAll(run.id, "RUN").replace(/\d+ B/g, "SIZE");
  expect(repo.json("evidence list").runs).toMatchObject([{ run: run.id, files: 3 }]);
  expect(screen("evidence list latest")).toMatchInlineSnapshot(`
    "3 files in …/my prøject/.git/coppice/runs/RUN
          SIZE  receipt.json
            SIZE  worker-1/.env (private)
            SIZE  worker-1/tmp/.hidden\\u001b[2J
    exit 0"
  `);
  expect(screen("evidence export latest --out e.zip")).toMatchInlineSnapshot(`
    "Exported 2 files (SIZE) of run RUN to …/my prøject/e.zip
    Hidden files included:
      worker-1/tmp/.hidden%1B[2J
    Withheld:
      worker-1/.env (private)
    exit 0"
  `);
  expect(screen("evidence verify e.zip")).toMatchInlineSnapshot(`
    "Verified 2 files. The receipt matches the checkout.
    exit 0"
  `);
  expect(screen("evidence verify e.zip --require *.png --require tmp/*")).toMatchInlineSnapshot(`
    "Failed, with 1 problem:
      *.png: No sound file matches it.
    exit 1"
  `);
  expect(screen("evidence export ../nope --out x")).toMatchInlineSnapshot(`
    "error: There is no run "../nope".
    hint: \`coppice test\` makes a run, and \`coppice evidence list\` shows those that are kept.
    exit 3"
  `);
  expect(repo.json(["evidence", "verify", repo.at("e.zip")], { cwd: ".." })).toMatchObject({
    receipt: "unchecked",
    exit: 0,
  });
});
