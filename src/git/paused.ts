import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ifExists } from "../core/errors.js";
import { type BytePath, toBuffer } from "../core/paths.js";
import type { GitLocation } from "./location.js";
import { withReader } from "./object-reader.js";
import type { Oid } from "./objects.js";
import { whileRefsStand } from "./reftable.js";
import type { Git } from "./run.js";

export type PausedOperation = "merge" | "rebase" | "cherry-pick" | "revert" | "am";

/** All that git needs to continue or abort an operation that has stopped halfway. */
export interface Paused {
  /** Absent where only a prepared message waits, as after `merge --squash`. */
  readonly operation?: PausedOperation;
  /** Content by path in the git folder, as bytes. */
  readonly files: Readonly<Record<string, string>>;
  readonly refs: Readonly<Record<BytePath, Oid>>;
  /** The branch that a rebase has left for now, and expects to find where it left it. */
  readonly rebasing?: { readonly branch: BytePath; readonly commit: Oid };
  /** Every commit that the files and refs name. */
  readonly commits: readonly Oid[];
}

const STATE_FILES = [
  "MERGE_HEAD",
  "MERGE_MODE",
  "MERGE_MSG",
  "SQUASH_MSG",
  "rebase-apply",
  "rebase-merge",
  "sequencer",
];
const MARKER_REFS = ["CHERRY_PICK_HEAD", "REVERT_HEAD"];
const STATE_REFS = [...MARKER_REFS, "MERGE_AUTOSTASH", "REBASE_HEAD"];

/** A commit id that opens a line, or follows a command in a to-do list. */
const NAMED_COMMIT = /^(?:[a-z]+ (?:-[cC] )?)?([0-9a-f]{4,64})(?= |$)/gm;

const rememberPaused = whileRefsStand<Paused | undefined>();

export async function readPaused(location: GitLocation, git: Git): Promise<Paused | undefined> {
  const present = new Set(readdirSync(location.gitDir));
  const read = () => readState(location.gitDir, present, git);
  if ([...STATE_FILES, ...MARKER_REFS].some((name) => present.has(name))) return read();
  return present.has("reftable") ? rememberPaused(location, read) : undefined;
}

/** `present` holds the names in the git folder. */
async function readState(gitDir: string, present: ReadonlySet<string>, git: Git): Promise<Paused | undefined> {
  const stateFiles = STATE_FILES.filter((name) => present.has(name));
  const files = Object.fromEntries(stateFiles.flatMap((name) => readFiles(gitDir, name)));
  const labels = present.has("rebase-merge") ? await listRebaseLabels(git) : [];
  const branch = (files["rebase-merge/head-name"] ?? files["rebase-apply/head-name"])?.replace(/\n$/, "");
  const mentioned = Object.values(files).flatMap((text) => [...text.matchAll(NAMED_COMMIT)].map(([, id]) => `${id}`));
  const refNames = [...STATE_REFS, "ORIG_HEAD", ...labels];
  const commits = await resolveCommits(git, [
    ...refNames,
    ...mentioned,
    ...(branch?.startsWith("refs/") ? [branch] : []),
  ]);
  if (stateFiles.length === 0 && !MARKER_REFS.some((name) => commits.has(name))) return undefined;

  const commit = branch === undefined ? undefined : commits.get(branch);
  return {
    operation: nameOperation(present, files, commits),
    files,
    refs: Object.fromEntries([...commits].filter(([name]) => refNames.includes(name))),
    rebasing: branch === undefined || commit === undefined ? undefined : { branch, commit },
    commits: [...new Set(commits.values())],
  };
}

/** Replaces whatever is paused with `paused`, or with nothing. */
export async function writePaused({ gitDir }: GitLocation, git: Git, paused: Paused | undefined): Promise<void> {
  const refs = paused?.refs ?? {};
  const obsolete = [...STATE_REFS, ...(await listRebaseLabels(git))].filter((name) => !(name in refs));
  const commands = [
    ...obsolete.map((name) => `delete ${name}\n`),
    ...Object.entries(refs).map(([name, oid]) => `update ${name} ${oid}\n`),
  ];
  await git.run(["update-ref", "--no-deref", "--stdin"], { input: toBuffer(commands.join("")) });
  for (const name of STATE_FILES) rmSync(join(gitDir, name), { recursive: true, force: true });
  for (const [path, content] of Object.entries(paused?.files ?? {})) {
    mkdirSync(dirname(join(gitDir, path)), { recursive: true });
    writeFileSync(join(gitDir, path), content, "latin1");
  }
}

function readFiles(gitDir: string, path: string): [string, string][] {
  const file = join(gitDir, path);
  const read = (): [string, string][] =>
    statSync(file).isDirectory()
      ? readdirSync(file).flatMap((name) => readFiles(gitDir, `${path}/${name}`))
      : [[path, readFileSync(file, "latin1")]];
  return ifExists(read) ?? [];
}

function listRebaseLabels(git: Git): Promise<BytePath[]> {
  return git.lines(["for-each-ref", "--format=%(refname)", "refs/rewritten/"]);
}

function resolveCommits(git: Git, names: readonly string[]): Promise<Map<string, Oid>> {
  return withReader(git, async (reader) => {
    const found = await Promise.all(names.map((name) => reader.read(`${name}^{commit}`)));
    return new Map(names.flatMap((name, at) => (found[at] ? [[name, found[at].oid] as const] : [])));
  });
}

function nameOperation(
  present: ReadonlySet<string>,
  files: Paused["files"],
  refs: ReadonlyMap<string, Oid>,
): PausedOperation | undefined {
  if ("rebase-apply/applying" in files) return "am";
  if (present.has("rebase-merge") || present.has("rebase-apply")) return "rebase";
  if (refs.has("REVERT_HEAD")) return "revert";
  if (refs.has("CHERRY_PICK_HEAD") || present.has("sequencer")) return "cherry-pick";
  return present.has("MERGE_HEAD") ? "merge" : undefined;
}
