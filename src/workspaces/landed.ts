import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type BytePath, toBytePath, toText } from "../core/paths.js";
import { isAncestor } from "../git/ancestry.js";
import { type Head, readHead } from "../git/head.js";
import { type GitLocation, gitAt } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import type { Git } from "../git/run.js";
import type { ProjectContext } from "./context.js";

/** A branch that work lands on. */
export interface Target {
  readonly ref: BytePath;
  readonly commit: Oid;
}

/** "empty" means that a target holds HEAD, which has no commits of its own. "unlanded" includes what cannot be proved. */
export type Landing = "landed" | "empty" | "unlanded";

/** A repository that can read the targets' commits, and so can judge work against them. */
export interface Judge {
  readonly git: Git;
  readonly commonDir: string;
  /** The first is the main line. */
  readonly targets: readonly Target[];
}

const ONLY_FOLLOWS =
  /^\w+ ((pull|merge).*: Fast-forward$|(pull|rebase).*\((start|finish)\)|reset: |checkout: |branch: )/;
const USUAL_NAMES = ["main", "master", "trunk"];
/** A squash or rebase merge is looked for among this many of the target's newest commits. */
const MOST_COMMITS_SEARCHED = 2000;

/** The default branch, here and on the remote, and the branch that the project's own checkout is on. */
export async function findTargets(context: ProjectContext, location = context.repository): Promise<Target[]> {
  const remote = toBytePath(`refs/remotes/${context.config.handover.remote}/`);
  const patterns = [
    "refs/heads",
    ...["HEAD", ...USUAL_NAMES].map((name) => `refs/remotes/${context.config.handover.remote}/${name}`),
  ];
  const lines = await gitAt(location).lines([
    "for-each-ref",
    "--format=%(refname) %(objectname) %(symref)",
    ...patterns,
  ]);
  const rows = lines.map((line) => line.split(" "));
  const tips = new Map(rows.map(([ref = "", commit = "", target]) => [target || ref, commit]));
  const named = rows.find(([ref]) => ref === `${remote}HEAD`)?.[2]?.slice(remote.length);
  const main = named || USUAL_NAMES.find((name) => tips.has(`refs/heads/${name}`) || tips.has(remote + name));
  const own = { ...location, gitDir: location.commonDir };
  const current =
    location.commonDir === context.repository.commonDir ? (await readHead(own, gitAt(own))).branch : undefined;
  const refs = new Set([...(main ? [`refs/heads/${main}`, remote + main] : []), ...(current ? [current] : [])]);
  return [...refs].filter((ref) => tips.has(ref)).map((ref) => ({ ref, commit: tips.get(ref) as Oid }));
}

/** A clone is judged by the project's targets and by what it has fetched itself. No branch is its own target. */
export async function judgeIn(
  context: ProjectContext,
  location: GitLocation,
  head: Head,
  shared: readonly Target[],
): Promise<Judge> {
  const { commonDir } = context.repository;
  if (location.commonDir === commonDir)
    return { git: gitAt(location), commonDir, targets: shared.filter(({ ref }) => ref !== head.branch) };
  const fetched = (await findTargets(context, location)).filter(({ ref }) => ref.startsWith("refs/remotes/"));
  const git = gitAt(location).borrowing(join(commonDir, "objects"));
  return { git, commonDir: location.commonDir, targets: [...shared, ...fetched] };
}

export async function judgeLanding(judge: Judge, head: Head, anchor: Oid | undefined): Promise<Landing> {
  const { commit } = head;
  if (commit === undefined) return "unlanded";
  const targets = [...new Set(judge.targets.map((target) => target.commit))];
  for (const target of targets) {
    if ((await isAncestor(judge, commit, target)).kind !== "yes") continue;
    const hasOwn =
      commit !== anchor &&
      ((await wasMergedIn(judge.git, commit, target)) || (await wasWorkedOn(judge.git, head, anchor)));
    return hasOwn ? "landed" : "empty";
  }
  for (const target of commit === anchor ? [] : targets)
    if (await holdsSameChanges(judge, target, commit)) return "landed";
  return "unlanded";
}

async function wasMergedIn(git: Git, commit: Oid, target: Oid): Promise<boolean> {
  return (await git.lines(["rev-list", "-1", "--exclude-first-parent-only", commit, `^${target}`])).length > 0;
}

/** A fast-forward looks the same whichever side was ahead, so the reflog must tell work from a pull. */
async function wasWorkedOn(git: Git, { branch }: Head, anchor: Oid | undefined): Promise<boolean> {
  const log = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", toText(branch ?? "HEAD"), "--"];
  const moves = await git.lines(log, { accept: "any" });
  const beganWithWork = anchor !== undefined && !moves.at(-1)?.startsWith(anchor);
  return beganWithWork || moves.slice(0, -1).some((move) => !ONLY_FOLLOWS.test(move));
}

/** Whether `target` got the changes of `commit` by other commits, as in a squash or rebase merge. */
async function holdsSameChanges(judge: Judge, target: Oid, commit: Oid): Promise<boolean> {
  const { git } = judge;
  const [base] = await git.lines(["merge-base", target, commit], { accept: "any" });
  if (base === undefined || base === target) return false;
  const touched = await git.fields(["diff-tree", "-r", "-z", "--name-only", base, commit]);
  if (touched.length === 0) return false;
  // A few of its paths are enough to find where the work could have come in.
  const search = `${target}\n^${base}\n--\n${touched
    .filter((path) => !path.includes("\n"))
    .slice(0, 20)
    .join("\n")}\n`;
  const since = await git
    .with({ env: { GIT_LITERAL_PATHSPECS: "1" } })
    .lines(["rev-list", "--first-parent", "--reverse", `--max-count=${MOST_COMMITS_SEARCHED}`, "--stdin"], {
      input: Buffer.from(search, "latin1"),
    });
  return since.length > 0 && mergeChangesNothing(judge, commit, since);
}

/** Later commits may have changed the same lines again, so each state of the target since is tried. */
async function mergeChangesNothing({ git, commonDir }: Judge, commit: Oid, states: readonly Oid[]): Promise<boolean> {
  // What the merges write must not end up in the repository.
  const scratch = mkdtempSync(join(tmpdir(), "coppice-merge-"));
  try {
    // A driver of the user's may settle a conflict by dropping one side.
    const drivers = await git.fields(["config", "-z", "--name-only", "--get-regexp", "^merge\\..*\\.driver$"], {
      accept: [0, 1],
    });
    const config = Object.fromEntries(drivers.map((key) => [toText(key), "false"]));
    const sealed = git.borrowing(join(commonDir, "objects")).with({ env: { GIT_OBJECT_DIRECTORY: scratch }, config });
    const input = states.map((state) => `${state} ${commit}\n`).join("");
    const [merges, trees] = await Promise.all([
      sealed.fields(["merge-tree", "--stdin", "--no-messages", "--name-only"], { input, accept: "any" }),
      git.lines(["cat-file", "--batch-check=%(objectname)"], {
        input: states.map((state) => `${state}^{tree}\n`).join(""),
      }),
    ]);
    // Each merge gives 1 if it was clean, its tree, its conflicts, and an empty field.
    const results = `${merges.join("\0")}\0`.split("\0\0").map((result) => result.split("\0"));
    return results.some(([isClean, tree], at) => isClean === "1" && tree === trees[at]);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
