import { readFileSync } from "node:fs";
import { type Capture, capture } from "../checkpoints/capture.js";
import { compare } from "../checkpoints/compare.js";
import type { LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { isSystemError } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { ancestorsOf, type BytePath, isText, onDisk, toBytePath, toText } from "../core/paths.js";
import { isContent } from "../files/entry.js";
import { listFolder } from "../files/manifest.js";
import { look, STREAM_ABOVE } from "../files/read.js";
import { layerName } from "../git/index-trees.js";
import { type GitLocation, gitAt } from "../git/location.js";
import { decodeCommit, hashObject, type ObjectFormat, type Oid } from "../git/objects.js";

/** How the working files differ from HEAD, as git would count it, untracked files included. */
export interface Edits {
  readonly paths: readonly BytePath[];
  readonly additions: number;
  readonly deletions: number;
}

/** Where to look. Without `tracked`, git looks at every tracked file. */
export interface Suspects {
  readonly tracked?: readonly BytePath[];
  readonly added: readonly BytePath[];
  /** They count as changed files even where the disk equals HEAD. */
  readonly staged: readonly BytePath[];
}

const MOST_PATHSPECS = 200;

/** A text that is equal while the edits are, and for when it is new, the paths that differ from HEAD. */
export async function surveyEdits(
  held: LockedWorkspace,
  known: string | undefined,
): Promise<{ key: string; suspects?: Suspects }> {
  const present = await capture(held, { full: false });
  const { files, git } = present.snapshot;
  const key = [files.tree, git?.index, git?.head.commit].join();
  return { key, suspects: key === known ? undefined : await findSuspects(held, present) };
}

/** For a workspace that has no stat cache, which would cost more to make than git takes. */
export async function askForSuspects(location: GitLocation): Promise<Suspects> {
  const [added, staged] = await Promise.all([
    gitAt(location).fields(["ls-files", "-z", "--others", "--exclude-standard"]),
    gitAt(location).fields(["diff-index", "-z", "--cached", "--name-only", "HEAD", "--"], { accept: "any" }),
  ]);
  return { added, staged };
}

export async function countEdits(
  location: GitLocation,
  base: { readonly commit: Oid | undefined; readonly format: ObjectFormat },
  { tracked, added, staged }: Suspects,
  pace: Pace,
): Promise<Edits> {
  const counts = new Map<BytePath, [additions: number, deletions: number]>();
  if (tracked?.length !== 0) {
    const only = tracked && tracked.length <= MOST_PATHSPECS && tracked.every(isText) ? tracked.map(toText) : [];
    const from = base.commit ?? hashObject(base.format, "tree", Buffer.alloc(0));
    const git = gitAt(location).with({ env: { GIT_LITERAL_PATHSPECS: "1" } });
    for (const line of await git.fields(["diff-index", "--numstat", "-z", "--no-renames", from, "--", ...only])) {
      const [, additions, deletions, path = ""] = /^(\S+)\t(\S+)\t(.*)$/s.exec(line) ?? [];
      counts.set(path, [Number(additions) || 0, Number(deletions) || 0]);
    }
  }
  const root = toBytePath(location.workTree);
  for (const path of added) {
    if (!counts.has(path)) counts.set(path, [countLines(onDisk(root, path)), 0]);
    await pace.step("reading");
  }
  for (const path of staged) if (!counts.has(path)) counts.set(path, [0, 0]);
  const total = (column: 0 | 1) => [...counts.values()].reduce((sum, count) => sum + count[column], 0);
  return { paths: [...counts.keys()], additions: total(0), deletions: total(1) };
}

async function findSuspects({ objects, checkout }: LockedWorkspace, { snapshot, nodes }: Capture): Promise<Suspects> {
  const layers = snapshot.git && (await listFolder(objects, { tree: snapshot.git.index })).folders;
  // In a sparse checkout every absent file would be a suspect.
  if (checkout && [...(layers?.keys() ?? [])].some((name) => name !== layerName(0))) return askForSuspects(checkout);
  const commit = snapshot.git?.head.commit;
  const head = commit === undefined ? undefined : { tree: decodeCommit(await objects.read(commit)).tree };
  const [tracked, added]: [BytePath[], BytePath[]] = [[], []];
  for (const { path, before, after } of await compare(objects, head, { tree: snapshot.files.tree })) {
    if (ancestorsOf(path).some((folder) => nodes.folder(folder)?.repository)) continue;
    if (isContent(before)) tracked.push(path);
    else if (nodes.folder(path)?.repository) added.push(`${path}/`);
    else if (isContent(after) && !nodes.file(path)?.ignored) added.push(path);
  }
  const staged = (await compare(objects, head, layers?.get(layerName(0))))
    .filter(({ after }) => isContent(after))
    .map(({ path }) => path);
  return { tracked, added, staged };
}

/** None for what is binary, large, unreadable or no file. */
function countLines(path: string | Buffer): number {
  const stats = look(path);
  if (typeof stats !== "object" || !stats.isFile() || stats.size > STREAM_ABOVE) return 0;
  try {
    const text = readFileSync(path, "latin1");
    return text.includes("\0") ? 0 : (text.match(/\n|[^\n]$/g)?.length ?? 0);
  } catch (error) {
    if (isSystemError(error)) return 0;
    throw error;
  }
}
