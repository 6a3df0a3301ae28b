import { realpathSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError, ifExists } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { type BytePath, namesAlong } from "../core/paths.js";
import { readHead } from "../git/head.js";
import type { IndexFile } from "../git/index-file.js";
import { emptyIndex, readIndex } from "../git/index-reader.js";
import {
  buildIndexTrees,
  type IndexFolder,
  type IndexTrees,
  joinNames,
  type TreeListener,
} from "../git/index-trees.js";
import { type GitLocation, gitAt } from "../git/location.js";
import { ObjectReader } from "../git/object-reader.js";
import { decodeCommit, decodeTree, Mode, type ObjectSink, type Oid } from "../git/objects.js";
import type { Git } from "../git/run.js";
import { type GitSettings, readSettings, standardConfigFiles } from "../git/settings.js";
import { IgnoreChecker, joinRuleFiles } from "./ignore-rules.js";
import { fingerprint } from "./stamp.js";

/** What has been learned about a repository, each part with what tells when it goes stale. */
export interface RepositoryFacts {
  readonly location: GitLocation;
  settings?: GitSettings;
  settingsKey?: string;
  /** The blob of the rules that come from outside the working files. */
  excludes?: Oid;
  indexKey?: string;
  indexTree?: Oid;
  /** The commit that `envFilesInHead` speaks of. */
  head?: Oid;
  envFilesInHead: Record<BytePath, boolean>;
}

export interface RepositoryChanges {
  readonly rules: boolean;
  /** The index, if it has changed. */
  readonly index: IndexTrees | undefined;
  /** Files that may have entered or left HEAD, and so changed their privacy. */
  readonly envFiles: readonly BytePath[];
}

/** Answers what a scan must know of one repository: what it tracks, ignores and has committed. */
export class Repository {
  /** Whether git has been asked anything since `rest`. */
  wasAsked = false;
  private readonly git: Git;
  private index: IndexFile | undefined;
  private keyOfIndex: string | undefined;
  private trees: IndexTrees | undefined;
  private checker: IgnoreChecker | undefined;
  private reader: ObjectReader | undefined;

  constructor(
    readonly facts: RepositoryFacts,
    /** Git itself shrugs off a broken index in a nested repository, and so does a scan. */
    private readonly isNested: boolean,
  ) {
    this.git = gitAt(facts.location);
  }

  static at(location: GitLocation, isNested: boolean): Repository {
    return new Repository({ location, envFilesInHead: {} }, isNested);
  }

  /** Undefined for a nested repository that git cannot open, such as one that a newer git has made. */
  async refresh(sink: ObjectSink, onIndexTree: TreeListener, pace: Pace): Promise<RepositoryChanges | undefined> {
    const mayFail = this.isNested && this.keyOfSettings() !== this.facts.settingsKey;
    if (mayFail && (await this.git.run(["rev-parse", "--git-dir"], { accept: "any" })).exitCode !== 0) return undefined;
    const rules = await this.refreshRules(sink);
    const index = await this.refreshIndex(onIndexTree, pace);
    return { rules, index, envFiles: await this.refreshHead() };
  }

  currentIndex(format = this.facts.settings?.format ?? "sha1"): IndexFile {
    if (this.index !== undefined) return this.index;
    this.keyOfIndex = fingerprint([this.indexPath]);
    try {
      this.index = readIndex(this.indexPath, format);
    } catch (error) {
      if (!this.isNested || !(error instanceof CoppiceError)) throw error;
      this.index = emptyIndex(format);
    }
    return this.index;
  }

  /** The names that the index has in a folder, with slashes between them. */
  trackedIn(path: BytePath): BytePath {
    if (this.trees === undefined) return joinNames(this.currentIndex().children(path === "" ? "" : `${path}/`));
    let folder: IndexFolder | undefined = this.trees.top;
    for (const name of namesAlong(path)) folder = folder?.folders.get(name)?.folder;
    return folder?.names ?? "";
  }

  ignores(paths: readonly BytePath[]): Promise<boolean[]> {
    this.wasAsked = true;
    this.checker ??= new IgnoreChecker(this.git);
    return this.checker.ignores(paths);
  }

  async hasEnvFileInHead(path: BytePath): Promise<boolean> {
    const known = this.facts.envFilesInHead;
    if (Object.keys(known).length === 0) this.facts.head = await this.readHeadCommit();
    known[path] ??= await this.lookUpInHead(path);
    return known[path];
  }

  /** Ends the git processes that a scan has started. */
  async rest(): Promise<void> {
    const { checker, reader } = this;
    this.checker = undefined;
    this.reader = undefined;
    this.wasAsked = false;
    await checker?.close();
    await reader?.close();
  }

  private get indexPath(): string {
    return join(this.facts.location.gitDir, "index");
  }

  private keyOfSettings(): string {
    const { location, settings } = this.facts;
    return fingerprint([...new Set([...standardConfigFiles(location), ...(settings?.sources ?? [])])]);
  }

  private async refreshRules(sink: ObjectSink): Promise<boolean> {
    const { facts } = this;
    const { settings: before, excludes: excludesBefore } = facts;
    const key = this.keyOfSettings();
    if (facts.settings === undefined || key !== facts.settingsKey) {
      this.wasAsked = true;
      facts.settings = await readSettings(facts.location, this.git);
      if (!this.isNested) requireOwnFiles(facts.location, facts.settings);
      facts.settingsKey = key;
    }
    facts.excludes = sink.add(
      "blob",
      joinRuleFiles([facts.settings.excludesFile, join(facts.location.commonDir, "info", "exclude")]),
    );
    return facts.excludes !== excludesBefore || facts.settings.ignoreCase !== before?.ignoreCase;
  }

  private async refreshIndex(onTree: TreeListener, pace: Pace): Promise<IndexTrees | undefined> {
    const key = fingerprint([this.indexPath]);
    if (key === this.facts.indexKey) return undefined;
    if (key !== this.keyOfIndex) this.index = undefined;
    this.trees = await buildIndexTrees(this.currentIndex(), this.trees, onTree, pace);
    this.facts.indexKey = key;
    this.facts.indexTree = this.trees.oid;
    return this.trees;
  }

  private async refreshHead(): Promise<BytePath[]> {
    const paths = Object.keys(this.facts.envFilesInHead);
    if (paths.length === 0 || (await this.readHeadCommit()) === this.facts.head) return [];
    this.facts.envFilesInHead = {};
    return paths;
  }

  private async readHeadCommit(): Promise<Oid | undefined> {
    return (await readHead(this.facts.location, this.git)).commit;
  }

  /** Reads trees only, since a partial clone may lack the blob. */
  private async lookUpInHead(path: BytePath): Promise<boolean> {
    if (this.facts.head === undefined) return false;
    this.wasAsked = true;
    this.reader ??= new ObjectReader(this.git);
    const commit = await this.reader.read(this.facts.head);
    let entry: { mode: number; oid: Oid } | undefined = commit && {
      mode: Mode.tree,
      oid: decodeCommit(commit.content).tree,
    };
    for (const name of namesAlong(path)) {
      const tree = entry?.mode === Mode.tree ? await this.reader.read(entry.oid) : undefined;
      entry = tree && decodeTree(this.currentIndex().format, tree.content).find((child) => child.name === name);
    }
    return entry !== undefined;
  }
}

function requireOwnFiles({ workTree }: GitLocation, { workTree: configured }: GitSettings): void {
  if (configured === undefined || (ifExists(() => realpathSync.native(configured)) ?? workTree) === workTree) return;
  throw new CoppiceError(
    "not-a-project",
    `core.worktree says that the working files of ${workTree} are in ${configured}.`,
    {
      hint: "Unset it, or put a `.git` file that leads to the repository there, and run Coppice in that folder.",
    },
  );
}
