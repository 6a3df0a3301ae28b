import { type BytePath, nameOf, parentOf } from "../core/paths.js";
import type { IndexFile } from "../git/index-file.js";
import type { Oid } from "../git/objects.js";
import { type FileNode, type FileTable, NO_FILES, unpack } from "./file-table.js";
import type { Helper } from "./helper.js";

const FILES_PER_BATCH = 400;

/**
 * Speeds up a first scan. While the walk reads from the start of the index's paths, the helper
 * hashes from their end, until the two meet. Its results are checked like any other cached ones.
 */
export class ReadAhead {
  private readonly tables = new Map<BytePath, FileTable[]>();
  /** The helper has been given all entries from here on. */
  private given = Infinity;

  constructor(
    private readonly helper: Helper,
    private readonly root: BytePath,
    private readonly index: () => IndexFile,
    private readonly isStored: (oid: Oid) => boolean,
  ) {}

  /** Keeps the helper busy with what lies beyond the folder that the walk has reached. */
  advance(reached: BytePath): void {
    while (this.given > 0 && this.helper.hasRoom()) {
      const index = this.index();
      this.given = Math.min(this.given, index.size);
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
  take(folder: BytePath): [BytePath, FileNode][] {
    const tables = this.tables.get(folder) ?? [];
    this.tables.delete(folder);
    return tables.flatMap((table) => [...unpack(table)]).filter(([, { content }]) => this.isStored(content));
  }
}
