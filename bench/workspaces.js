import assert from "node:assert/strict";
import { appendFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openProject } from "../dist/index.js";
import { median, ms, race, ratio, time } from "./race.js";
import { CLI, git, run } from "./shell.js";

const LISTED = 20;
const EARLIER_CHECKPOINTS = 10_000;

const gitCreate = (path, name) =>
  git(path, `-c checkout.workers=4 worktree add -q -b ${name} ${path}.workspaces/${name}`);
const fewRounds = ({ name }) => ({ rounds: name === "large" ? 3 : 7, warmUp: name === "large" ? 0 : 1, each: true });

/** Takes every workspace, spare and archive away again afterwards. */
async function withProject({ path }, work) {
  const project = await openProject(path);
  try {
    await project.workspace("root").checkpoint();
    return await work(project);
  } finally {
    await project.close();
    await run(path, "sh", [
      "-ec",
      `rm -rf "$PWD.workspaces" .git/coppice node_modules; git worktree prune
      git for-each-ref --format='delete %(refname)' 'refs/heads/w-*' | git update-ref --stdin; sync`,
    ]);
  }
}

/** Races `new` against git, with the disk at rest before each. `refill` is the time that each spare took to make. */
function raceNew(corpus, { spare, withDependencies }) {
  const { path } = corpus;
  return withProject(corpus, async (project) => {
    if (withDependencies) writeDependencies(path);
    let count = 0;
    const refills = [];
    const coppice = async () => assert.equal((await project.createWorkspace(`w-${count++}`)).spare, spare);
    const baseline = async () => {
      const name = `w-${count++}`;
      await gitCreate(path, name);
      if (withDependencies) await run(path, "cp", ["-a", "node_modules", `${path}.workspaces/${name}`]);
    };
    const before = async (who) => {
      if (spare && who === "coppice") refills.push(await time(() => project.spares(1)));
      await run(path, "sync", []);
    };
    return { ...(await race({ coppice, baseline }, { ...fewRounds(corpus), before })), refill: median(refills) };
  });
}

/** 30,000 files in 1,500 packages. */
export function writeDependencies(path) {
  appendFileSync(join(path, ".git", "info", "exclude"), "node_modules\n");
  for (let number = 0; number < 1500; number++) {
    const folder = join(path, "node_modules", `package-${number}`, "lib");
    mkdirSync(folder, { recursive: true });
    for (let file = 0; file < 20; file++)
      writeFileSync(join(folder, `${file}.js`), `// ${number}\n`.repeat(20 * (file + 1)));
  }
}

export const scenarios = {
  async new(corpus) {
    return [["`new` without a spare, against git create", ratio(await raceNew(corpus, { spare: false }))]];
  },
  async spare(corpus) {
    const times = await raceNew(corpus, { spare: true });
    return [
      ["`new` from a spare, against git create", ratio(times)],
      ["background: making the next spare", ms(times.refill)],
    ];
  },
  async dependencies(corpus) {
    if (corpus.name !== "medium") return [];
    const times = await raceNew(corpus, { spare: true, withDependencies: true });
    return [
      ["`new` from a spare, against git create and `cp -a` of 30,000 dependencies", ratio(times)],
      ["background: making that spare", ms(times.refill)],
    ];
  },
  remove: (corpus) =>
    withProject(corpus, async (project) => {
      const { path, editorOf } = corpus;
      const sifts = [];
      let [count, name] = [0, ""];
      const before = async (who) => {
        if (project.removedWorkspaces().some((removed) => removed.name === name))
          sifts.push(await time(() => project.gc()));
        name = `w-${count++}`;
        if (who === "baseline") await gitCreate(path, name);
        else {
          const workspace = await project.createWorkspace(name);
          await workspace.turn({}, editorOf(workspace.path));
        }
        await run(path, "sh", ["-c", "sync; sleep 1.5"]);
      };
      const contestants = {
        coppice: () => project.removeWorkspace(name),
        baseline: () => git(path, `worktree remove --force ${path}.workspaces/${name}`),
      };
      const times = await race(contestants, { ...fewRounds(corpus), before });
      return [
        ["`remove` after a turn, against git remove", ratio(times)],
        ["background: checking and deleting its files, with a whole `gc`", ms(median(sifts))],
      ];
    }),
  // Twenty copies of the large corpus would take 28 GB.
  list: (corpus) =>
    corpus.name === "large"
      ? []
      : withProject(corpus, async (project) => {
          const folders = [];
          for (let number = 0; number < LISTED; number++) {
            const workspace = await project.createWorkspace(`w-${number}`);
            await workspace.turn({}, corpus.editorOf(workspace.path));
            folders.push(workspace.path);
          }
          const editors = folders.map(corpus.editorOf);
          const baseline = async () => {
            for (const folder of folders) await git(folder, "status --porcelain");
          };
          const contestants = { coppice: () => project.listWorkspaces(), baseline };
          let round = 0;
          const one = await race(contestants, { rounds: 9, warmUp: 3, before: () => editors[round++ % LISTED]() });
          const all = await race(contestants, { rounds: 9, before: () => editors.map((edit) => edit()) });
          return [
            ["`list` of 20 after a turn in one, against `git status` in each", ratio(one)],
            ["the same after a turn in all 20", ratio(all)],
          ];
        }),
  "new-cli": (corpus) =>
    withProject(corpus, async (project) => {
      let count = 0;
      const node = (...args) => run(corpus.path, process.execPath, args);
      const contestants = {
        empty: () => node("-e", ""),
        library: () => project.createWorkspace(`w-${count++}`),
        command: () => node(CLI, "new", `w-${count++}`),
      };
      const before = () => project.spares(1).then(() => run(corpus.path, "sync", []));
      const { empty, library, command } = await race(contestants, { ...fewRounds(corpus), before });
      return [
        ["`coppice new` from a spare, above the library and an empty Node process", ms(command - library - empty)],
      ];
    }),
  async history(corpus) {
    if (corpus.name !== "medium") return [];
    rmSync(join(corpus.path, ".git", "coppice"), { recursive: true, force: true });
    return withProject(corpus, async (project) => {
      const [young, old] = [await project.createWorkspace("w-young"), await project.createWorkspace("w-old")];
      const edit = ({ path }, text) => writeFileSync(join(path, "notes"), text);
      for (let number = 0; number < EARLIER_CHECKPOINTS; number++) {
        edit(old, String(number));
        await old.checkpoint();
      }
      const editors = [young, old].map(({ path }) => corpus.editorOf(path));
      const contestants = { young: () => young.checkpoint(), old: () => old.checkpoint() };
      const times = await race(contestants, { rounds: 21, warmUp: 3, before: () => editors.map((turn) => turn()) });
      return [
        [
          "checkpoint after 10,000, as a multiple of an early one",
          `${(times.old / times.young).toFixed(2)} (${ms(times.old)} / ${ms(times.young)})`,
        ],
      ];
    });
  },
};
