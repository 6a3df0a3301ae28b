import { readdirSync, type Stats } from "node:fs";
import { ifExists } from "../core/errors.js";
import { type BytePath, childOf, isText, onDisk, relativeTo, toBytePath, toText } from "../core/paths.js";
import { digestNames } from "../git/index-trees.js";
import { type GitLocation, locateCheckout } from "../git/location.js";
import { CACHE_TAG, type Coverage, isEnvFile } from "./coverage.js";
import { IGNORE_FILE } from "./ignore-rules.js";
import { storeFolder } from "./manifest.js";
import { Marks } from "./marks.js";
import { type FileNode, type FolderNode, type Node, newFile, newFolder } from "./nodes.js";
import { isUnreadable, look, type ReadContext, readFile } from "./read.js";
import type { Repository } from "./repository.js";
import { NO_STAMP, provesUnchanged, stampOf } from "./stamp.js";
import type { Watcher } from "./watcher.js";

export interface WalkContext extends ReadContext {
  readonly root: BytePath;
  readonly coverage: Coverage;
  readonly watcher: Watcher | undefined;
  /** Folders that are never part of this workspace, such as the store. */
  readonly foreignFolders: ReadonlySet<BytePath>;
  /** The git folder that this project's workspaces share. */
  readonly commonDir: string;
  openNested(location: GitLocation): Promise<Repository>;
}

/** What a folder takes over from the one above it. */
interface Scope {
  readonly repository: Repository;
  readonly repositoryPath: BytePath;
  readonly device: number;
  readonly deep: boolean;
  readonly newRules: boolean;
}

interface Found {
  readonly name: BytePath;
  readonly stats: Stats | "unreadable";
  ignored?: boolean;
}

/** Names that decide how the rest of their folder is treated. */
const DECISIVE = [".git", IGNORE_FILE, CACHE_TAG];
const NO_MARKS = new Marks();

/** Brings the marked parts of the stat cache up to date, and stores what has changed. */
export class Walk {
  /** Roughly how many small files' worth of work it has done. */
  effort = 0;

  constructor(private readonly context: WalkContext) {}

  async update(top: FolderNode, stats: Stats, marks: Marks): Promise<void> {
    const scope = {
      repository: top.repository as Repository,
      repositoryPath: "",
      device: stats.dev,
      deep: false,
      newRules: false,
    };
    await this.visit(top, "", stats, marks, scope);
  }

  private async visit(folder: FolderNode, path: BytePath, stats: Stats, marks: Marks, above: Scope): Promise<void> {
    let scope = { ...above, deep: above.deep || marks.deep, newRules: above.newRules || marks.newRules };
    const relists =
      scope.deep ||
      scope.newRules ||
      marks.relist ||
      DECISIVE.some((name) => marks.names.has(name) || marks.folders.has(name));
    let names = folder.sealed ? [] : [...new Set([...marks.names, ...marks.folders.keys()])];
    if (relists) {
      this.context.watcher?.watchFolder(path);
      folder.stamp = stampOf(stats);
      folder.unwatched = stats.dev !== scope.device;
      names = folder.ignored ? this.listIgnored(folder, path) : this.list(path);
      scope = await this.learnRules(folder, path, names, marks, scope);
      if (folder.sealed) names = [];
      forgetAllBut(folder, names);
    }
    if (folder.repository) scope = { ...scope, repository: folder.repository, repositoryPath: path };
    folder.mode = stats.mode;

    for (const found of await this.sortOut(folder, path, names, relists, scope)) {
      const node = await this.examine(folder, childOf(path, found.name), found, marks, scope);
      if (node) folder.children.set(found.name, node);
      else folder.children.delete(found.name);
      const pause = this.context.sink.relieve() ?? this.context.pace.step("reading");
      if (pause) await pause;
    }
    folder.summary = storeFolder(folder, this.context.sink);
  }

  private list(path: BytePath): BytePath[] {
    this.effort++;
    return ifExists(() => readdirSync(onDisk(this.context.root, path), "latin1")) ?? [];
  }

  /** Leaves out the names that cannot matter, so that build output costs no `lstat`. */
  private listIgnored(folder: FolderNode, path: BytePath): BytePath[] {
    this.effort++;
    const options = { withFileTypes: true, encoding: "buffer" as BufferEncoding } as const;
    const entries = ifExists(() => readdirSync(onDisk(this.context.root, path), options)) ?? [];
    const listed = entries.map((entry) => ({ name: toBytePath(entry.name), isFolder: entry.isDirectory() }));
    folder.sealed = listed.some(({ name }) => name === ".git" || name === CACHE_TAG);
    return listed
      .filter(({ name, isFolder }) => isFolder || this.mayBePrivate(childOf(path, name), name))
      .map(({ name }) => name);
  }

  /** Takes in the folder's `.git` and `.gitignore`. If either has changed, so may all below. */
  private async learnRules(
    folder: FolderNode,
    path: BytePath,
    names: BytePath[],
    marks: Marks,
    scope: Scope,
  ): Promise<Scope> {
    const { repository, ignoreFile } = folder;
    if (folder.ignored) {
      folder.repository = undefined;
      folder.ignoreFile = undefined;
      folder.verdicts = undefined;
      return scope;
    }
    folder.sealed = false;
    if (path !== "") folder.repository = names.includes(".git") ? await this.nestedRepository(folder, path) : undefined;
    const ignorePath = childOf(path, IGNORE_FILE);
    const stats = names.includes(IGNORE_FILE) ? look(onDisk(this.context.root, ignorePath)) : undefined;
    const known = marks.names.has(IGNORE_FILE) ? undefined : ignoreFile;
    folder.ignoreFile =
      typeof stats === "object" && stats.isFile() ? await this.read(ignorePath, stats, known) : undefined;

    const newRules =
      scope.newRules || folder.repository !== repository || folder.ignoreFile?.content !== ignoreFile?.content;
    if (newRules) folder.verdicts = undefined;
    return { ...scope, newRules };
  }

  private async nestedRepository(folder: FolderNode, path: BytePath): Promise<Repository | undefined> {
    const absolute = `${this.context.root}/${path}`;
    // Git cannot be started in a folder whose name is not text; it then counts as a plain one.
    const location = isText(absolute) ? locateCheckout(toText(absolute)) : undefined;
    if (location === undefined) {
      folder.unwatched = true;
      return undefined;
    }
    if (location.commonDir === this.context.commonDir) {
      // Another workspace of this project has checkpoints of its own.
      folder.sealed = true;
      return undefined;
    }
    return folder.repository?.facts.location.gitDir === location.gitDir
      ? folder.repository
      : this.context.openNested(location);
  }

  /** Finds which of `names` exist, and which of those git ignores. */
  private async sortOut(
    folder: FolderNode,
    path: BytePath,
    names: BytePath[],
    relists: boolean,
    scope: Scope,
  ): Promise<Found[]> {
    const found: Found[] = [];
    for (const name of names) {
      const stats = name === ".git" ? undefined : look(onDisk(this.context.root, childOf(path, name)));
      const known = folder.children.get(name);
      if (stats === undefined) {
        folder.children.delete(name);
        folder.verdicts?.delete(name);
        folder.verdicts?.delete(`${name}/`);
        continue;
      }
      const isSettled =
        !relists && known !== undefined && known.kind !== "skipped" && (known.kind === "folder") === isFolder(stats);
      found.push({ name, stats, ignored: folder.ignored || (isSettled ? known.ignored : undefined) });
      const pause = this.context.pace.step("scanning");
      if (pause) await pause;
    }
    const open = found.filter(({ ignored }) => ignored === undefined);
    if (open.length === 0 && (folder.ignored || !relists)) return found;

    const inRepository = relativeTo(scope.repositoryPath, path);
    const tracked = scope.repository.trackedIn(inRepository);
    if (relists) folder.trackedNames = digestNames(tracked);
    const trackedNames = new Set(tracked.map(({ name }) => name));
    const untracked = open.filter(({ name }) => !trackedNames.has(name));
    const unasked = untracked.filter((entry) => !folder.verdicts?.has(verdictKey(entry)));
    if (unasked.length > 0) {
      const answers = await scope.repository.ignores(unasked.map(({ name }) => childOf(inRepository, name)));
      folder.verdicts ??= new Map();
      for (const [at, entry] of unasked.entries()) folder.verdicts.set(verdictKey(entry), answers[at] === true);
    }
    for (const entry of untracked) entry.ignored = folder.verdicts?.get(verdictKey(entry));
    return found;
  }

  private async examine(
    parent: FolderNode,
    path: BytePath,
    found: Found,
    marks: Marks,
    scope: Scope,
  ): Promise<Node | undefined> {
    const { name, stats, ignored = false } = found;
    const known = parent.children.get(name);
    if (isFolder(stats))
      return this.examineFolder(known, path, stats as Stats, ignored, marks.folders.get(name), scope);
    if (ignored && !this.mayBePrivate(path, name)) return undefined;
    if (stats === "unreadable") return unreadable();

    const isCurrent = known?.kind !== "folder" && !marks.names.has(name);
    const file = await this.read(path, stats, isCurrent ? known : undefined);
    if (file === undefined) return undefined;
    file.ignored = ignored;
    file.private = isEnvFile(name)
      ? !(await scope.repository.hasEnvFileInHead(relativeTo(scope.repositoryPath, path)))
      : ignored;
    return file;
  }

  private async examineFolder(
    known: Node | undefined,
    path: BytePath,
    stats: Stats,
    ignored: boolean,
    marks: Marks | undefined,
    scope: Scope,
  ): Promise<Node | undefined> {
    if ((ignored && this.context.coverage.isCache(path)) || this.context.foreignFolders.has(path)) return undefined;
    const folder = known?.kind === "folder" ? known : newFolder();
    const deep = scope.deep || folder !== known || folder.ignored !== ignored || folder.stamp.ino !== stats.ino;
    if (!deep && !scope.newRules && marks === undefined) return folder;
    folder.ignored = ignored;
    try {
      await this.visit(folder, path, stats, marks ?? NO_MARKS, { ...scope, deep });
      return folder;
    } catch (error) {
      if (!isUnreadable(error) || (error as NodeJS.ErrnoException).syscall !== "scandir") throw error;
      return ignored ? undefined : unreadable();
    }
  }

  private async read(path: BytePath, stats: Stats, known: FileNode | undefined): Promise<FileNode | undefined> {
    this.context.watcher?.watchFile(path);
    if (known && provesUnchanged(known, stats)) return known;
    const reading = await readFile(onDisk(this.context.root, path), stats, this.context);
    if (reading?.entry.kind !== "skipped") this.effort += 1 + stats.size / 65536;
    return reading && newFile(reading.entry, reading.stamp, stats.nlink > 1);
  }

  private mayBePrivate(path: BytePath, name: BytePath): boolean {
    return isEnvFile(name) || this.context.coverage.isListed(path);
  }
}

function isFolder(stats: Found["stats"]): boolean {
  return stats !== "unreadable" && stats.isDirectory();
}

function verdictKey({ name, stats }: Found): BytePath {
  return isFolder(stats) ? `${name}/` : name;
}

function unreadable(): FileNode {
  return newFile({ kind: "skipped", reason: "unreadable" }, NO_STAMP, false);
}

function forgetAllBut(folder: FolderNode, names: readonly BytePath[]): void {
  if (folder.children.size === 0 && folder.verdicts === undefined) return;
  const present = new Set(names);
  for (const name of folder.children.keys()) if (!present.has(name)) folder.children.delete(name);
  for (const key of folder.verdicts?.keys() ?? [])
    if (!present.has(key.replace(/\/$/, ""))) folder.verdicts?.delete(key);
}
