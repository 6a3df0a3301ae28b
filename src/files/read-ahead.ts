import { type BytePath, nameOf, parentOf, toBytePath } from "../core/paths.js";
import type { IndexFile } from "../git/index-file.js";
import { type Files, type FileTable, NO_FILES, unpack } from "./file-table.js";
import { Helper } from "./helper.js";
import type { ContentSink } from "./read.js";
import type { Repository } from "./repository.js";

const PAYS_FROM_FILES = 2000;
const FILES_PER_BATCH = 600;

/**
 * Speeds up a first scan. While the walk reads from the start of the index's paths, the helper
 * hashes from their end, until the two meet.
 */
export class ReadAhead {
  private readonly tables = new Map<BytePath, FileTable[]>();
  /** The helper has been given all entries from here on. */
  private given: number;

  private constructor(
    private readonly helper: Helper,
    private readonly root: BytePath,
    private readonly index: IndexFile,
    private readonly sink: ContentSink,
    private readonly maxFileSize: number,
  ) {
    this.given = index.size;
    this.advance("");
  }

  /** Undefined where it would not pay. */
  static async start(repository: Repository, sink: ContentSink, maxFileSize: number): Promise<ReadAhead | undefined> {
    const index = repository.currentIndex(sink.format);
    const helper = index.size >= PAYS_FROM_FILES ? await Helper.get() : undefined;
    return helper && new ReadAhead(helper, toBytePath(repository.facts.location.workTree), index, sink, maxFileSize);
  }

  /** Keeps the helper busy with what lies beyond the folder that the walk has reached. */
  advance(reached: BytePath): void {
    const { index } = this;
    while (this.given > 0 && this.helper.hasRoom({ mayQueue: true })) {
      const first = Math.max(0, this.given - FILES_PER_BATCH);
      if (index.pathAt(first) <= reached) return;
      const folders = new Map<BytePath, BytePath[]>();
      for (let position = first; position < this.given; position++) {
        const path = index.pathAt(position);
        if (!folders.get(parentOf(path))?.push(nameOf(path))) folders.set(parentOf(path), [nameOf(path)]);
      }
      this.given = first;
      const batch = [...folders].map(([path, names]) => ({ path, names }));
      void this.helper.run("hash", this.root, batch, index.format).then((tables = []) => {
        for (const [at, { path }] of batch.entries())
          this.tables.set(path, [...(this.tables.get(path) ?? []), tables[at] ?? NO_FILES]);
      });
    }
  }

  /** The folder's files that have been hashed, and whose content the store has already. */
  take(folder: BytePath): Files {
    const files = unpack(NO_FILES);
    for (const hashed of (this.tables.get(folder) ?? []).map(unpack)) {
      for (const [row, name] of hashed.names.entries()) {
        const file = hashed.fileAt(row);
        if (file.size <= this.maxFileSize && this.sink.has(file.content)) files.set(name, file);
      }
    }
    this.tables.delete(folder);
    return files;
  }
}
