import { CoppiceError } from "../core/errors.js";
import { throwIfAborted } from "../core/pace.js";
import { readLoose } from "./loose.js";
import { readShallow } from "./object-folder.js";
import { decodeCommit, type Oid } from "./objects.js";
import { Remote } from "./remote.js";
import type { Git } from "./run.js";

type Answer<Reason> =
  { readonly kind: "yes" } | { readonly kind: "no" } | { readonly kind: "unknown"; readonly reason: Reason };

export type Ancestry = Answer<"shallow-history" | "missing-object">;

/** Why ancestry is still unknown after an attempt to fetch the missing history. */
export type UnknownReason = "missing-object" | "remote-unreachable" | "remote-shallow" | "timed-out";
export type Proof = Answer<UnknownReason>;

interface Repository {
  readonly git: Git;
  readonly commonDir: string;
}

export interface Deepening {
  /** Where to ask for more history, in this order. */
  readonly remotes: readonly string[];
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
}

const FIRST_STEP = 32;
const GROWTH = 8;
const LARGEST_STEP = 2 ** 30;
const MOST_WALKED = 100;

/** Git's yes holds in any clone. Its no holds only where the descendant's history is complete. */
export async function isAncestor(repository: Repository, ancestor: Oid, descendant: Oid): Promise<Ancestry> {
  const { git, commonDir } = repository;
  const exitCode = await askMergeBase(repository, ancestor, descendant);
  if (exitCode === 0) return { kind: "yes" };
  if (exitCode !== 1) return { kind: "unknown", reason: "missing-object" };
  // Git also answers no when it meets a commit that it cannot read; a listing fails there.
  const shallow = readShallow(commonDir);
  const range = shallow.size === 0 ? [descendant, `^${ancestor}`] : [descendant];
  const ends = await git.run(["rev-list", "--max-parents=0", ...range, "--"], { accept: "any" });
  if (ends.exitCode !== 0) return { kind: "unknown", reason: "missing-object" };
  const isCutOff = `${ends.stdout}`.split("\n").some((oid) => shallow.has(oid));
  return isCutOff ? { kind: "unknown", reason: "shallow-history" } : { kind: "no" };
}

/** For those to whom a no and an unknown are the same. */
export async function surelyContains(repository: Repository, descendant: Oid, ancestor: Oid): Promise<boolean> {
  return (await askMergeBase(repository, ancestor, descendant)) === 0;
}

/** The exit code of `merge-base --is-ancestor`. Git is not started where a few recent commits show the way. */
async function askMergeBase({ git, commonDir }: Repository, ancestor: Oid, descendant: Oid): Promise<number> {
  const shallow = readShallow(commonDir);
  const reached = new Set([descendant]);
  for (const oid of reached) {
    if (oid === ancestor) return 0;
    const object = shallow.has(oid) || reached.size > MOST_WALKED ? undefined : readLoose(commonDir, oid);
    if (object?.type === "commit") for (const parent of decodeCommit(object.content).parents) reached.add(parent);
  }
  return (await git.run(["merge-base", "--is-ancestor", ancestor, descendant], { accept: "any" })).exitCode;
}

/** Like `isAncestor`, but deepens a shallow clone step by step until the answer holds. */
export async function proveAncestry(
  repository: Repository,
  ancestor: Oid,
  descendant: Oid,
  { remotes, timeoutMs, signal }: Deepening,
): Promise<Proof> {
  const timeUp = AbortSignal.timeout(Math.min(Math.ceil(timeoutMs), 2 ** 31 - 1));
  const git = repository.git.with({ signal: signal ? AbortSignal.any([signal, timeUp]) : timeUp });
  const sources = [...new Set(remotes)].map((name) => new Remote({ git, commonDir: repository.commonDir }, name));
  let reason: UnknownReason = "remote-unreachable";
  for (let step = FIRST_STEP; ; step = Math.min(step * GROWTH, LARGEST_STEP)) {
    const answer = await isAncestor(repository, ancestor, descendant);
    if (answer.kind !== "unknown") return answer;
    if (answer.reason === "missing-object") return { kind: "unknown", reason: answer.reason };
    for (;;) {
      const [source] = sources;
      if (source === undefined) return { kind: "unknown", reason };
      const outcome = await deepen(source, repository.commonDir, step);
      throwIfAborted(signal);
      if (outcome === "deepened") break;
      if (timeUp.aborted) return { kind: "unknown", reason: "timed-out" };
      reason = outcome;
      sources.shift();
    }
  }
}

/** A fetch from a shallow mirror succeeds and brings nothing, so only a boundary that moved counts. */
async function deepen(remote: Remote, commonDir: string, commits: number): Promise<"deepened" | UnknownReason> {
  const before = readShallow(commonDir);
  try {
    await remote.deepen(commits);
  } catch (error) {
    if (error instanceof CoppiceError) return "remote-unreachable";
    throw error;
  }
  const after = readShallow(commonDir);
  return [...before].some((oid) => !after.has(oid)) ? "deepened" : "remote-shallow";
}
