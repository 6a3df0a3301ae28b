import { existsSync } from "node:fs";
import { join } from "node:path";
import { mayHaveRefs } from "../git/head.js";
import { type GitLocation, readLine } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import type { Move } from "../store/moves.js";

/**
 * What makes a branch at a commit that the repository has. Starting git would be a third of the time
 * that a spare takes, so in the plain case the ref and its log are written as git would write them.
 */
export function makeBranch(repository: GitLocation, name: string, commit: Oid): Move[] {
  const ref = `refs/heads/${name}`;
  const [file, log] = [join(repository.commonDir, ref), join(repository.commonDir, "logs", ref)];
  const config = readLine(join(repository.commonDir, "config"));
  const isPlain =
    config !== undefined &&
    !/sharedrepository/i.test(config) &&
    !mayHaveRefs(repository, `refs/heads/${name.split("/")[0]}`) &&
    ![`${file}.lock`, log].some(existsSync);
  if (!isPlain) return [{ kind: "branch", repository, ref, commit }];
  const signature = `Coppice <> ${Math.floor(Date.now() / 1000)} +0000`;
  return [
    { kind: "create", path: file, content: `${commit}\n` },
    { kind: "create", path: log, content: `${"0".repeat(commit.length)} ${commit} ${signature}\tcoppice: create\n` },
  ];
}
