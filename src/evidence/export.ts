import { existsSync, lstatSync, mkdirSync, readdirSync, realpathSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Readable } from "node:stream";
import { CoppiceError, explain, ifExists } from "../core/errors.js";
import { type OperationOptions, Pace } from "../core/pace.js";
import { createFrom, syncPath } from "../files/durable.js";
import { requireAbsolute } from "./bundle.js";
import { type Chunks, makeFolder, readExpecting, readInside, syncBelow, writeVerified } from "./copy.js";
import { type Filters, filter, matcher } from "./globs.js";
import {
  type EvidenceFile,
  encodeManifest,
  type LeftFile,
  MANIFEST,
  pathInWorker,
  readManifest,
  TEMPORARY,
  workerOf,
} from "./manifest.js";
import { isHidden, portable } from "./names.js";
import { withOwnFiles } from "./runs.js";

export interface ExportOptions extends OperationOptions, Partial<Filters> {
  /** An absolute path where nothing is yet. One that ends in `.zip` becomes a ZIP, and any other a folder. */
  readonly out: string;
  readonly dryRun?: boolean;
}

export interface ExportResult {
  readonly kind: "exported" | "dry-run";
  readonly run: string;
  readonly path: string;
  readonly format: "folder" | "zip";
  readonly files: readonly EvidenceFile[];
  readonly bytes: number;
  /** Those of the files that have a dot name along their path. Look at them before you publish. */
  readonly hidden: readonly string[];
  readonly withheld: readonly { readonly path: string; readonly reason: Withheld }[];
  /** What the run itself did not keep. */
  readonly left: readonly LeftFile[];
}

type Withheld = "private" | "temporary" | "excluded";

interface Part {
  readonly path: string;
  read(): Chunks;
}

const DRAFT = ".coppice-draft";
const COMPRESSED = /\.(png|jpe?g|gif|webp|webm|mp4|zip|gz|br|zst)$/i;

/** The export appears under its name only when it is whole. */
export async function exportRun(folder: string, settings: Filters, options: ExportOptions): Promise<ExportResult> {
  const { out, dryRun } = options;
  const format = isZip(out) ? "zip" : "folder";
  requireVacant(out);
  const whyWithheld = judge(settings, options);
  const root = realpathSync.native(folder);
  const manifest = await withOwnFiles(root, readManifest(root));
  const withheld = manifest.files.flatMap((file) => {
    const reason = whyWithheld(file);
    return reason ? [{ path: file.path, reason }] : [];
  });
  const chosen = manifest.files.filter((file) => !whyWithheld(file));
  const files = chosen.map(underPortableName);
  const left = manifest.left.filter(({ path }) => !whyWithheld({ path }));
  if (!dryRun) {
    const parts: Part[] = [
      { path: MANIFEST, read: () => [Buffer.from(encodeManifest({ files, left }))] },
      ...chosen.map((file) => ({
        path: portable(file.path),
        read: () => readExpecting(file, readInside(join(root, file.path))),
      })),
    ];
    await publish(out, (draft) => (format === "zip" ? writeZip : writeFolder)(draft, parts, new Pace(options)));
  }
  return {
    kind: dryRun ? "dry-run" : "exported",
    run: basename(folder),
    path: out,
    format,
    files,
    bytes: files.reduce((bytes, { size }) => bytes + size, 0),
    hidden: files.map(({ path }) => path).filter(isHidden),
    withheld,
    left,
  };
}

function judge(settings: Filters, { include = [], exclude = [] }: Partial<Filters>) {
  const isIncluded = matcher([...settings.include, ...include]);
  // What is given for one export has the last word over the settings.
  const [isKept, isWanted] = [
    filter({ ...settings, include: [...settings.include, ...include] }),
    filter({ include, exclude }),
  ];
  return (file: Pick<EvidenceFile, "path" | "private" | "original">): Withheld | undefined => {
    const inside = file.original?.path ?? pathInWorker(file.path);
    if (file.private) return "private";
    if (workerOf(file.path) === undefined) return undefined;
    if (inside.startsWith(`${TEMPORARY}/`) && !isIncluded(inside)) return "temporary";
    return isKept(inside) && isWanted(inside) ? undefined : "excluded";
  };
}

function underPortableName(file: EvidenceFile): EvidenceFile {
  const path = portable(file.path);
  return path === file.path ? file : { original: { path: pathInWorker(file.path) }, ...file, path };
}

export function requireVacant(out: string): void {
  requireAbsolute(out);
  const stats = ifExists(() => lstatSync(out));
  if (stats === undefined) return;
  if (!isZip(out) && stats.isDirectory() && readdirSync(out).every((name) => name === DRAFT)) return;
  throw new CoppiceError("refused", `${out} exists already.`, {
    hint: "An export overwrites nothing. Name a new path, or delete that one.",
  });
}

function isZip(out: string): boolean {
  return /\.zip$/i.test(out);
}

/** A folder that exists may be a mounted volume, or somebody's working folder, so it is filled and not replaced. */
async function publish(out: string, write: (draft: string) => Promise<void>): Promise<void> {
  const isThere = existsSync(out);
  const draft = isThere ? join(out, DRAFT) : join(dirname(out), `.${basename(out)}${DRAFT}`);
  makeFolder(dirname(out));
  // An export that was killed left its draft.
  rmSync(draft, { recursive: true, force: true });
  try {
    if (!isZip(out)) mkdirSync(draft);
    await write(draft);
    if (isThere) {
      const manifestLast = [...readdirSync(draft).filter((name) => name !== MANIFEST), MANIFEST];
      for (const name of manifestLast) renameSync(join(draft, name), join(out, name));
    } else (isZip(out) ? createFrom : renameSync)(draft, out);
    await syncPath(dirname(draft));
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

async function writeFolder(folder: string, parts: readonly Part[], pace: Pace): Promise<void> {
  for (const { path, read } of parts) {
    await writeVerified(join(folder, path), read());
    await pace.step("writing");
  }
  await syncBelow(folder, parts);
}

async function writeZip(file: string, parts: readonly Part[], pace: Pace): Promise<void> {
  const { default: yazl } = await import("yazl");
  const zip = new yazl.ZipFile();
  const output = zip.outputStream as Readable;
  const fail = (error: unknown) => output.destroy(explain(error));
  zip.on("error", fail);
  async function* paced({ read }: Part) {
    yield* read();
    await pace.step("writing");
  }
  for (const part of parts) {
    zip.addReadStreamLazy(part.path, { compress: !COMPRESSED.test(part.path), mode: 0o100644 }, (give) =>
      give(null, Readable.from(paced(part), { objectMode: false }).on("error", fail)),
    );
  }
  zip.end();
  await writeVerified(file, output);
  await syncPath(file);
}
