import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CoppiceError, ifExists } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { replaceFile, syncPath, writeSynced } from "../files/durable.js";
import { ObjectFolder, readShallow } from "../git/object-folder.js";
import { KeptReader } from "../git/object-reader.js";
import type { ObjectFormat } from "../git/objects.js";
import { Git, NO_FILE } from "../git/run.js";
import { adoptObjects, type Boundaries, isPartial } from "./adopt.js";
import { type WaitOptions, withLock } from "./lock.js";
import { mendSwap } from "./swap.js";

export const STORE_FORMAT = 1;

interface Identity {
  readonly format: number;
  readonly objectFormat: ObjectFormat;
  /** Whatever removes objects must change it, for an open project assumes that none ever goes. */
  readonly id: string;
}

const IDENTITY_FILE = "coppice.json";
const OBJECTS_LOCK = "objects.lock";
const HEAD = "ref: refs/heads/unused\n";

/** The user's own git settings must not colour a diff, or sign or filter anything, in the store. */
const SEALED = {
  env: {
    GIT_CONFIG_GLOBAL: NO_FILE,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_ATTR_NOSYSTEM: "1",
    GIT_CONFIG_COUNT: undefined,
    GIT_CONFIG_PARAMETERS: undefined,
  },
  config: { "core.attributesFile": NO_FILE },
};

/** The bare git repository that holds a project's checkpoints. */
export class Store {
  readonly id: string;
  readonly format: ObjectFormat;
  readonly objects: ObjectFolder;
  readonly git: Git;
  readonly reader: KeptReader;
  /** For what is written while objects are kept and no workspace is locked. `gc` empties it. */
  readonly scratchFolder: string;

  private constructor(
    readonly path: string,
    identity: Identity,
  ) {
    this.id = identity.id;
    this.scratchFolder = join(path, "tmp");
    this.format = identity.objectFormat;
    this.objects = new ObjectFolder(join(path, "objects"), this.format);
    this.git = new Git({ cwd: path, ...SEALED }).with({ env: { GIT_DIR: path } });
    this.reader = new KeptReader(this.git);
  }

  /** The store at `path`, if there is one. `known` is kept if that is still what is there. */
  static open(path: string, known?: Store): Store | undefined {
    const identity = readIdentity(path);
    if (identity) mendSwap(join(path, "objects"));
    if (known && known.id === identity?.id) return known;
    void known?.close();
    return identity && new Store(path, identity);
  }

  /** Safe to repeat and to interrupt: the store exists only once its identity is written, last. */
  static async create(
    path: string,
    objectFormat: ObjectFormat,
    commonDir: string | undefined,
    options: WaitOptions,
  ): Promise<Store> {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    const store = new Store(path, { format: STORE_FORMAT, objectFormat, id: randomUUID() });
    return store.exclusively(options, async () => {
      const existing = Store.open(path);
      if (existing) return existing;
      for (const folder of ["objects/pack", "refs", "workspaces"]) mkdirSync(join(path, folder), { recursive: true });
      await Promise.all([writeSynced(join(path, "HEAD"), HEAD), store.writeConfig(false)]);
      if (commonDir !== undefined)
        await store.writeBoundaries(await adoptObjects(commonDir, store.objects, new Pace(options)));
      await store.writeIdentity(store.id);
      await syncPath(dirname(path));
      return store;
    });
  }

  /** Holds the lock that all workspaces share. Keep it short. */
  exclusively<T>(options: WaitOptions, work: () => Promise<T>): Promise<T> {
    return withLock(join(this.path, "store.lock"), "The store", options, work);
  }

  /** No object is removed during `work`. Open the store again inside it, since some may have been before. */
  keepingObjects<T>(options: WaitOptions, work: () => Promise<T>): Promise<T> {
    return withLock(join(this.path, OBJECTS_LOCK), "The store", { ...options, shared: true }, work);
  }

  /** Runs `work` while no workspace is locked. Every process then forgets what it knew of the objects. */
  replacingObjects<T>(options: WaitOptions, work: () => Promise<T>): Promise<T> {
    return withLock(join(this.path, OBJECTS_LOCK), "The store", options, async () => {
      await this.exclusively({}, () => this.writeIdentity(randomUUID()));
      // NFS and Windows cannot delete a pack that is still open.
      return work().finally(() => this.close());
    });
  }

  /** Frees what it holds open. It can still be used. */
  close(): Promise<void> {
    this.objects.close();
    return this.reader.close();
  }

  /** Records where history stops and whether objects may be absent, as the project has it. */
  async mirrorBoundaries(boundaries: Boundaries): Promise<void> {
    if (boundaries.shallow.length > 0 || boundaries.isPartial)
      await this.exclusively({}, () => this.writeBoundaries(boundaries));
  }

  /** Those of git's own files that are not as Coppice writes them, each with its repair. */
  findDamagedFiles(): { path: string; repair: () => Promise<void> }[] {
    const config = [isPartial([this.objects]), true].map((partial) => configOf(this.format, partial));
    return Object.entries({ HEAD: [HEAD], config })
      .filter(([name, sound]) => !sound.includes(ifExists(() => readFileSync(join(this.path, name), "utf8")) ?? ""))
      .map(([name, [content = ""]]) => ({
        path: join(this.path, name),
        repair: () => this.exclusively({}, () => this.replace(name, content)),
      }));
  }

  private async writeBoundaries({ shallow, isPartial }: Boundaries): Promise<void> {
    if (isPartial) await this.writeConfig(true);
    if (shallow.length === 0) return;
    const all = new Set([...readShallow(this.path), ...shallow]);
    await this.replace("shallow", [...all].map((oid) => `${oid}\n`).join(""));
  }

  private writeIdentity(id: string): Promise<void> {
    return this.replace(IDENTITY_FILE, `${JSON.stringify({ format: STORE_FORMAT, objectFormat: this.format, id })}\n`);
  }

  private writeConfig(isPartial: boolean): Promise<void> {
    return this.replace("config", configOf(this.format, isPartial));
  }

  private replace(name: string, content: string): Promise<void> {
    return replaceFile(join(this.path, name), content, join(this.path, "store.tmp"));
  }
}

function configOf(format: ObjectFormat, isPartial: boolean): string {
  const lines = [
    "[core]\n\trepositoryformatversion = 1\n\tbare = true\n\tfsync = all\n\tbigFileThreshold = 32m",
    `[extensions]\n\tobjectformat = ${format}`,
    "[gc]\n\tauto = 0",
    // With no URL it can never be fetched from; it only tells git that absent blobs are expected.
    ...(isPartial ? ['[remote "project"]\n\tpromisor = true'] : []),
  ];
  return `${lines.join("\n")}\n`;
}

function readIdentity(path: string): Identity | undefined {
  const file = join(path, IDENTITY_FILE);
  const text = ifExists(() => readFileSync(file, "utf8"));
  if (text === undefined) return undefined;
  const identity = parseIdentity(text);
  if (identity?.format === STORE_FORMAT) return identity;
  if (identity !== undefined && identity.format > STORE_FORMAT) {
    throw new CoppiceError(
      "store-too-new",
      `The store in ${path} has format ${identity.format}; this Coppice reads format ${STORE_FORMAT}.`,
      {
        hint: "Upgrade Coppice.",
      },
    );
  }
  throw new CoppiceError("damaged", `${file} is damaged.`, {
    hint: "Delete that one file; the next checkpoint writes it again and keeps all history.",
  });
}

function parseIdentity(text: string): Identity | undefined {
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return undefined;
  }
}
