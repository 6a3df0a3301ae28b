// Usage: npm run bench [-- CORPUS… SCENARIO…]
import { availableParallelism, cpus } from "node:os";
import { CORPORA, prepare } from "./corpus.js";
import { commandLine, memory, memoryForLargeFile, RACES, storeGrowth } from "./scenarios.js";
import { run, sealEnvironment } from "./shell.js";

const TITLES = {
  first: "first checkpoint, against fresh index",
  edits: "checkpoint after five edits, against kept index",
  add: "the same right after `git add`",
  commit: "the same right after `git commit`",
  unwatched: "the same with the watcher off",
  restore: "restore of five files, against git restore",
  fsmonitor: "checkpoint, against kept index with fsmonitor",
  jj: "checkpoint, against jj",
};

const ms = (time) => `${time < 10 ? time.toFixed(1) : Math.round(time)} ms`;

/** Each scenario gives rows of the table, as pairs of title and cell. */
const SCENARIOS = {
  ...Object.fromEntries(
    Object.entries(RACES).map(([name, measure]) => [
      name,
      async (corpus) => {
        const times = await measure(corpus);
        return times
          ? [
              [
                TITLES[name],
                `**${(times.baseline / times.coppice).toFixed(1)}x** (${ms(times.coppice)} / ${ms(times.baseline)})`,
              ],
            ]
          : [];
      },
    ]),
  ),
  cli: async (corpus) =>
    Object.entries(await commandLine(corpus)).map(([name, time]) => [
      `\`coppice ${name}\`, above an empty Node process`,
      ms(time),
    ]),
  growth: async (corpus) => [["store growth for each turn", `${(await storeGrowth(corpus)).toFixed(1)} KB`]],
  memory: async (corpus) => [["peak memory", `${Math.round(await memory(corpus))} MB`]],
  stream: async (corpus) => [["peak memory with a 500 MB file", `${Math.round(await memoryForLargeFile(corpus))} MB`]],
};

function chosenFrom(choices) {
  const chosen = Object.keys(choices).filter((name) => process.argv.includes(name));
  return chosen.length > 0 ? chosen : Object.keys(choices);
}

sealEnvironment();
const names = chosenFrom(CORPORA);
const headings = [];
const rows = new Map();
for (const name of names) {
  const corpus = { ...(await prepare(name)), rounds: name === "large" ? 11 : 31 };
  headings.push(`${name}, ${corpus.size.toLocaleString("en")} files`);
  for (const scenario of chosenFrom(SCENARIOS)) {
    for (const [title, cell] of await SCENARIOS[scenario](corpus)) {
      console.error(`${name}: ${title}: ${cell}`);
      rows.set(title, [...(rows.get(title) ?? []), cell]);
    }
  }
}

console.log(
  `\nNode ${process.version}, ${await run(".", "git", ["version"])}, ${availableParallelism()} cores of ${cpus()[0].model}\n`,
);
for (const cells of [["", ...headings], ["---", ...headings.map(() => "---")], ...[...rows].map((row) => row.flat())])
  console.log(`| ${cells.join(" | ")} |`);
