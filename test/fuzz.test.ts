import { readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { loadConfig } from "../src/core/config.js";
import { CoppiceError } from "../src/core/errors.js";
import { readIndex } from "../src/git/index-reader.js";
import { decodeTree, encodeTree, Mode } from "../src/git/objects.js";
import { decodeFrames, encodeFrame } from "../src/store/log-frames.js";
import { readLocalSettings, writeSettings } from "../src/workspaces/copy-repository.js";
import { sandbox } from "./support/sandbox.js";

const runs = (usual) => ({ seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? usual) });

/** `bytes` with a few of them changed, and perhaps cut short. */
function damaged(bytes) {
  const position = fc.nat(bytes.length - 1);
  const edits = fc.array(fc.tuple(position, fc.oneof(fc.nat(255), fc.constantFrom(0, 0x7f, 0xff))), { maxLength: 4 });
  return fc.tuple(edits, fc.option(position, { freq: 2 })).map(([changes, end]) => {
    const copy = Buffer.from(bytes);
    for (const [at, byte] of changes) copy[at] = byte;
    return copy.subarray(0, end ?? undefined);
  });
}

async function expectReadOrNamed(read, code) {
  try {
    await read();
  } catch (error) {
    expect(error).toBeInstanceOf(CoppiceError);
    expect(error.code).toBe(code);
  }
}

test.each(["--index-version 2", "--index-version 4", "--split-index"])(
  "a damaged index (%s) is read or named as damaged",
  async (flags) => {
    const repo = await sandbox();
    repo.sh(`git update-index ${flags}; touch new; git add -N new; git rm -q a.txt`);
    const file = repo.at(".git/index");
    const format = repo.sh("git rev-parse --show-object-format");
    const check = (bytes) => {
      writeFileSync(file, bytes);
      return expectReadOrNamed(() => readIndex(file, format).children(""), "damaged");
    };
    await fc.assert(fc.asyncProperty(damaged(readFileSync(file)), check), runs(500));
  },
);

test("a damaged log gives only whole frames, from its start", () => {
  const frames = ["a", "b", "c"].map((text) => ({
    state: { text },
    refs: {},
    objects: [[text, { type: "blob", content: Buffer.from(text) }]],
  }));
  const check = (bytes) => {
    const found = decodeFrames(bytes).frames;
    expect(found).toEqual(frames.slice(0, found.length));
  };
  fc.assert(fc.property(damaged(Buffer.concat(frames.map(encodeFrame))), check), runs(1000));
});

test("a damaged tree is read or named as damaged", async () => {
  const tree = encodeTree(["a", "b c"].map((name) => ({ name, mode: Mode.file, oid: "2001".repeat(10) })));
  const check = (bytes) => expectReadOrNamed(() => decodeTree("sha1", bytes), "damaged");
  await fc.assert(fc.asyncProperty(damaged(tree), check), runs(500));
});

test("a damaged coppice.toml is read or named as bad", async () => {
  const toml = Buffer.from(
    'caches = ["dist/"]\nsetup = "npm ci"\n[store]\nkeep-days = 3\n[test]\nworkers = 2\nfiles = ["a"]\n',
  );
  const check = (bytes) => expectReadOrNamed(() => loadConfig("/", bytes.toString()), "bad-config");
  await fc.assert(fc.asyncProperty(damaged(toml), check), runs(500));
});

test("git reads back any setting that a clone is given", async () => {
  const repo = await sandbox();
  const gitDir = repo.at(".git");
  const bytes = (excluded) => fc.string({ unit: fc.constantFrom(...'a.#;"\\[]= \t\n\xe9'.replace(excluded, "")) });
  const setting = fc.tuple(
    bytes("\n").map((name) => `user.${name}.key`),
    bytes(""),
  );
  const check = async (settings) => {
    writeSettings(gitDir, "sha1", settings);
    expect((await readLocalSettings({ workTree: repo.path, gitDir, commonDir: gitDir })).slice(3)).toEqual(settings);
  };
  await fc.assert(fc.asyncProperty(fc.array(setting), check), runs(20));
});
