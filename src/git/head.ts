import { existsSync, lstatSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { ifExists } from "../core/errors.js";
import { type BytePath, onDisk, toBytePath, toText } from "../core/paths.js";
import { type GitLocation, readLine } from "./location.js";
import type { Oid } from "./objects.js";
import { whileRefsStand } from "./reftable.js";
import type { Git } from "./run.js";

/** Without a branch, HEAD is detached. Without a commit, the branch is unborn. */
export interface Head {
  /** A full ref name, in bytes. */
  readonly branch?: BytePath;
  readonly commit?: Oid;
}

const OID = /^[0-9a-f]{40,64}$/;

/** What the HEAD file holds in a repository whose refs are in a reftable. */
const REFTABLE_STUB = "refs/heads/.invalid";

const rememberHead = whileRefsStand<Head>();

export async function readHead(location: GitLocation, git: Git): Promise<Head> {
  return readHeadFromFiles(location) ?? (await rememberHead(location, () => askForHead(git)));
}

export function sameHead(a: Head | undefined, b: Head | undefined): boolean {
  return a?.branch === b?.branch && a?.commit === b?.commit;
}

export function shortBranch(branch: BytePath): string {
  return toText(branch).replace(/^refs\/heads\//, "");
}

/** False only where there is no ref at or below `prefix`. It starts no git. */
export function mayHaveRefs({ commonDir }: Pick<GitLocation, "commonDir">, prefix: string): boolean {
  if ([prefix, "reftable"].some((path) => existsSync(join(commonDir, path)))) return true;
  return ifExists(() => readFileSync(join(commonDir, "packed-refs")))?.includes(` ${prefix}`) ?? false;
}

/** The commit that `revision` names, if there is one. */
export async function resolveCommit(git: Git, revision: string): Promise<Oid | undefined> {
  const args = ["rev-parse", "--quiet", "--verify", "--end-of-options", `${revision}^{commit}`];
  const [oid] = await git.lines(args, { accept: [0, 1] });
  return oid;
}

/** Spares a git process in the usual cases, and answers undefined in all others. */
function readHeadFromFiles({ gitDir, commonDir }: GitLocation): Head | undefined {
  const head = readLine(join(gitDir, "HEAD"), "latin1") ?? "";
  // Under core.preferSymlinkRefs, HEAD is a link to its branch.
  if (OID.test(head)) return lstatSync(join(gitDir, "HEAD")).isFile() ? { commit: head } : undefined;
  const [, branch] = /^ref: (refs\/heads\/.+)$/.exec(head) ?? [];
  if (branch === undefined || branch === REFTABLE_STUB) return undefined;
  const file = onDisk(toBytePath(commonDir), branch);
  const isLoose = ifExists(() => statSync(file, { throwIfNoEntry: false }))?.isFile();
  const commit = (isLoose ? readLine(file) : undefined) ?? readPackedRef(commonDir, branch);
  return commit === undefined || OID.test(commit) ? { branch, commit } : undefined;
}

function readPackedRef(commonDir: string, ref: BytePath): Oid | undefined {
  const packed = ifExists(() => readFileSync(join(commonDir, "packed-refs")));
  const end = packed?.indexOf(` ${ref}\n`, 0, "latin1") ?? -1;
  return end < 0 ? undefined : packed?.toString("latin1", packed.lastIndexOf("\n", end) + 1, end);
}

async function askForHead(git: Git): Promise<Head> {
  const [[branch], commit] = await Promise.all([
    git.lines(["symbolic-ref", "--quiet", "HEAD"], { accept: [0, 1] }),
    resolveCommit(git, "HEAD"),
  ]);
  return { branch, commit };
}
