import { type BytePath, childOf, nameOf, namesAlong, parentOf } from "../core/paths.js";

/** What a scan must look at in one folder. The watcher and the sweep both speak in marks. */
export class Marks {
  /** Names to read again, whatever their stamps say. */
  readonly names = new Set<BytePath>();
  readonly folders = new Map<BytePath, Marks>();
  /** List the folder again. */
  relist = false;
  /** Names have entered or left the index here, so sort out again what is tracked. */
  newIndex = false;
  /** List every folder from here down. */
  deep = false;
  /** Ask about the ignore rules again, from here down. */
  newRules = false;

  at(path: BytePath): Marks {
    let marks: Marks = this;
    for (const name of namesAlong(path)) {
      const next = marks.folders.get(name) ?? new Marks();
      marks.folders.set(name, next);
      marks = next;
    }
    return marks;
  }

  markFiles(paths: readonly BytePath[]): void {
    for (const path of paths) this.at(parentOf(path)).names.add(nameOf(path));
  }

  mentions(name: BytePath): boolean {
    return this.names.has(name) || this.folders.has(name);
  }

  mentioned(): BytePath[] {
    return [...new Set([...this.names, ...this.folders.keys()])];
  }

  /** Whether a scan with these marks would look at the file. */
  cover(path: BytePath): boolean {
    let marks: Marks | undefined = this;
    for (const name of namesAlong(path)) {
      if (marks === undefined) return false;
      if (marks.deep || marks.names.has(name)) return true;
      marks = marks.folders.get(name);
    }
    return false;
  }

  files(folder: BytePath = ""): BytePath[] {
    const below = [...this.folders].flatMap(([name, marks]) => marks.files(childOf(folder, name)));
    return [...this.names].map((name) => childOf(folder, name)).concat(below);
  }

  get isEmpty(): boolean {
    return (
      this.names.size === 0 && this.folders.size === 0 && !this.relist && !this.newIndex && !this.deep && !this.newRules
    );
  }
}
