import { lstatSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { LockedWorkspace } from "../../checkpoints/locked-workspace.js";
import { ifExists } from "../../core/errors.js";
import { Pace } from "../../core/pace.js";
import { toBuffer, toBytePath } from "../../core/paths.js";
import { deleteTree, listNames } from "../../files/tree.js";
import type { Head } from "../../git/head.js";
import { readShallow } from "../../git/object-folder.js";
import type { ObjectFormat } from "../../git/objects.js";
import { readLocalSettings, writeSettings } from "../../workspaces/copy-repository.js";

/** What a worker's git folder is made from. All text is bytes, one character per byte. */
export interface GitFolder {
  readonly format: ObjectFormat;
  readonly settings: readonly (readonly [string, string])[];
  /** By path. */
  readonly files: Readonly<Record<string, string>>;
}

/** By which the files of a git folder are known to be as Coppice left them. */
export interface Stamps {
  readonly index?: string;
  readonly config?: string;
}

/** The settings that say how to read the working files, and who commits. None of them leads to another repository. */
const CARRIED =
  /^(user\.(name|email)|core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile|attributesfile))$/;

/**
 * A repository that has the project's history, branches and tags, and shares nothing that can be
 * written: it reads objects from the store and the project, and keeps its own.
 */
export async function describeGitFolder(
  { checkout, store }: LockedWorkspace,
  head: Head | undefined,
): Promise<GitFolder | undefined> {
  if (checkout === undefined || head === undefined) return undefined;
  const { git, commonDir } = checkout;
  const [refs, settings] = await Promise.all([
    git.lines(["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags"]),
    readLocalSettings(checkout),
  ]);
  const { branch, commit } = head;
  const otherRefs = refs.filter((line) => !isInTheWay(line.slice(line.indexOf(" ") + 1), branch));
  const shallow = [...new Set([...readShallow(store.path), ...readShallow(commonDir)])];
  const copyOf = (path: string) => ifExists(() => readFileSync(join(commonDir, path), "latin1")) ?? "";
  const files = {
    HEAD: lines([branch === undefined ? `${commit}` : `ref: ${branch}`]),
    "packed-refs": lines(branch && commit ? [...otherRefs, `${commit} ${branch}`] : otherRefs),
    "objects/info/alternates": lines([store.objects.path, join(commonDir, "objects")].map(toBytePath)),
    "info/exclude": copyOf("info/exclude"),
    "info/attributes": copyOf("info/attributes"),
    ...(shallow.length > 0 && { shallow: lines(shallow) }),
  };
  return { format: store.format, settings: settings.filter(([key]) => CARRIED.test(key)), files };
}

/** Whatever earlier tests did to the git folder goes. Only the files that still have their `stamps` are kept, for speed. */
export async function writeGitFolder(checkout: string, git: GitFolder | undefined, stamps: Stamps = {}): Promise<void> {
  const folder = join(checkout, ".git");
  const now: Stamps = git ? stampsOf(checkout, git) : {};
  const kept: string[] = (["index", "config"] as const).filter((name) => now[name] && now[name] === stamps[name]);
  const stale =
    kept.length > 0 ? listNames(folder).flatMap(({ name }) => (kept.includes(name) ? [] : `/${name}`)) : [""];
  for (const path of stale) await deleteTree(toBytePath(folder) + path, new Pace());
  if (git === undefined) return;
  for (const path of ["objects/info", "objects/pack", "refs/heads", "refs/tags", "info", "hooks"])
    mkdirSync(join(folder, path), { recursive: true });
  for (const [path, content] of Object.entries(git.files)) writeFileSync(join(folder, path), toBuffer(content));
  if (!kept.includes("config")) writeSettings(folder, git.format, git.settings);
}

export function stampsOf(checkout: string, git: GitFolder | undefined): Stamps {
  const look = (path: string) => lstatSync(join(checkout, ".git", path), { throwIfNoEntry: false });
  const isFolder = look("")?.isDirectory();
  const stampOf = (name: string, more = "") => {
    const stats = isFolder ? look(name) : undefined;
    return stats && `${stats.ino} ${stats.size} ${stats.ctimeMs}${more}`;
  };
  return { index: stampOf("index"), config: stampOf("config", JSON.stringify([git?.format, git?.settings])) };
}

function isInTheWay(ref: string, branch: string | undefined): boolean {
  return branch !== undefined && (`${ref}/`.startsWith(`${branch}/`) || branch.startsWith(`${ref}/`));
}

function lines(items: readonly string[]): string {
  return items.map((item) => `${item}\n`).join("");
}
