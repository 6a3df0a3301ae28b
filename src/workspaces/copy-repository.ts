import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Pace } from "../core/pace.js";
import { onDisk, toBytePath } from "../core/paths.js";
import { shareFile } from "../files/durable.js";
import { listNames } from "../files/tree.js";
import { type GitLocation, gitAt, objectFormatOf } from "../git/location.js";
import { ObjectFolder, readShallow } from "../git/object-folder.js";
import type { ObjectFormat } from "../git/objects.js";
import { adoptObjects } from "../store/adopt.js";

/** Settings that describe the source's own git folder, and not how the user works. */
const NOT_COPIED =
  /^(core\.(bare|worktree|repositoryformatversion)$|extensions\.(?!partialclone)|branch\..*\.|remote\..*\.mirror$)/;

const LFS_OBJECTS = "lfs/objects";

/** A key and its value, as bytes. */
export type Setting = readonly [string, string];

export interface RepositoryCopy {
  readonly source: GitLocation;
  readonly gitDir: string;
  /** The prefixes of the refs to copy. */
  readonly refs: readonly string[];
  readonly pace: Pace;
}

/**
 * Makes a git folder with the source's settings, some of its refs, and hard links to its objects.
 * Unlike `git clone`, it links those of a shallow or partial source too, and keeps its remotes.
 */
export async function copyRepository({ source, gitDir, refs, pace }: RepositoryCopy): Promise<void> {
  // The refs are read first, so that all they name is among the objects.
  const [settings, lines] = await Promise.all([
    readLocalSettings(source),
    gitAt(source).lines(["for-each-ref", "--format=%(objectname) %(refname) %(symref)", ...refs]),
  ]);
  for (const folder of ["objects/pack", "refs/heads", "refs/tags"])
    mkdirSync(join(gitDir, folder), { recursive: true });
  writeFileSync(join(gitDir, "HEAD"), "ref: refs/heads/unborn\n");
  writeSettings(gitDir, objectFormatOf(source), settings);
  await linkObjects(source, gitDir, pace);

  const packed = [];
  for (const [oid, ref = "", target] of lines.map((line) => line.split(" "))) {
    if (!target) packed.push(`${oid} ${ref}\n`);
    else {
      mkdirSync(onDisk(toBytePath(gitDir), dirname(ref)), { recursive: true });
      writeFileSync(onDisk(toBytePath(gitDir), ref), `ref: ${target}\n`, "latin1");
    }
  }
  if (packed.length > 0) writeFileSync(join(gitDir, "packed-refs"), packed.join(""), "latin1");
}

/** Adds the source's objects, those of LFS too, to a git folder, and the commits at which its history is cut off. */
export async function linkObjects(source: GitLocation, gitDir: string, pace: Pace): Promise<void> {
  const { shallow } = await adoptObjects(
    source.commonDir,
    new ObjectFolder(join(gitDir, "objects"), objectFormatOf(source)),
    pace,
  );
  await linkAll(join(source.commonDir, LFS_OBJECTS), join(gitDir, LFS_OBJECTS), pace);
  const cuts = [...new Set([...readShallow(gitDir), ...shallow])];
  if (cuts.length > 0) writeFileSync(join(gitDir, "shallow"), `${cuts.join("\n")}\n`);
}

async function linkAll(from: string, to: string, pace: Pace): Promise<void> {
  for (const { name, isFolder } of listNames(from)) {
    mkdirSync(to, { recursive: true });
    await (isFolder ? linkAll : shareFile)(join(from, name), join(to, name), pace);
    await pace.step("linking");
  }
}

/** A remote that is named by a relative path gets an absolute one. */
export async function readLocalSettings(source: GitLocation): Promise<Setting[]> {
  const fields = await gitAt(source).fields(["config", "-z", "--list", "--show-scope", "--no-includes"]);
  return fields.flatMap((field, at): Setting[] => {
    if (at % 2 === 0 || !["local", "worktree"].includes(fields[at - 1] as string)) return [];
    const [, key = "", value = "true"] = /^([^\n]*)(?:\n(.*))?$/s.exec(field) ?? [];
    const path = resolve(toBytePath(source.workTree), value);
    return [[key, /^remote\..*\.(push)?url$/.test(key) && existsSync(onDisk(path, "")) ? path : value]];
  });
}

/** Replaces a git folder's settings, leaving out those that describe the folder that they came from. */
export function writeSettings(gitDir: string, format: ObjectFormat, settings: readonly Setting[]): void {
  const own: Setting[] = [
    ["core.repositoryformatversion", "1"],
    ["core.bare", "false"],
    ["extensions.objectformat", format],
  ];
  const quote = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const encode = ([key, value]: Setting) => {
    const [, section, subsection, name] = /^([^.]+)\.(?:(.*)\.)?([^.]+)$/.exec(key) ?? [];
    return `[${section}${subsection === undefined ? "" : ` ${quote(subsection)}`}]\n\t${name} = ${quote(value)}\n`;
  };
  const all = [...own, ...settings.filter(([key]) => !NOT_COPIED.test(key))];
  writeFileSync(join(gitDir, "config~"), all.map(encode).join(""), "latin1");
  renameSync(join(gitDir, "config~"), join(gitDir, "config"));
}
