import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ancestorsOf, type BytePath, childOf, onDisk, relativeTo, toBytePath, toText } from "../../core/paths.js";
import { IGNORE_FILE, IgnoreChecker } from "../../files/ignore-rules.js";
import type { Oid } from "../../git/objects.js";
import type { TreeReader } from "../compare.js";
import type { LockedWorkspace } from "../locked-workspace.js";

export interface Candidate {
  readonly path: BytePath;
  readonly isFolder: boolean;
}

/** Which of these paths a checkpoint's own ignore rules ignore. Git judges, in a folder of just those rules. */
export async function ignoredBack(
  held: LockedWorkspace,
  checkpoint: TreeReader,
  ignoreCase: boolean,
  candidates: readonly Candidate[],
): Promise<Set<BytePath>> {
  const ignored = new Set<BytePath>();
  if (candidates.length === 0) return ignored;
  const scratch = mkdtempSync(join(held.ledger.temporaryFolder, "rules-"));
  const tree = toBytePath(join(scratch, "tree"));
  const repositories = await layOutRules(held, checkpoint, tree, candidates);

  for (const [top, { excludes, paths }] of repositories) {
    const excludesFile = join(scratch, "excludes");
    rmSync(excludesFile, { force: true });
    await held.objects.writeTo(excludesFile, excludes, 0o600);
    const workTree = toText(`${tree}/${top}`);
    const config = { "core.excludesFile": excludesFile, "core.ignoreCase": String(ignoreCase) };
    const checker = new IgnoreChecker(held.store.git.with({ cwd: workTree, env: { GIT_WORK_TREE: workTree }, config }));
    const verdicts = await checker.ignores(paths.map((path) => relativeTo(top, path))).finally(() => checker.close());
    for (const [at, path] of paths.entries()) if (verdicts[at]) ignored.add(path);
  }
  rmSync(scratch, { recursive: true });
  return ignored;
}

/** Writes each `.gitignore` above a candidate, and sorts the candidates by the repository that held them. */
async function layOutRules(
  { objects }: LockedWorkspace,
  checkpoint: TreeReader,
  tree: BytePath,
  candidates: readonly Candidate[],
) {
  const repositories = new Map<BytePath, { excludes: Oid; paths: BytePath[] }>();
  const laidOut = new Set<BytePath>();
  for (const { path, isFolder } of candidates) {
    let innermost: { paths: BytePath[] } | undefined;
    let isInFile = false;
    for (const folder of ["", ...ancestorsOf(path).reverse()]) {
      const listing = await checkpoint.listing(folder);
      if (listing === undefined) {
        isInFile = (await checkpoint.entry(folder)) !== undefined;
        break;
      }
      if (!laidOut.has(folder)) {
        laidOut.add(folder);
        mkdirSync(onDisk(tree, folder), { recursive: true });
        if (listing.ignoreFile)
          await objects.writeTo(onDisk(tree, childOf(folder, IGNORE_FILE)), listing.ignoreFile, 0o600);
        if (listing.excludes) repositories.set(folder, { excludes: listing.excludes, paths: [] });
      }
      innermost = repositories.get(folder) ?? innermost;
    }
    // Where the checkpoint had a file, the folder is simply in the way, and no rule speaks of it.
    if (isInFile) continue;
    if (isFolder) mkdirSync(onDisk(tree, path), { recursive: true });
    innermost?.paths.push(path);
  }
  return [...repositories].filter(([, { paths }]) => paths.length > 0);
}
