import { readdirSync, type Stats } from "node:fs";
import { ifExists } from "../core/errors.js";
import { type BytePath, childOf, isText, onDisk, relativeTo, toText } from "../core/paths.js";
import { type GitLocation, locateCheckout } from "../git/location.js";
import { CACHE_TAG, type Coverage, isEnvFile, requireFewerFiles } from "./coverage.js";
import { type FileNode, type Files, newFile, unpack } from "./file-table.js";
import { IGNORE_FILE } from "./ignore-rules.js";
import { storeFolder } from "./manifest.js";
import { Marks } from "./marks.js";
import { type FolderNode, newFolder } from "./nodes.js";
import { isUnreadable, look, type ReadContext, readFile } from "./read.js";
import type { ReadAhead } from "./read-ahead.js";
import type { Repository } from "./repository.js";
import { fold } from "./spelling.js";
import { NO_STAMP, provesUnchanged, stampOf } from "./stamp.js";
import { listNames } from "./tree.js";
import type { Watcher } from "./watcher.js";

export interface WalkContext extends ReadContext {
  readonly root: BytePath;
  readonly coverage: Coverage;
  readonly maxFiles: number;
  readonly listedFiles: ReadonlySet<BytePath>;
  readonly watcher: Watcher | undefined;
  readonly readAhead: ReadAhead | undefined;
  /** The store and the git folders, as absolute paths. They may lie inside the workspace, under any name. */
  readonly ownFolders: readonly BytePath[];
  /** The git folder that this project's workspaces share. */
  readonly commonDir: string;
  openNested(location: GitLocation): Promise<Repository | undefined>;
}

/** What a folder takes over from the one above it. */
interface Scope {
  readonly repository: Repository;
  readonly repositoryPath: BytePath;
  readonly device: number;
  readonly deep: boolean;
  readonly newRules: boolean;
}

/** A folder while it is being brought up to date. */
interface Visit {
  readonly folder: FolderNode;
  readonly path: BytePath;
  readonly marks: Marks;
  readonly files: Files;
  scope: Scope;
}

interface Found {
  readonly name: BytePath;
  readonly stats: Stats | "unreadable";
  readonly isFolder: boolean;
  ignored: boolean | undefined;
}

/** Names that decide how the rest of their folder is treated. */
const DECISIVE = [".git", IGNORE_FILE, CACHE_TAG];
const NO_MARKS = new Marks();

/** Brings the marked parts of the stat cache up to date, and stores what has changed. */
export class Walk {
  /** Roughly how many small files' worth of work it has done. */
  effort = 0;
  private filesFound = 0;

  constructor(private readonly context: WalkContext) {}

  update(top: FolderNode, stats: Stats, marks: Marks): Promise<void> {
    const repository = top.repository as Repository;
    return this.visit(top, "", stats, marks, {
      repository,
      repositoryPath: "",
      device: stats.dev,
      deep: false,
      newRules: false,
    });
  }

  private async visit(folder: FolderNode, path: BytePath, stats: Stats, marks: Marks, above: Scope): Promise<void> {
    const { root, sink, pace, readAhead } = this.context;
    const scope = { ...above, deep: above.deep || marks.deep, newRules: above.newRules || marks.newRules };
    const relists = marks.relist || DECISIVE.some((name) => marks.mentions(name));
    const files = readAhead?.take(path) ?? unpack(folder.files);
    const visit: Visit = { folder, path, marks, files, scope };
    const names =
      relists || doubtsAll(visit) ? await this.relist(visit, stats) : folder.sealed ? [] : marks.mentioned();
    if (folder.repository) visit.scope = { ...visit.scope, repository: folder.repository, repositoryPath: path };

    const sorted = await this.sortOut(visit, names);
    for (const { isFolder, ignored } of sorted) if (!isFolder && !ignored) this.filesFound++;
    requireFewerFiles(this.filesFound, this.context, `${root}/${path}`);

    for (const found of sorted) {
      const file = await (found.isFolder ? this.examineFolder(visit, found) : this.examineFile(visit, found));
      if (file) files.set(found.name, file);
      else files.delete(found.name);
      const pause = sink.relieve() ?? pace.step("reading");
      if (pause) await pause;
    }
    this.effort += 1 + files.names.length / 50;
    folder.mode = stats.mode;
    folder.files = files.pack(sink.format);
    folder.summary = storeFolder(folder, sink);
  }

  /** Drops what has left the folder, and gives the names that need a look. */
  private async relist(visit: Visit, stats: Stats): Promise<BytePath[]> {
    const { folder, path, files } = visit;
    const { watcher, readAhead } = this.context;
    watcher?.watchFolder(path);
    folder.stamp = stampOf(stats);
    folder.unwatched = stats.dev !== visit.scope.device;
    const listed = folder.ignored ? this.listIgnored(visit) : await this.listAndLearnRules(visit);
    const names = folder.sealed ? [] : listed;

    const present = new Set(names);
    for (const known of [files, folder.folders, folder.verdicts ?? new Map()]) {
      for (const key of known.keys()) if (!present.has(key) && !present.has(key.replace(/\/$/, ""))) known.delete(key);
    }
    const isSettled = (name: BytePath) => !visit.marks.mentions(name) && (files.has(name) || folder.folders.has(name));
    // What was read ahead is tracked, and as fresh as this scan.
    const wasReadAhead = (name: BytePath) => readAhead !== undefined && files.has(name) && !isEnvFile(name);
    return names.filter((name) => !(doubtsAll(visit) ? wasReadAhead(name) : isSettled(name)));
  }

  /** Leaves out the names that cannot matter, so that build output costs no `lstat`. */
  private listIgnored({ folder, path }: Visit): BytePath[] {
    const listed = listNames(onDisk(this.context.root, path));
    folder.sealed = listed.some(({ name }) => name === ".git" || name === CACHE_TAG);
    folder.repository = undefined;
    folder.ignoreFile = undefined;
    folder.verdicts = undefined;
    return listed
      .filter(({ name, isFolder }) => isFolder || this.mayBePrivate(childOf(path, name), name))
      .map(({ name }) => name);
  }

  /** Takes in the folder's `.git` and `.gitignore`. If either has changed, so may all below. */
  private async listAndLearnRules(visit: Visit): Promise<BytePath[]> {
    const { folder, path, marks } = visit;
    const { repository, ignoreFile } = folder;
    const names = ifExists(() => readdirSync(onDisk(this.context.root, path), "latin1")) ?? [];
    folder.sealed = false;
    if (path !== "") folder.repository = names.includes(".git") ? await this.nestedRepository(folder, path) : undefined;

    const ignorePath = childOf(path, IGNORE_FILE);
    const stats = names.includes(IGNORE_FILE) ? look(onDisk(this.context.root, ignorePath)) : undefined;
    const known = marks.names.has(IGNORE_FILE) ? undefined : ignoreFile;
    folder.ignoreFile =
      typeof stats === "object" && stats.isFile() ? await this.read(ignorePath, stats, known) : undefined;

    if (folder.repository !== repository || folder.ignoreFile?.content !== ignoreFile?.content)
      visit.scope = { ...visit.scope, newRules: true };
    if (visit.scope.newRules) folder.verdicts = undefined;
    return names;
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
    const known = folder.repository?.facts.location;
    if (known?.gitDir === location.gitDir && known.workTree === location.workTree) return folder.repository;
    const opened = await this.context.openNested(location);
    folder.unwatched ||= opened === undefined;
    return opened;
  }

  /** Finds which of `names` exist, and which of those git ignores. */
  private async sortOut(visit: Visit, names: readonly BytePath[]): Promise<Found[]> {
    const { folder, path, files } = visit;
    const judgesAll = doubtsAll(visit);
    const found: Found[] = [];
    for (const name of names) {
      const stats = name === ".git" ? undefined : look(onDisk(this.context.root, childOf(path, name)));
      const isFolder = typeof stats === "object" && stats.isDirectory();
      if (!isFolder) folder.folders.delete(name);
      if (stats === undefined) {
        files.delete(name);
        for (const key of [name, `${name}/`]) folder.verdicts?.delete(key);
        continue;
      }
      const file = files.get(name);
      const known = judgesAll
        ? undefined
        : isFolder
          ? folder.folders.get(name)
          : file?.kind === "skipped"
            ? undefined
            : file;
      found.push({ name, stats, isFolder, ignored: folder.ignored || known?.ignored });
      const pause = this.context.pace.step("scanning");
      if (pause) await pause;
    }
    const open = found.filter(({ ignored }) => ignored === undefined);
    if (open.length > 0 || (judgesAll && !folder.ignored)) await this.judge(visit, open);
    return found;
  }

  /** A tracked name is never ignored, in any spelling that git takes for it. Git is asked about each other name once. */
  private async judge(visit: Visit, open: readonly Found[]): Promise<void> {
    const { folder, path, scope } = visit;
    const inRepository = relativeTo(scope.repositoryPath, path);
    if (doubtsAll(visit)) folder.trackedNames = scope.repository.trackedIn(inRepository);
    const spell = scope.repository.facts.settings?.ignoreCase ? fold : (names: BytePath) => names;
    const names = spell(folder.trackedNames).split("/");
    // A file is not tracked for standing where the index has a folder, though a submodule's folder is.
    const [trackedNames, trackedFiles] = [new Set(names), new Set(names.filter((_, at) => names[at + 1] !== ""))];
    const untracked = open.filter(({ name, isFolder }) => !(isFolder ? trackedNames : trackedFiles).has(spell(name)));
    const unasked = untracked.filter((entry) => !folder.verdicts?.has(verdictKey(entry)));
    if (unasked.length > 0) {
      const answers = await scope.repository.ignores(unasked.map(({ name }) => childOf(inRepository, name)));
      folder.verdicts ??= new Map();
      for (const [at, entry] of unasked.entries()) folder.verdicts.set(verdictKey(entry), answers[at] === true);
    }
    for (const entry of untracked) entry.ignored = folder.verdicts?.get(verdictKey(entry));
  }

  private async examineFile(visit: Visit, found: Found): Promise<FileNode | undefined> {
    const { folder, path: parent, files, marks, scope } = visit;
    const { name, stats, ignored = false } = found;
    const path = childOf(parent, name);
    if (ignored && !this.mayBePrivate(path, name)) return undefined;
    if (stats === "unreadable") return unreadable();
    const file = await this.read(path, stats, marks.names.has(name) ? undefined : files.get(name));
    if (file === undefined) return undefined;
    file.ignored = ignored;
    file.private = isEnvFile(name)
      ? !(await scope.repository.hasEnvFileInHead(relativeTo(scope.repositoryPath, path)))
      : ignored || (this.context.listedFiles.has(path) && !folder.trackedNames.split("/").includes(name));
    return file;
  }

  /** Gives something only for a folder that cannot be listed, which is recorded among the files. */
  private async examineFolder(
    { folder: parent, path: parentPath, marks, scope }: Visit,
    found: Found,
  ): Promise<FileNode | undefined> {
    const { name, ignored = false } = found;
    const stats = found.stats as Stats;
    const path = childOf(parentPath, name);
    const { root, coverage, ownFolders } = this.context;
    if ((ignored && coverage.isCache(path)) || ownFolders.includes(`${root}/${path}`)) {
      parent.folders.delete(name);
      return undefined;
    }
    const folder = parent.folders.get(name) ?? newFolder();
    const deep =
      scope.deep || folder.ignored !== ignored || folder.stamp.ino !== stats.ino || folder.stamp === NO_STAMP;
    if (!deep && !scope.newRules && !marks.folders.has(name)) return undefined;
    folder.ignored = ignored;
    try {
      await this.visit(folder, path, stats, marks.folders.get(name) ?? NO_MARKS, { ...scope, deep });
      parent.folders.set(name, folder);
      return undefined;
    } catch (error) {
      if (!isUnreadable(error) || (error as NodeJS.ErrnoException).syscall !== "scandir") throw error;
      parent.folders.delete(name);
      return ignored ? undefined : unreadable();
    }
  }

  private async read(path: BytePath, stats: Stats, known: FileNode | undefined): Promise<FileNode | undefined> {
    const { watcher, readAhead, root, maxFileSize } = this.context;
    watcher?.watchFile(path);
    readAhead?.advance(path);
    if (known && provesUnchanged(known, stats) && stats.size <= maxFileSize) return known;
    const reading = await readFile(onDisk(root, path), stats, this.context);
    if (reading?.entry.kind !== "skipped") this.effort += 1 + stats.size / 65536;
    return reading && newFile(reading.entry, reading.stamp, stats.nlink > 1);
  }

  private mayBePrivate(path: BytePath, name: BytePath): boolean {
    return isEnvFile(name) || this.context.coverage.isListed(path);
  }
}

/** Whether even the names that no mark mentions must be looked at. */
function doubtsAll({ scope, marks }: Visit): boolean {
  return scope.deep || scope.newRules || marks.newIndex;
}

function verdictKey({ name, isFolder }: Found): BytePath {
  return isFolder ? `${name}/` : name;
}

function unreadable(): FileNode {
  return newFile({ kind: "skipped", reason: "unreadable" }, NO_STAMP, false);
}
