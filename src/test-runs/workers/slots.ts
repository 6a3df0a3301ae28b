import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Snapshot } from "../../checkpoints/capture.js";
import { ifExists } from "../../core/errors.js";
import { Pace } from "../../core/pace.js";
import { toBytePath } from "../../core/paths.js";
import { replaceFile } from "../../files/durable.js";
import { deleteTree, listNames } from "../../files/tree.js";
import { type Lock, tryLock } from "../../store/lock.js";
import type { Copies } from "../../workspaces/carry.js";
import type { ProjectContext } from "../../workspaces/context.js";
import type { Fingerprints } from "./dependency-changes.js";
import type { GitFolder, Stamps } from "./git-folder.js";

/** What a worker is doing. For as long as it is on disk, the worker may hold the only copy of some evidence. */
export interface Job {
  /** The run's folder. */
  readonly run: string;
  readonly worker: string;
  /** Marks every process that the job starts. */
  readonly token: string;
  readonly temporaryFolder: string;
  readonly snapshot: Snapshot;
  readonly gitFolder: GitFolder | undefined;
  /** Present once tests may have started. */
  readonly baseline?: { readonly start: Snapshot; readonly since: number };
}

/** What lets the next run reuse the folder. */
export interface Warmth extends Stamps {
  readonly copies?: Copies;
  /** The dependencies as they were in the workspace when they were copied. */
  readonly originals?: Fingerprints;
}

const OWN_NAMES = ["checkout", "scratch", "job.json", "warmth.json", "untouched"];

/** One worker's place on disk, held by this process. */
export class Slot {
  /** Names its records and its ports. No workspace of a user's begins with a dot. */
  readonly name: string;
  readonly checkout: string;
  readonly scratch: string;

  private constructor(
    readonly number: number,
    readonly folder: string,
    private readonly lock: Lock,
  ) {
    this.name = `.tests/${number}`;
    this.checkout = join(folder, "checkout");
    this.scratch = join(folder, "scratch");
  }

  /** Undefined while another run has it. The lock lies beside the folder, so that it outlives it. */
  static async take(context: ProjectContext, number: number): Promise<Slot | undefined> {
    mkdirSync(workersFolder(context), { recursive: true });
    // Runners name files by their real paths.
    const folder = join(realpathSync.native(workersFolder(context)), String(number));
    const lock = await tryLock(`${folder}.lock`);
    return lock && new Slot(number, folder, lock);
  }

  static numbers(context: ProjectContext): number[] {
    const names = ifExists(() => readdirSync(workersFolder(context))) ?? [];
    return names.filter((name) => /^\d+$/.test(name)).map(Number);
  }

  /** Deletes what earlier tests wrote beside their folder. */
  async tidy(): Promise<void> {
    for (const { name } of listNames(this.folder))
      if (!OWN_NAMES.includes(name)) await deleteTree(`${toBytePath(this.folder)}/${name}`, new Pace());
    mkdirSync(this.scratch, { recursive: true });
  }

  get hasJob(): boolean {
    return existsSync(join(this.folder, "job.json"));
  }

  readJob(): Job | undefined {
    return this.read("job.json");
  }

  writeJob(job: Job): Promise<void> {
    return this.write("job.json", job);
  }

  endJob(): void {
    rmSync(join(this.folder, "job.json"), { force: true });
  }

  readWarmth(): Warmth {
    return this.read("warmth.json") ?? {};
  }

  async noteWarmth(more: Warmth): Promise<void> {
    const known = this.readWarmth();
    const warmth = { ...known, ...more };
    if (JSON.stringify(warmth) !== JSON.stringify(known)) await this.write("warmth.json", warmth);
  }

  release(): void {
    this.lock.release();
  }

  private read<T>(name: string): T | undefined {
    return ifExists(() => JSON.parse(readFileSync(join(this.folder, name), "utf8")));
  }

  private write(name: string, content: object): Promise<void> {
    mkdirSync(this.folder, { recursive: true });
    return replaceFile(join(this.folder, name), JSON.stringify(content), join(this.folder, `${name}.tmp`));
  }
}

/**
 * Below a dot folder some tools see nothing: Express sends no file there. One of that name is still
 * used where it exists, since its workers may hold evidence.
 */
function workersFolder({ layout }: ProjectContext): string {
  const dotted = join(layout.workspacesFolder, ".tests");
  return existsSync(dotted) ? dotted : join(layout.workspacesFolder, "@tests");
}
