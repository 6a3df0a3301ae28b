// Usage: npm run bench [-- CORPUS… SCENARIO…]
import { availableParallelism, cpus } from "node:os";
import { CORPORA, prepare } from "./corpus.js";
import { run, sealEnvironment } from "./shell.js";

const AREAS = ["checkpoints", "operations", "workspaces", "handover", "test-runs", "daemon", "mcp", "page"];

/** Each scenario takes a corpus, and gives rows of the table as pairs of title and cell. */
const SCENARIOS = {};
for (const area of AREAS) Object.assign(SCENARIOS, (await import(`./${area}.js`)).scenarios);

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
      rows.set(title, (rows.get(title) ?? names.map(() => "")).with(names.indexOf(name), cell));
    }
  }
}

console.log(
  `\nNode ${process.version}, ${await run(".", "git", ["version"])}, ${availableParallelism()} cores of ${cpus()[0].model}\n`,
);
for (const cells of [["", ...headings], ["---", ...headings.map(() => "---")], ...[...rows].map((row) => row.flat())])
  console.log(`| ${cells.join(" | ")} |`);
