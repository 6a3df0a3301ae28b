import { toBuffer, toBytePath, toText } from "../core/paths.js";
import type { Oid } from "../git/objects.js";
import type { Workbench } from "./form/workbench.js";

/** The texts are bytes, as a commit holds them. */
export interface Authorship {
  readonly message: string;
  /** The default is the committer. */
  readonly author?: string;
  readonly encoding?: string;
}

/** Makes a commit in the user's name, with no hook. It may be only in memory until it is published. */
export type Committer = (tree: Oid, parents: readonly Oid[], authorship: Authorship) => Promise<Oid>;

/** Where git knows no user, as on a build box, it commits as Coppice. */
export async function committerOf({ git, objects, settings }: Workbench): Promise<Committer> {
  settings.expect();
  const [user] = await git.lines(["var", "GIT_COMMITTER_IDENT"], { accept: "any" });
  const committer = user ?? `Coppice <coppice@localhost> ${Math.floor(Date.now() / 1000)} +0000`;
  const signs = await settings.signsCommits();
  return async (tree, parents, { message, author = committer, encoding }) => {
    if (!signs) {
      const headers = [`tree ${tree}`, ...parents.map((oid) => `parent ${oid}`)];
      headers.push(`author ${author}`, `committer ${committer}`, ...(encoding ? [`encoding ${encoding}`] : []));
      return objects.add("commit", toBuffer(`${headers.join("\n")}\n\n${message}`));
    }
    await objects.publish({ trees: [tree] });
    const env = { ...variablesOf("AUTHOR", author), ...variablesOf("COMMITTER", committer) };
    const signer = git.with({ env, config: { "i18n.commitEncoding": encoding ?? "UTF-8" } });
    const args = ["commit-tree", "-S", ...parents.flatMap((oid) => ["-p", oid]), tree];
    return (await signer.lines(args, { input: toBuffer(message) })).join();
  };
}

export function authorshipOf(commit: Buffer): Authorship {
  const [headers = "", message = ""] = toBytePath(commit).split(/\n\n(.*)/s);
  const header = (key: string) => new RegExp(`\n${key} ([^\n]*)`).exec(headers)?.[1];
  return { message, author: header("author"), encoding: header("encoding") };
}

function variablesOf(role: string, identity: string): Record<string, string | undefined> {
  const [, name, email, date] = /^(.*?) ?<(.*)> (.*)$/s.exec(toText(identity)) ?? [];
  return { [`GIT_${role}_NAME`]: name, [`GIT_${role}_EMAIL`]: email, [`GIT_${role}_DATE`]: `@${date}` };
}
