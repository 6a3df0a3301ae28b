import { lstatSync } from "node:fs";
import type { Config } from "../core/config.js";
import type { Pace } from "../core/pace.js";
import { type BytePath, childOf, onDisk, toBytePath } from "../core/paths.js";
import type { IndexFolder, TreeListener } from "../git/index-trees.js";
import { type GitLocation, locateCheckout } from "../git/location.js";
import { hashObject } from "../git/objects.js";
import { type Coverage, loadCoverage, requireFewerFiles } from "./coverage.js";
import { isDependable } from "./file-system.js";
import { Marks } from "./marks.js";
import { type FolderNode, foldersOf, NodeReader, newFolder } from "./nodes.js";
import { type ContentSink, look } from "./read.js";
import { ReadAhead } from "./read-ahead.js";
import { Repository } from "./repository.js";
import { looksSame } from "./stamp.js";
import { loadStatCache, type StatCache, saveStatCache, sealOf } from "./stat-cache.js";
import { sweep } from "./sweep.js";
import { Walk } from "./walk.js";
import { Watcher } from "./watcher.js";

/** "auto" watches a workspace that is large enough to gain from it. */
export type WatchMode = boolean | "auto";

export interface ScannerOptions {
  /** The workspace's repository. For a plain folder, the store stands in for the git folder. */
  readonly location: GitLocation;
  readonly config: Config;
  readonly watch: WatchMode;
  readonly storePath: string;
  readonly cacheFile: string;
}

export interface ScanRequest {
  readonly sink: ContentSink;
  readonly pace: Pace;
  /** Check every path, whatever the watcher says. */
  readonly full: boolean;
  /** Hears of the trees of the workspace's own index, when that has changed. */
  readonly onIndexTree: TreeListener;
  /** Files that have been private by `.worktreeinclude`. */
  readonly listedFiles: readonly BytePath[];
}

const WATCH_FROM_FILES = 1000;
/** What starting git costs, and what a new process spends on each entry of a changed index, in small files read. */
const GIT_EFFORT = 200;
const INDEX_ENTRY_EFFORT = 0.1;
/** Saving the cache costs about as much as reading this share of the files again. */
const SAVE_AT_SHARE = 0.01;

/** Keeps one workspace's stat cache true, at the cost of what has changed. */
export class Scanner {
  private readonly root: BytePath;
  private readonly isDependable: boolean;
  private cache: StatCache | undefined;
  private coverage: Coverage | undefined;
  private watcher: Watcher | undefined;
  private mayWatch: boolean;
  private unsavedEffort = 0;

  constructor(private readonly options: ScannerOptions) {
    this.root = toBytePath(options.location.workTree);
    this.isDependable = isDependable(options.location.workTree);
    this.mayWatch = options.watch !== false && this.isDependable;
  }

  get isWatching(): boolean {
    return this.watcher !== undefined;
  }

  get knownFiles(): number {
    return this.cache?.top.summary.files ?? 0;
  }

  async scan(request: ScanRequest): Promise<FolderNode> {
    const repositories = new Set<Repository>();
    try {
      await this.startWatcherIfItPays();
      return await this.update(request, repositories);
    } catch (error) {
      this.forget();
      throw error;
    } finally {
      for (const repository of repositories) {
        if (repository.wasAsked) this.unsavedEffort += GIT_EFFORT;
        await repository.rest();
      }
      if (this.watcher?.isExhausted) this.close();
    }
  }

  /** Files whose stamps have changed. It is safe to call while another scan runs. */
  async findStale(pace: Pace): Promise<BytePath[]> {
    const marks = new Marks();
    if (this.cache)
      await sweep(this.cache.top, marks, { root: this.root, reach: "everything", trustsFolderStamps: true, pace });
    return marks.files();
  }

  /** Those of `paths` that have changed without the watcher hearing of it. */
  missedByWatcher(paths: readonly BytePath[]): BytePath[] {
    const nodes = this.cache && new NodeReader(this.cache.top);
    const stale = paths.filter((path) => {
      const node = nodes?.file(path);
      const stats = look(onDisk(this.root, path));
      return (node?.kind === "file" || node?.kind === "link") && (typeof stats !== "object" || !looksSame(node, stats));
    });
    const heard = this.watcher?.peek();
    return stale.filter((path) => heard?.cover(path) === false);
  }

  get isWorthSaving(): boolean {
    return this.cache !== undefined && this.unsavedEffort > this.cache.top.summary.files * SAVE_AT_SHARE;
  }

  /** Adds the cache's seal, which must be in the store for good before `save`. */
  seal(sink: ContentSink): void {
    if (this.cache) sink.add("tree", sealOf(this.cache, this.hasIndex));
  }

  save(): void {
    if (this.cache) saveStatCache(this.options.cacheFile, this.cache);
    this.unsavedEffort = 0;
  }

  /** Drops all that is in memory, after a failure that may have left it half updated. */
  forget(): void {
    this.cache = undefined;
    this.watcher?.close();
    this.watcher = undefined;
  }

  /** Stops watching for good. Scans still work. */
  close(): void {
    this.mayWatch = false;
    this.watcher?.close();
    this.watcher = undefined;
  }

  private get hasIndex(): boolean {
    return this.options.location.gitDir !== this.options.storePath;
  }

  /** A rename changes no file's stamp, so the cache of a folder that has been moved is still good. */
  private load(sink: ContentSink): StatCache | undefined {
    const { cacheFile, location } = this.options;
    const cache = loadStatCache(cacheFile);
    const facts = cache?.top.repository?.facts;
    if (!cache || !facts || !sink.has(hashObject(sink.format, "tree", sealOf(cache, this.hasIndex)))) return undefined;
    if (facts.location.gitDir !== location.gitDir) return undefined;
    if (facts.location.workTree !== location.workTree)
      cache.top.repository = new Repository({ ...facts, location, settingsKey: undefined }, false);
    return cache;
  }

  /** Waits for the second scan, so that a program that takes one checkpoint never pays for it. */
  private async startWatcherIfItPays(): Promise<void> {
    if (!this.mayWatch || this.watcher || !Watcher.hasRoom) return;
    const files = this.knownFiles;
    if (this.options.watch === "auto" && files < WATCH_FROM_FILES) return;
    this.watcher = await Watcher.start(this.root, files);
    this.mayWatch = this.watcher !== undefined;
  }

  private async update(request: ScanRequest, repositories: Set<Repository>): Promise<FolderNode> {
    const { root, watcher } = this;
    const { sink, pace } = request;
    const { location, config, storePath } = this.options;
    const coverage = await loadCoverage(root, config, this.coverage);
    const cache = this.cache ?? this.load(sink);
    const top = cache?.top ?? { ...newFolder(), repository: Repository.at(location, false) };
    const stats = lstatSync(onDisk(root, ""));

    // With a watcher, no file may be read before its folder is watched.
    const readAhead =
      cache || watcher ? undefined : await ReadAhead.start(top.repository as Repository, sink, coverage.maxFileSize);

    const marks = watcher?.take() ?? new Marks();
    marks.deep ||= coverage.key !== cache?.coverageKey || stats.ino !== top.stamp.ino;
    for (const [path, folder] of foldersOf(top, (folder) => folder === top || folder.summary.volatile)) {
      if (folder.repository) repositories.add(folder.repository);
      await this.markRepositoryChanges(path, folder, marks, request);
    }
    const reach = watcher && !request.full ? "unwatched" : "everything";
    if (!marks.deep) await sweep(top, marks, { root, reach, trustsFolderStamps: this.isDependable, pace });

    const walk = new Walk({
      root,
      coverage,
      watcher,
      sink,
      pace,
      maxFileSize: coverage.maxFileSize,
      maxFiles: config.maxFiles,
      readAhead,
      listedFiles: new Set(request.listedFiles),
      ownFolders: [storePath, location.gitDir, location.commonDir].map(toBytePath),
      commonDir: location.commonDir,
      openNested: async (nested) => {
        const repository = Repository.at(nested, true);
        repositories.add(repository);
        return (await repository.refresh(sink, () => {}, pace)) && repository;
      },
    });
    if (!marks.isEmpty) await walk.update(top, stats, marks);
    requireFewerFiles(top.summary.files, config, root);
    this.unsavedEffort += walk.effort;
    this.coverage = coverage;
    this.cache = { top, coverageKey: coverage.key };
    return top;
  }

  /** No watcher looks into a `.git`, so every scan asks each repository what is new. */
  private async markRepositoryChanges(
    path: BytePath,
    folder: FolderNode,
    marks: Marks,
    request: ScanRequest,
  ): Promise<void> {
    const { repository } = folder;
    if (repository === undefined) return;
    const { workTree, gitDir } = repository.facts.location;
    const hasMoved = toBytePath(workTree) !== `${this.root}/${path}`;
    if (path !== "" && (hasMoved || locateCheckout(workTree)?.gitDir !== gitDir)) {
      marks.at(path).relist = true;
      return;
    }
    const changes = await repository.refresh(request.sink, path === "" ? request.onIndexTree : () => {}, request.pace);
    if (changes === undefined) folder.repository = undefined;
    if (changes?.rules !== false) marks.at(path).newRules = true;
    if (changes === undefined) return;
    marks.markFiles(changes.envFiles.map((file) => childOf(path, file)));
    if (changes.index === undefined) return;
    this.unsavedEffort += GIT_EFFORT + changes.index.index.size * INDEX_ENTRY_EFFORT;
    markTrackedChanges(path, folder, changes.index.top, marks);
  }
}

function markTrackedChanges(path: BytePath, folder: FolderNode, indexed: IndexFolder | undefined, marks: Marks): void {
  if (folder.trackedNames !== (indexed?.names ?? "")) marks.at(path).newIndex = true;
  for (const [name, child] of folder.folders) {
    if (child.repository || child.ignored || child.sealed) continue;
    markTrackedChanges(childOf(path, name), child, indexed?.folders.get(name)?.folder, marks);
  }
}
