import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { array, int, literal, number, object, enum as oneOf, optional, string } from "zod/mini";
import { CoppiceError, ifExists } from "../core/errors.js";
import { byPath, type NamedPath } from "../core/paths.js";
import { replaceFile } from "../files/durable.js";
import { withLock } from "../store/lock.js";

export const MANIFEST = "manifest.json";
export const RECEIPT = "receipt.json";
/** Where a worker's TMPDIR appears among its files. */
export const TEMPORARY = "coppice-tmp";

export interface EvidenceFile {
  /** From the top of the run: `worker-1/test-results/fail.png`. */
  readonly path: string;
  readonly size: number;
  readonly sha256: string;
  /** Absent for the run's own files, such as its report. */
  readonly worker?: string;
  /** When the worker last changed it, in milliseconds since 1970. */
  readonly changedMs?: number;
  /** It is never exported. */
  readonly private?: true;
  /** It was in the worker's TMPDIR. */
  readonly temporary?: true;
  /** The path in the worker, where it is another here: for an earlier version, or an unportable name. */
  readonly original?: NamedPath;
}

/** Something that a worker made, and that was not copied. */
export interface LeftFile {
  readonly path: string;
  readonly reason: "link" | "special" | "too-large";
  readonly size?: number;
  /** Where a link points. */
  readonly target?: string;
}

export interface Manifest {
  readonly files: readonly EvidenceFile[];
  readonly left: readonly LeftFile[];
}

const FORMAT = 1;

const schema = object({
  format: literal(FORMAT),
  files: array(
    object({
      path: string(),
      size: int(),
      sha256: string(),
      worker: optional(string()),
      changedMs: optional(number()),
      private: optional(literal(true)),
      temporary: optional(literal(true)),
      original: optional(object({ path: string(), pathBase64: optional(string()) })),
    }),
  ),
  left: array(
    object({
      path: string(),
      reason: oneOf(["link", "special", "too-large"]),
      size: optional(int()),
      target: optional(string()),
    }),
  ),
});

export function workerOf(path: string): string | undefined {
  return /^(worker-[^/]+)\//.exec(path)?.[1];
}

/** The path that a file had in its worker. */
export function pathInWorker(path: string): string {
  return path.replace(/^worker-[^/]+\//, "");
}

export function encodeManifest({ files, left }: Manifest): string {
  return `${JSON.stringify({ format: FORMAT, files: files.toSorted(byPath), left: left.toSorted(byPath) }, null, 2)}\n`;
}

export function parseManifest(bytes: Uint8Array, name: string): Manifest {
  try {
    const { files, left } = schema.parse(JSON.parse(new TextDecoder().decode(bytes)));
    return { files, left };
  } catch (cause) {
    const { issues, message } = cause as Error & { issues?: { path: unknown[] }[] };
    const why = issues ? `"${issues[0]?.path.join(".")}" is missing or wrong` : message;
    throw new CoppiceError("damaged", `${name} is not an evidence manifest of format ${FORMAT} (${why}).`, {
      hint: "It is damaged, or a newer Coppice wrote it.",
      cause,
    });
  }
}

/** A run in which nothing has been kept yet has an empty one. */
export function readManifest(folder: string): Manifest {
  const file = join(folder, MANIFEST);
  const bytes = ifExists(() => readFileSync(file));
  return bytes ? parseManifest(bytes, file) : { files: [], left: [] };
}

/** Whatever the new manifest names must be on disk already. */
export function updateManifest(
  folder: string,
  change: (manifest: Manifest) => Manifest | Promise<Manifest>,
): Promise<void> {
  const runs = dirname(folder);
  return withLock(join(runs, "manifest.lock"), "The evidence", {}, async () => {
    const text = encodeManifest(await change(readManifest(folder)));
    await replaceFile(join(folder, MANIFEST), text, join(runs, "manifest.tmp"));
  });
}

/** An entry of `added` takes the place of any with its path. */
export function addToManifest(folder: string, added: Manifest, dropped: readonly EvidenceFile[] = []): Promise<void> {
  const paths = new Set([...added.files, ...added.left, ...dropped].map(({ path }) => path));
  const stays = ({ path }: { path: string }) => !paths.has(path);
  return updateManifest(folder, ({ files, left }) => ({
    files: [...files.filter(stays), ...added.files],
    left: [...left.filter(stays), ...added.left],
  }));
}
