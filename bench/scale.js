// Usage: npm run bench:scale [-- SHAPE…]. Times the library on shapes that nothing was tuned to.
import { randomBytes } from "node:crypto";
import { appendFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { openProject } from "../dist/index.js";
import { keptIndex } from "./baselines.js";
import { HOME } from "./corpus.js";
import { median, ms, time } from "./race.js";
import { git, run, sealEnvironment } from "./shell.js";

const ROUNDS = 5;

const tree = (count) =>
  Array.from({ length: count }, (_, at) => `d${Math.floor(at / 5000)}/e${Math.floor(at / 50)}/f${at}.txt`);

/** `edited` is how many of the files a turn appends to. `history` runs before anything is timed but the first checkpoint. */
const SHAPES = {
  huge: { title: "500,000 files", files: () => tree(500_000) },
  flat: { title: "one folder of 50,000", files: () => Array.from({ length: 50_000 }, (_, at) => `all/f${at}.txt`) },
  sparse: { title: "5,000 of 100,000 files, sparse", files: () => tree(100_000), cone: "d0" },
  wide: { title: "a 1,000-file turn in 10,000", files: () => tree(10_000), edited: 1000 },
  binaries: { title: "a turn in five 50 MB binaries", files: () => tree(5), content: () => randomBytes(50e6) },
  history: {
    title: "10,000 checkpoints",
    files: () => tree(1000),
    async history(project, edit) {
      for (let number = 0; number < 10_000; number++) await project.workspace("root").checkpoint(edit());
    },
  },
  crowd: {
    title: "200 workspaces",
    files: () => tree(200),
    async history(project) {
      for (let number = 0; number < 200; number++) await (await project.createWorkspace(`w${number}`)).checkpoint();
    },
  },
};

async function build(path, { files, content = (file) => `${file.slice(-8)}\n`, cone }) {
  const names = files();
  for (const folder of new Set(names.map(dirname))) mkdirSync(join(path, folder), { recursive: true });
  for (const name of names) writeFileSync(join(path, name), content(name));
  const commands = [
    "init -q -b main",
    "-c core.compression=0 add -A",
    "commit -qm shape",
    "-c core.compression=0 repack -adq --window=0",
  ];
  for (const command of [...commands, ...(cone ? [`sparse-checkout set ${cone}`] : [])]) await git(path, command);
  await run(path, "sync", []);
  return names.filter((name) => !cone || name.startsWith(`${cone}/`));
}

async function measure(path, shape) {
  const files = await build(path, shape);
  let next = 0;
  const edit = () => {
    for (let count = 0; count < (shape.edited ?? 5); count++)
      appendFileSync(join(path, files[(next++ * 7919) % files.length]), `${next}\n`);
    return {};
  };
  const typical = async (work, before = edit) => {
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      await before();
      times.push(await time(work));
    }
    return median(times);
  };
  const project = await openProject(path);
  const root = project.workspace("root");
  const first = await time(() => root.checkpoint());
  await shape.history?.(project, edit);
  const checkpoint = await typical(() => root.checkpoint());
  const { id } = await root.checkpoint();
  const row = {
    "first checkpoint": first,
    checkpoint,
    restore: await typical(() => root.restore(id)),
    status: await typical(() => root.status()),
    diff: await typical(
      () => root.diff({ patch: !shape.content }),
      () => root.checkpoint().then(edit),
    ),
    "log of 20": await typical(
      () => root.log({ limit: 20 }),
      () => {},
    ),
    list: await typical(() => project.listWorkspaces()),
    gc: await time(() => project.gc()),
  };
  await project.close();
  return { ...row, "git's kept index": await typical(await keptIndex(path)) };
}

sealEnvironment();
const chosen = Object.keys(SHAPES).filter((name) => process.argv.includes(name));
for (const [at, name] of (chosen.length > 0 ? chosen : Object.keys(SHAPES)).entries()) {
  const base = join(HOME, "scale");
  rmSync(base, { recursive: true, force: true });
  const row = await measure(join(base, name), SHAPES[name]).finally(() => run(HOME, "rm", ["-rf", base]));
  if (at === 0) console.log(`| | ${Object.keys(row).join(" | ")} |\n|${" --- |".repeat(Object.keys(row).length + 1)}`);
  console.log(`| ${SHAPES[name].title} | ${Object.values(row).map(ms).join(" | ")} |`);
}
