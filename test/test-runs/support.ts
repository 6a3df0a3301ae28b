import * as fs from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseXml } from "@rgrove/parse-xml";
import { sandbox } from "../support/sandbox.js";

const INSTALLED = fileURLToPath(new URL("../../node_modules", import.meta.url));

/** Runs each file under t/ as a shell script. */
export const SHELL = { files: ["t/*.sh"], command: ["sh", "{files}"] };
export const SHELL_FLAGS = ["--files", "t/*.sh", "--", "sh", "{files}"];

export function suite(files, options = {}) {
  return sandbox(options, { ".gitignore": "node_modules/\ntmp/\ntest-results/\n", "src.txt": "source\n", ...files });
}

/** A project whose runner is the one that this checkout has installed. */
export async function suiteWith(dependency, files, manifest = {}) {
  const repo = await suite({
    "package.json": JSON.stringify({ devDependencies: { [dependency]: "*" }, ...manifest }),
    ...files,
  });
  fs.mkdirSync(repo.at("node_modules"));
  for (const name of [".bin", dependency.split("/")[0]])
    fs.symlinkSync(join(INSTALLED, name), repo.at(`node_modules/${name}`));
  return repo;
}

export function read(folder, path) {
  return fs.readFileSync(join(folder, path), "utf8");
}

export function evidenceOf({ run }) {
  return JSON.parse(read(run, "manifest.json")).files.flatMap(({ path, worker }) => (worker ? path : []));
}

export function statuses({ workers }) {
  return Object.fromEntries(workers.flatMap(({ files }) => files.map(({ path, status }) => [path, status])));
}

export function problemsOf({ problems }) {
  return problems.map(({ kind, paths = [] }) => [kind, ...paths].join(" "));
}

export function failuresOf({ failures }) {
  return failures.map(({ file, name }) => `${file}: ${name}`);
}

/** The totals of the merged report, which must be well-formed. */
export function totalsOf({ report }) {
  const { tests, failures } = parseXml(fs.readFileSync(report, "utf8")).root.attributes;
  return { tests: Number(tests), failures: Number(failures) };
}

/** A zombie has ended, though it still answers signals. */
export function isAlive(pid) {
  try {
    return !/\) Z /.test(fs.readFileSync(`/proc/${Number(pid)}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export const PATIENTLY = { timeout: 60_000, interval: 20 };
