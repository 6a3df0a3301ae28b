import { CoppiceError } from "../core/errors.js";
import { toBuffer, toText } from "../core/paths.js";
import type { Oid } from "../git/objects.js";
import type { Git } from "../git/run.js";
import { ADOPT_HINT, short } from "./anchor.js";
import { type Conflict, carryChange } from "./form/carry.js";
import type { Workbench } from "./form/workbench.js";

export interface Replayed {
  readonly kind: "replayed";
  readonly head: Oid;
  readonly replayed: number;
  readonly dropped: number;
}

export interface Range {
  readonly anchor: Oid;
  readonly head: Oid;
  readonly onto: Oid;
}

/** Makes the commits after the anchor again on `onto`, as `git rebase` would, with no work tree and no hook. */
export async function replay(bench: Workbench, range: Range): Promise<Replayed | (Conflict & { commit: Oid })> {
  const { git, objects, held } = bench;
  await requirePlainMerges(git, range);
  const { anchor, head, onto } = range;
  const listing = ["rev-list", "--reverse", "--topo-order", "--no-merges", "--cherry-mark", "--right-only"];
  const lines = await git.lines([...listing, `${onto}...${head}`, `^${anchor}`, "--"]);
  const committer = await committerOf(git);
  let [tip, replayed] = [onto, 0];
  for (const commit of lines.filter((line) => !line.startsWith("=")).map((line) => line.slice(1))) {
    const { tree, parents } = await objects.commit(commit);
    const [before, current] = [await objects.treeOf(parents[0]), await objects.treeOf(tip)];
    const merged = await carryChange(bench, before, tree, current);
    if (merged.kind === "conflict") return { ...merged, commit };
    if (merged.result === current && before !== tree) continue;
    tip = parents[0] === tip ? commit : await recommit(committer, commit, merged.result, tip);
    replayed++;
    await held.pace.step("writing");
  }
  return { kind: "replayed", head: tip, replayed, dropped: lines.length - replayed };
}

export interface Committer {
  readonly git: Git;
  /** The flags for `git commit-tree`, which does not sign by itself. */
  readonly signing: readonly string[];
}

/** Commits as the user does. Where git knows no user, as on a build box, it commits as Coppice. */
export async function committerOf(git: Git): Promise<Committer> {
  const [identity, [signs]] = await Promise.all([
    git.run(["var", "GIT_COMMITTER_IDENT"], { accept: "any" }),
    git.lines(["config", "--type=bool", "commit.gpgSign"], { accept: [0, 1] }),
  ]);
  const config = identity.exitCode === 0 ? undefined : { "user.name": "Coppice", "user.email": "coppice@localhost" };
  return { git: git.with({ config }), signing: signs === "true" ? ["-S"] : [] };
}

async function recommit({ git, signing }: Committer, original: Oid, tree: Oid, parent: Oid): Promise<Oid> {
  const show = [
    "log",
    "-1",
    "-z",
    "--no-show-signature",
    "--encoding=UTF-8",
    "--date=raw",
    "--format=%an%x00%ae%x00%ad%x00%B",
  ];
  const [name = "", email = "", date = "", message = ""] = await git.fields([...show, original, "--"]);
  const env = { GIT_AUTHOR_NAME: toText(name), GIT_AUTHOR_EMAIL: toText(email), GIT_AUTHOR_DATE: `@${date}` };
  const [commit] = await git
    .with({ env, config: { "i18n.commitEncoding": "UTF-8" } })
    .lines(["commit-tree", ...signing, "-p", parent, tree], { input: toBuffer(message) });
  return commit as Oid;
}

/** A replay leaves merges out, and would silently lose what was written in one. */
async function requirePlainMerges(git: Git, { anchor, head, onto }: Range): Promise<void> {
  for (const merge of await git.lines(["rev-list", "--min-parents=2", head, `^${anchor}`, `^${onto}`, "--"])) {
    const own = await git.run([
      "show",
      "--remerge-diff",
      "--no-show-signature",
      "--format=",
      "--name-only",
      merge,
      "--",
    ]);
    if (own.stdout.length === 0) continue;
    throw new CoppiceError(
      "refused",
      `Merge commit ${short(merge)} holds changes of its own, which a rebase would lose.`,
      {
        hint: `Merge the new base with git, or rebase by hand; then ${ADOPT_HINT}.`,
      },
    );
  }
}
