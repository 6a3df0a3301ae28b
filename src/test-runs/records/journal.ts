import { appendFileSync, existsSync, fstatSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createRun, runsFolder, timeOfRun } from "../../evidence/runs.js";
import { type Lock, tryLock } from "../../store/lock.js";
import type { Store } from "../../store/store.js";
import { journalsFolder } from "./journals.js";
import { applyEntry, type Entry, newRecord, type RunHeader, type RunRecord } from "./record.js";

/**
 * A run that is going on: its record in memory, and a file of the same entries. The file is locked
 * by the run's process, so one whose lock is free is that of a run which died.
 */
export class Journal {
  private isBroken = false;

  private constructor(
    readonly record: RunRecord,
    /** The run's folder. */
    readonly folder: string,
    private readonly file: string,
    private readonly lock: Lock,
  ) {}

  static async begin(store: Store, facts: Omit<RunHeader, "id" | "time">): Promise<Journal> {
    const { id, folder } = await createRun(store);
    const header = { id, time: timeOfRun(id), ...facts };
    const file = join(journalsFolder(store), id);
    mkdirSync(journalsFolder(store), { recursive: true });
    for (;;) {
      // Another command may take the new, empty file for a dead run's, and delete it.
      const lock = await tryLock(file);
      if (lock && existsSync(file)) {
        appendFileSync(lock.fd, `${JSON.stringify(header)}\n`);
        return new Journal(newRecord(header), folder, file, lock);
      }
      lock?.release();
    }
  }

  /** Undefined unless the run has died. */
  static async takeOver(store: Store, id: string): Promise<Journal | undefined> {
    const file = join(journalsFolder(store), id);
    const lock = await tryLock(file);
    if (lock === undefined) return undefined;
    const [header, ...entries] = readWholeLines(file);
    if (header === undefined) {
      rmSync(file, { force: true });
      lock.release();
      return undefined;
    }
    const record = newRecord(header);
    for (const entry of entries) applyEntry(record, entry);
    const journal = new Journal(record, join(runsFolder(store), id), file, lock);
    // The last line may have been cut short.
    journal.isBroken = true;
    return journal;
  }

  get lastWritten(): number {
    return fstatSync(this.lock.fd).mtimeMs;
  }

  /** A full disk costs only what a crash on top of it would have been told. */
  add(entry: Entry): void {
    applyEntry(this.record, entry);
    try {
      if (!this.isBroken) appendFileSync(this.lock.fd, `${JSON.stringify(entry)}\n`);
    } catch {
      this.isBroken = true;
    }
  }

  close(): void {
    rmSync(this.file, { force: true });
    this.lock.release();
  }
}

/** After a power cut the file may end in anything. */
function readWholeLines(file: string) {
  const parsed = [];
  try {
    for (const line of readFileSync(file, "utf8").split("\n")) parsed.push(JSON.parse(line));
  } catch {}
  return parsed;
}
