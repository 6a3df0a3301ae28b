import { existsSync, mkdirSync, readlinkSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { type Capture, capture } from "../checkpoints/capture.js";
import type { LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { MIB } from "../core/config.js";
import { explain, ifExists } from "../core/errors.js";
import { byPath, named, toText } from "../core/paths.js";
import { measure, readInside, syncBelow, writeVerified } from "./copy.js";
import { addToManifest, type EvidenceFile, type LeftFile, readManifest } from "./manifest.js";
import { percentEncode } from "./names.js";
import { type Baseline, findOutputs, type Output } from "./outputs.js";
import { supersede } from "./supersede.js";

export interface CollectRequest extends Baseline {
  /** The run's folder. */
  readonly run: string;
  /** Such as "worker-1". */
  readonly worker: string;
  /** A full capture taken since the tests ended, if the caller has one. */
  readonly present?: Capture;
}

export interface CollectResult {
  /** After "incomplete", the worker's folder holds the only copy of something, and must stay. */
  readonly kind: "collected" | "incomplete";
  readonly files: readonly EvidenceFile[];
  readonly left: readonly LeftFile[];
  readonly failures: readonly Failure[];
}

interface Failure {
  readonly path: string;
  readonly message: string;
  /** Something still writes it, such as a server that a setup has started. */
  readonly isInUse?: boolean;
}

/** A time on the folder's own clock. Files changed before this call are older, and files changed after are not. */
export async function markStart(folder: string): Promise<number> {
  const readClock = () => {
    utimesSync(folder, new Date(), new Date());
    return statSync(folder).ctimeMs;
  };
  for (const before = readClock(); ; await setTimeout(1)) {
    const now = readClock();
    if (now !== before) return now;
  }
}

/**
 * Copies what a worker created or changed into its run. It cannot be cancelled. Repeated, between
 * batches of tests or after a crash, it adds what is new and keeps all that it has.
 */
export async function collectEvidence(held: LockedWorkspace, request: CollectRequest): Promise<CollectResult> {
  const { run, worker } = request;
  held.pace.ignoreCancellation();
  const outputs = await findOutputs(held, request, request.present ?? (await capture(held, { full: true })));
  const kept = readManifest(run).files.filter((file) => file.worker === worker);
  const pending = await findPending(worker, outputs, kept);
  const paths = pending.map(({ path }) => path);
  const moved = await supersede(run, kept, paths);
  mkdirSync(run, { recursive: true });
  // A copy that the manifest does not name was cut short by a crash.
  for (const path of paths) ifExists(() => rmSync(join(run, path), { recursive: true }));

  const [files, left, failures]: [EvidenceFile[], LeftFile[], Failure[]] = [[], [], []];
  // A log that has only been added to holds its earlier copy, which goes once the new one is safe.
  const outgrown: EvidenceFile[] = [];
  let room = kept.reduce((bytes, { size }) => bytes - size, held.config.evidence.maxMib * MIB);
  for (const { output, path, original, hasGrown } of pending) {
    const { source, stats } = output;
    const beginning = hasGrown ? moved.get(path) : undefined;
    const freed = beginning?.size ?? 0;
    try {
      if (stats === "unreadable") failures.push({ path, message: "It cannot be read." });
      else if (stats.isSymbolicLink()) left.push({ path, reason: "link", target: readlinkSync(source) });
      else if (!stats.isFile()) left.push({ path, reason: "special" });
      else if (stats.size > room + freed) left.push({ path, reason: "too-large", size: stats.size });
      else {
        const digest = await writeVerified(join(run, path), readInside(source));
        room -= digest.size - freed;
        if (beginning) outgrown.push(beginning);
        files.push({
          path,
          ...digest,
          worker,
          changedMs: stats.ctimeMs,
          ...marksOf(output),
          ...(original && { original }),
        });
      }
      await held.pace.step("writing");
    } catch (error) {
      const { code, message } = explain(error);
      failures.push({ path, message, isInUse: code === "busy" || !existsSync(source) });
    }
  }
  if (files.length + left.length > 0) {
    await syncBelow(run, files);
    await addToManifest(run, { files, left }, outgrown);
    for (const { path } of outgrown) rmSync(join(run, path));
  }
  const earlier = kept.map((file) => moved.get(file.path) ?? file).filter((file) => !outgrown.includes(file));
  return {
    kind: failures.length === 0 ? "collected" : "incomplete",
    files: [...earlier, ...files].sort(byPath),
    left: left.sort(byPath),
    failures: failures.sort(byPath),
  };
}

/** The outputs that have no true copy yet, with their places in the run, the most valuable first. */
async function findPending(worker: string, outputs: readonly Output[], kept: readonly EvidenceFile[]) {
  const copies = new Map(kept.map((file) => [file.path, file]));
  const pending = [];
  for (const output of outputs.toSorted(byWorth)) {
    const place = placeOf(worker, output);
    const state = await compareWithCopy(output, copies.get(place.path));
    if (state !== "same") pending.push({ output, ...place, hasGrown: state === "grown" });
  }
  return pending;
}

function marksOf(output: Output): Pick<EvidenceFile, "private" | "temporary"> {
  return { ...(output.private && { private: true }), ...(output.temporary && { temporary: true }) };
}

async function compareWithCopy({ source, stats }: Output, copy: EvidenceFile | undefined) {
  if (copy === undefined || stats === "unreadable" || stats.size < copy.size) return "other";
  if (stats.size === copy.size && stats.ctimeMs === copy.changedMs) return "same";
  // A file that cannot be read fails again, and is reported, when it is copied.
  const beginning = await measure(readInside(source, copy.size)).catch(() => undefined);
  return beginning?.sha256 !== copy.sha256 ? "other" : stats.size === copy.size ? "same" : "grown";
}

/** A manifest is JSON, so a name that is not UTF-8 is spelled in ASCII. */
function placeOf(worker: string, { path }: Output): Pick<EvidenceFile, "path" | "original"> {
  const original = named(path);
  return original.pathBase64 === undefined
    ? { path: `${worker}/${toText(path)}` }
    : { path: `${worker}/${path.replace(/[%\x80-\xff]/g, percentEncode)}`, original };
}

/** Under the size limit, one huge file must not crowd out many small ones, nor scratch files real ones. */
function byWorth(a: Output, b: Output): number {
  const sizeOf = ({ stats }: Output) => (stats === "unreadable" ? 0 : stats.size);
  return Number(a.temporary) - Number(b.temporary) || sizeOf(a) - sizeOf(b);
}
