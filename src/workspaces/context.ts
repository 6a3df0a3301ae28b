import { existsSync } from "node:fs";
import { Session, type SessionHost } from "../checkpoints/session.js";
import type { Config } from "../core/config.js";
import { CoppiceError } from "../core/errors.js";
import type { GitLocation } from "../git/location.js";
import { Git, requireSupportedGit } from "../git/run.js";
import type { WaitOptions } from "../store/lock.js";
import { Store } from "../store/store.js";
import type { Layout } from "./layout.js";
import { listWorkspaces, type WorkspaceEntry } from "./registry.js";

const MOST_NAMES_IN_HINT = 10;

export type ContextOptions = SessionHost["options"] & {
  /** Whether slow upkeep may be left to a process of its own. */
  readonly background: boolean;
};

/** What an open project holds: its layout, settings and store, and a session for each workspace in use. */
export class ProjectContext implements SessionHost {
  private readonly sessions = new Map<string, Session>();
  private store: Store | undefined;

  constructor(
    readonly layout: Layout,
    readonly config: Config,
    readonly options: ContextOptions,
  ) {}

  /** The checkout through which the project was opened. A plain folder is refused. */
  get repository(): GitLocation {
    const { opened, path } = this.layout;
    if (opened !== undefined) return opened;
    throw new CoppiceError("usage", `${path} is a plain folder, and this needs a git repository.`, {
      hint: "Run `git init` and make a commit first.",
    });
  }

  workspaces(): WorkspaceEntry[] {
    return listWorkspaces(this.layout);
  }

  findWorkspace(name: string): WorkspaceEntry | undefined {
    return this.workspaces().find((entry) => entry.name === name);
  }

  session(name: string): Session {
    const known = this.sessions.get(name);
    if (known && existsSync(known.path)) return known;
    const entry = this.findWorkspace(name);
    if (entry === undefined) throw this.noSuchWorkspace(name);
    if (known?.path === entry.path) return known;
    void known?.close();
    const session = new Session(this, entry);
    this.sessions.set(name, session);
    return session;
  }

  findStore(): Store | undefined {
    this.store = Store.open(this.layout.storePath, this.store);
    return this.store;
  }

  async requireStore(options: WaitOptions): Promise<Store> {
    const existing = this.findStore();
    if (existing) return existing;
    const { opened, objectFormat, storePath, path } = this.layout;
    await requireSupportedGit(new Git({ cwd: path }));
    const created = await Store.create(storePath, objectFormat, opened?.commonDir, options);
    this.store = Store.open(storePath, this.store ?? created);
    return this.store ?? created;
  }

  async close(): Promise<void> {
    for (const session of this.sessions.values()) await session.close();
    this.store?.objects.close();
  }

  private noSuchWorkspace(name: string): CoppiceError {
    const names = this.workspaces().map((entry) => entry.name);
    const some = names.slice(0, MOST_NAMES_IN_HINT).join(", ") + (names.length > MOST_NAMES_IN_HINT ? ", …" : ".");
    return new CoppiceError("not-found", `There is no workspace "${name}".`, {
      hint: `Make one with \`coppice new NAME\`.${names.length > 0 ? ` This project has: ${some}` : ""}`,
    });
  }
}
