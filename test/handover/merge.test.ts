import fc from "fast-check";
import { expect, test } from "vitest";
import { Pace } from "../../src/core/pace.js";
import { encodeCommit, hashObject, Mode } from "../../src/git/objects.js";
import { encodePack } from "../../src/git/pack.js";
import { mergeApart } from "../../src/handover/form/carry.js";
import { editTree } from "../../src/handover/form/trees.js";
import { scratchFolder } from "../support/sandbox.js";

const PATHS = ["a", "b", "c", "a/x", "a/y", "b/x", "b/y", "a/x/z", "c/x/z"];
const edits = (most) =>
  fc.array(fc.tuple(fc.constantFrom(...PATHS), fc.option(fc.nat(5), { freq: 2 })), { maxLength: most });

test("a merge that is made without git gives git's own tree", async () => {
  const made = new Map();
  const add = (type, content) => {
    const oid = hashObject("sha1", type, content);
    made.set(oid, { type, content });
    return oid;
  };
  const read = async (oid) => made.get(oid).content;
  const objects = { format: "sha1", add, read, emptyTree: add("tree", Buffer.alloc(0)) };
  const commitOf = (tree, ...parents) => add("commit", encodeCommit({ tree, parents, message: "\n" }, new Date(0)));
  // Few contents, so that git sees renames of files and of folders.
  const edited = async (tree, changes) => {
    for (const [path, n] of changes) {
      const leaf = n === null ? undefined : { mode: Mode.file, oid: add("blob", Buffer.from(`${n}\n`.repeat(9))) };
      tree = await editTree(objects, tree, new Map([[path, leaf]]));
    }
    return tree;
  };

  const merges = [];
  for (const [first, ours, theirs] of fc.sample(fc.tuple(edits(12), edits(4), edits(4)), {
    seed: Number(process.env.SEED ?? 4),
    numRuns: 1500,
  })) {
    const from = await edited(objects.emptyTree, first);
    const [to, onto] = [await edited(from, ours), await edited(from, theirs)];
    const tree = new Set([from, to, onto]).size === 3 && (await mergeApart(objects, from, to, onto));
    if (tree) merges.push({ tree, line: `${commitOf(onto, commitOf(from))} ${commitOf(to, commitOf(from))}\n` });
  }
  const repo = scratchFolder();
  const { pack } = await encodePack("sha1", made, 0, new Pace());
  repo.sh("git init -q --object-format=sha1; git index-pack --stdin", pack);
  const answers = repo.sh("git merge-tree --stdin --no-messages", merges.map(({ line }) => line).join(""));
  expect(merges.length).toBeGreaterThan(100);
  expect(answers.split("\0\0").slice(0, -1)).toEqual(merges.map(({ tree }) => `1\0${tree}`));
});
