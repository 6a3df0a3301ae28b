import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { ifExists } from "../core/errors.js";
import type { ObjectFormat, Oid } from "./objects.js";
import { PackIndex } from "./pack.js";

/** One `objects` folder. It answers whether an object is there without starting git. */
export class ObjectFolder {
  readonly packFolder: string;
  private readonly packs = new Map<string, PackIndex>();
  private isListed = false;

  constructor(
    readonly path: string,
    readonly format: ObjectFormat,
  ) {
    this.packFolder = join(path, "pack");
  }

  has(oid: Oid): boolean {
    if (!this.isListed) this.listPacks();
    const bytes = Buffer.from(oid, "hex");
    for (const pack of this.packs.values()) if (pack.has(bytes)) return true;
    return existsSync(this.loosePath(oid));
  }

  loosePath(oid: Oid): string {
    return `${this.path}/${oid.slice(0, 2)}/${oid.slice(2)}`;
  }

  /** Each pack's name, without an ending, and what the marker files beside it say. */
  describePacks(): { name: string; isKept: boolean; isPromisor: boolean }[] {
    const files = new Set(ifExists(() => readdirSync(this.packFolder)));
    return [...files]
      .filter((file) => file.endsWith(".idx"))
      .map((file) => file.slice(0, -".idx".length))
      .filter((name) => files.has(`${name}.pack`))
      .map((name) => ({ name, isKept: files.has(`${name}.keep`), isPromisor: files.has(`${name}.promisor`) }));
  }

  /** Makes the next question look for packs that have come or gone. */
  refresh(): void {
    this.isListed = false;
  }

  close(): void {
    for (const pack of this.packs.values()) pack.close();
    this.packs.clear();
    this.refresh();
  }

  private listPacks(): void {
    const names = new Set(this.describePacks().map(({ name }) => name));
    for (const [name, pack] of this.packs) {
      if (names.delete(name)) continue;
      pack.close();
      this.packs.delete(name);
    }
    for (const name of names) {
      const pack = ifExists(() => new PackIndex(join(this.packFolder, `${name}.idx`), this.format));
      if (pack) this.packs.set(name, pack);
    }
    this.isListed = true;
  }
}

/** A repository's own objects, and those that it borrows, as a `--shared` clone does. */
export function objectFoldersOf(commonDir: string, format: ObjectFormat): ObjectFolder[] {
  const paths = new Set([join(commonDir, "objects")]);
  for (const path of paths) {
    const alternates = ifExists(() => readFileSync(join(path, "info", "alternates"), "utf8")) ?? "";
    for (const line of alternates.split("\n")) if (/^[^#]/.test(line)) paths.add(resolve(path, line));
  }
  return [...paths].map((path) => new ObjectFolder(path, format));
}

/** The commits at which a shallow repository's history is cut off. */
export function readShallow(commonDir: string): Set<Oid> {
  const text = ifExists(() => readFileSync(join(commonDir, "shallow"), "latin1")) ?? "";
  return new Set(text.split("\n").filter(Boolean));
}
