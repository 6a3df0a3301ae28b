import { existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CoppiceError, explain, ifExists } from "../core/errors.js";
import { throwIfAborted } from "../core/pace.js";
import { requireAbsolute } from "../evidence/bundle.js";
import { exportRun, requireVacant } from "../evidence/export.js";
import { MANIFEST } from "../evidence/manifest.js";
import { createRun, timeOfRun } from "../evidence/runs.js";
import type { ProjectContext } from "../workspaces/context.js";
import { Merger, type Part, readPart } from "./merging.js";
import type { MergeOptions, MergePreview, TestProblem, TestRunResult } from "./public.js";
import { conclude } from "./records/conclude.js";
import { pathsOfRun } from "./records/describe.js";
import { applyEntry, newRecord, plannedFiles, type RunRecord } from "./records/record.js";

/** The shards have been narrowed by their own settings already. */
const EVERYTHING = { include: ["**"], exclude: [] };

/** Joins shards into one run: in the project's store if there is a project, and in `out` if that is given. */
export async function mergeShards(
  context: ProjectContext | undefined,
  paths: readonly string[],
  options: MergeOptions,
): Promise<TestRunResult> {
  const { out, signal } = options;
  if (out !== undefined) requireVacant(out);
  const mergeIn = async (store: { path: string }) => {
    const result = await joinParts(store, await readParts(paths), signal);
    if (out === undefined) return result;
    await exportRun(result.run, context?.config.evidence ?? EVERYTHING, { out, signal });
    return { ...result, ...pathsOfRun(out) };
  };
  return context ? mergeIn(await context.requireStore(options)) : inScratch(mergeIn);
}

/** It merges in a temporary folder, since only copying the evidence shows whether it is whole. */
export async function previewMerge(paths: readonly string[], { out, signal }: MergeOptions): Promise<MergePreview> {
  if (out !== undefined) requireVacant(out);
  const read = await readParts(paths);
  const { kind, counts, problems } = await inScratch((store) => joinParts(store, read, signal));
  return { kind: "dry-run", verdict: kind, counts, problems };
}

function inScratch<T>(work: (store: { path: string }) => Promise<T>): Promise<T> {
  const path = realpathSync.native(mkdtempSync(join(tmpdir(), "coppice-merge-")));
  return work({ path }).finally(() => rmSync(path, { recursive: true, force: true }));
}

async function joinParts(
  store: { path: string },
  { parts, problems }: { parts: Part[]; problems: TestProblem[] },
  signal: AbortSignal | undefined,
): Promise<TestRunResult> {
  const { id, folder } = await createRun(store);
  const { header, command, shards } = mostCommon(parts).record;
  const record = { ...newRecord({ ...header, id, time: timeOfRun(id), shard: undefined }), command, shards, problems };
  const merger = new Merger(folder, (entry) => applyEntry(record, entry));
  const merged = new Set<number>();
  for (const part of parts) {
    if (signal?.aborted) rmSync(folder, { recursive: true });
    throwIfAborted(signal);
    const index = part.record.header.shard?.index ?? 1;
    const problem = findMisfit(part, record, merged.has(index));
    if (problem) problems.push(problem);
    else {
      merged.add(index);
      await merger.add(part, `shard-${index}`).catch((error) => {
        problems.push({ kind: "evidence", message: `${part.path}: ${explain(error).message}` });
      });
    }
  }
  for (const [at, files] of shards.entries()) {
    const message = `Shard ${at + 1}/${shards.length} is missing.`;
    if (!merged.has(at + 1)) problems.push({ kind: "missing-shard", message, paths: files });
  }
  return conclude(folder, record, Math.max(0, ...record.workers.map(({ seconds }) => seconds)));
}

/** A part that cannot be read makes the run red, and leaves the others to be reported. */
async function readParts(paths: readonly string[]): Promise<{ parts: Part[]; problems: TestProblem[] }> {
  const parts = [];
  const problems: TestProblem[] = [];
  for (const path of new Set(paths.flatMap(partsAt))) {
    try {
      parts.push(await readPart(path));
    } catch (error) {
      problems.push({ kind: "missing-report", message: `${path} cannot be merged: ${explain(error).message}` });
    }
  }
  parts.sort((a, b) => (a.record.header.shard?.index ?? 0) - (b.record.header.shard?.index ?? 0));
  if (parts.length > 0) return { parts, problems };
  throw new CoppiceError("not-found", problems[0]?.message ?? "There is no shard to merge.", {
    hint: "Give the folders or ZIPs that `coppice evidence export` wrote, or a folder that holds them.",
  });
}

/** A folder that is no run stands for the runs in it, as actions/download-artifact lays them out. */
function partsAt(path: string): string[] {
  requireAbsolute(path);
  const isFolder = (one: string) => ifExists(() => statSync(one))?.isDirectory();
  const isRun = (folder: string) => existsSync(join(folder, MANIFEST)) || (/\.zip$/i.test(folder) && !isFolder(folder));
  if (isRun(path) || !isFolder(path)) return [path];
  const inside = readdirSync(path)
    .sort()
    .map((name) => join(path, name));
  const found = inside.flatMap((child) =>
    isRun(child) ? child : (ifExists(() => readdirSync(child)) ?? []).map((name) => join(child, name)).filter(isRun),
  );
  return found.length > 0 ? found : [path];
}

/** What the shards are held against. One whose setup failed has no plan, and cannot be that. */
function mostCommon(parts: readonly Part[]): Part {
  const kindOf = ({ record }: Part) => JSON.stringify([record.header.source.tree, record.shards]);
  const kinds = parts.map(kindOf);
  const votes = parts.map((part, at) =>
    part.record.shards.length === 0 ? 0 : kinds.filter((kind) => kind === kinds[at]).length,
  );
  return parts[votes.indexOf(Math.max(...votes))] as Part;
}

function findMisfit({ path, record }: Part, whole: RunRecord, isRepeat: boolean): TestProblem | undefined {
  const { shard, source, folder } = record.header;
  const name = `${shard ? `Shard ${shard.index}/${shard.count}` : "The run"} in ${path}`;
  const mismatch = (how: string) =>
    ({ kind: "shard-mismatch", message: `${name} ${how}.`, paths: plannedFiles(record) }) as const;
  if (source.tree !== whole.header.source.tree)
    return mismatch(`ran tree ${source.tree}, not ${whole.header.source.tree}`);
  if (folder !== whole.header.folder) return mismatch(`ran the suite in "${folder}", not "${whole.header.folder}"`);
  if (isRepeat) return { ...mismatch("is given twice"), kind: "ran-twice" };
  if (record.shards.length === 0) return undefined;
  if (record.command !== whole.command) return mismatch(`ran \`${record.command}\`, not \`${whole.command}\``);
  if (JSON.stringify(record.shards) !== JSON.stringify(whole.shards))
    return mismatch("was planned from other files, other timings or another number of shards");
  return undefined;
}
