import * as fs from "node:fs";
import { expect, test } from "vitest";
import { evidenceOf, problemsOf, read, SHELL, suite, totalsOf } from "./support.js";

/** `shard(i)` runs one of two shards, and exports it to a new folder in `downloads`. */
async function sharded(count = 2) {
  const repo = await suite({ "t/a.sh": "echo a > out", "t/b.sh": "echo b > out" });
  const downloads = repo.beside("downloads");
  const shard = async (index, options = {}) => {
    const { id } = await repo.project.tests.run({ ...SHELL, shard: { index, count }, ...options });
    return (await repo.project.evidence.export(id, { out: downloads.at(id) })).path;
  };
  return { repo, downloads, shard, merge: (...paths) => repo.project.tests.merge(paths) };
}

test("all shards, an empty one too, merge into one green run, with or without a project", async () => {
  const { repo, downloads, shard } = await sharded(3);
  for (const index of [3, 1, 2]) await shard(index);
  const result = repo.json(["test", "merge", "downloads", "--out", "merged"], { cwd: ".." });

  expect(result).toMatchObject({
    kind: "passed",
    exit: 0,
    run: repo.beside("merged").path,
    counts: { files: 2, passed: 2 },
  });
  expect(evidenceOf(result).map((path) => `${path} ${read(result.run, path)}`)).toEqual([
    "worker-1/out a\n",
    "worker-2/out b\n",
  ]);
  expect(await repo.project.evidence.verify(result.run)).toMatchObject({ problems: [] });
  const preview = repo.json(["test", "merge", downloads.path, "--dry-run"]);
  expect(preview).toMatchObject({ kind: "dry-run", verdict: "passed", counts: result.counts });
  expect((await repo.project.tests.list()).runs).toHaveLength(3);
});

test("a shard that is missing, repeated or damaged is red, and its files are named", async () => {
  const { shard, merge } = await sharded();
  const [first, again, second] = [await shard(1), await shard(1), await shard(2)];
  const alone = await merge(first);
  expect([alone.kind, problemsOf(alone), totalsOf(alone).failures]).toEqual(["failed", ["missing-shard t/b.sh"], 1]);
  expect(problemsOf(await merge(first, again, second))).toEqual(["ran-twice t/a.sh"]);

  fs.writeFileSync(`${second}/worker-1/out`, "x\n");
  expect(problemsOf(await merge(first, second))).toEqual(["evidence"]);
  for (const name of ["report.xml", "results.json", "receipt.json"]) {
    const whole = read(second, name);
    fs.truncateSync(`${second}/${name}`, 50);
    expect(problemsOf(await merge(first, second))).toEqual(["missing-report", "missing-shard t/b.sh"]);
    fs.writeFileSync(`${second}/${name}`, whole);
  }
});

test("a shard that ran another tree, or was planned otherwise, is red", async () => {
  const { repo, shard, merge } = await sharded();
  const first = await shard(1);
  repo.write({ "../other.json": '{"t/a.sh": 1, "t/b.sh": 9}' });
  const replanned = await merge(first, await shard(2, { timings: "../other.json" }));
  expect(problemsOf(replanned)).toEqual(["shard-mismatch t/a.sh", "missing-shard t/b.sh"]);

  repo.write({ "src.txt": "edited\n" });
  const edited = await merge(first, await shard(2));
  expect([edited.kind, edited.problems[0].message]).toEqual([
    "failed",
    expect.stringMatching(/^Shard 2\/2 .* ran tree/),
  ]);
});
