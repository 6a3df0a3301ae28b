import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CoppiceError, ifExists } from "../core/errors.js";
import { requireAbsolute } from "../evidence/bundle.js";
import { makeFolder } from "../evidence/copy.js";
import { replaceFile } from "../files/durable.js";
import type { ProjectContext } from "../workspaces/context.js";
import { underNamesOf } from "./planning/plan.js";
import { smooth } from "./planning/smooth.js";
import { formatTimings, roundSeconds, type Timings, tidyPath } from "./planning/timings-file.js";
import { readTimings, sampleOf, Weights } from "./planning/weights.js";
import type { TestFileSummary, TimingsOptions, TimingsResult } from "./public.js";
import { describeFile, REPORT } from "./records/describe.js";
import { showRun } from "./records/history.js";
import { FileFinder, groupByFile } from "./reports/file-finder.js";
import { readReport } from "./reports/read-report.js";
import { countCases, type FileResult, type ReportedGroup, totalSeconds } from "./reports/results.js";
import { presentFilesIn } from "./subject.js";
import { folderIn, workspaceFor } from "./suite.js";

/** A name that no file of this checkout has is still taken for a file if it looks like a test's. */
const LOOKS_LIKE_FILE = /^[^\s/][^:]*\.([cm]?[jt]sx?|py|rb|go|rs|php|sh|exs)$/;

/** Without reports, it learns from the latest run. Nothing is written unless every report is whole. */
export async function learnTimings(
  context: ProjectContext,
  reports: readonly string[],
  options: TimingsOptions,
): Promise<TimingsResult> {
  const session = context.session(workspaceFor(context, options));
  const folder = folderIn(session.path, options.folder);
  const { file: path } = new Weights(context, session.path, folder, options.timings);
  const present = await presentFilesIn(session, folder, options);
  const old = underNamesOf(present, readTimings(path) ?? new Map());
  const finder = new FileFinder([...new Set([...present, ...old.keys()])]);
  const paths = reports.length > 0 ? [...new Set(reports)] : [showRun(context.findStore(), "latest").report];
  const read = paths.map((report) => readByHost(report, finder));
  const samples = addUpParts(read.flatMap(({ hosts }) => hosts));
  const measured = new Map(samples.flat().map((file) => [file.path, file.seconds]));
  if (measured.size === 0) {
    throw new CoppiceError("usage", "The reports name no test file.", {
      hint: "Have the runner write each test's file into its report, as a `file` attribute or as the suite's name.",
    });
  }

  const exists = (file: string) => existsSync(join(session.path, folder, file));
  // Reports on files that are not here say nothing about which files are gone.
  const removed = [...measured.keys()].some(exists)
    ? [...old.keys()].filter((file) => !measured.has(file) && !exists(file))
    : [];
  const gone = new Set(removed);
  const known = new Map([...old].filter(([file]) => !gone.has(file)));
  const timings = smooth(
    known,
    samples.map((files) => sampleOf(files, known)),
  );
  const text = formatTimings(timings);
  const kind = options.dryRun
    ? "dry-run"
    : text === ifExists(() => readFileSync(path, "utf8"))
      ? "unchanged"
      : "written";
  if (kind === "written") {
    makeFolder(dirname(path));
    await replaceFile(path, text, `${path}.${process.pid}.tmp`);
  }
  const stale = { ...compareWeights(old, timings, measured), removed: removed.sort() };
  return { kind, path, files: timings.size, reports: read.map(({ summary }) => summary), stale };
}

/** The files of each machine or worker that the report names. */
function readByHost(given: string, finder: FileFinder) {
  requireAbsolute(given);
  const path = existsSync(join(given, REPORT)) ? join(given, REPORT) : given;
  const byHost = new Map<string, ReportedGroup[]>();
  for (const group of readReport(path)) {
    const groups = byHost.get(group.host) ?? [];
    groups.push(group);
    byHost.set(group.host, groups);
  }
  const fileOf = ({ names }: ReportedGroup) =>
    finder.find(names) ?? names.map(tidyPath).find((name) => LOOKS_LIKE_FILE.test(name));
  const hosts = [...byHost.values()].map((groups) => groupByFile(groups, fileOf));
  const ran = hosts.map(({ results }) => results.filter(({ cases }) => cases.length > 0));
  const unmatched = countCases(hosts.flatMap((host) => host.unmatched)).tests;
  const files = new Set(ran.flat().map(({ file }) => file)).size;
  const summary = { path, files, tests: countCases(ran.flat()).tests + unmatched, unmatched };
  return { hosts: ran.map((results) => ({ path, results })), summary };
}

/**
 * A file may be reported in parts, by browser, class or shard, and these add up. Only where another
 * report has the same tests again is that a second measurement.
 */
function addUpParts(hosts: readonly { path: string; results: readonly FileResult[] }[]): TestFileSummary[][] {
  const firsts = new Map<string, { path: string; parts: FileResult[] }>();
  const namesIn = (parts: FileResult[]) => parts.flatMap(({ cases }) => cases.map(({ name }) => name));
  const samples = hosts.map(({ path, results }) =>
    results.flatMap((result) => {
      const [first, parts] = [firsts.get(result.file), [result]];
      const seen = new Set(namesIn(first?.parts ?? []));
      const isPart = first && (first.path === path || !namesIn(parts).some((name) => seen.has(name)));
      if (isPart) first.parts.push(result);
      else firsts.set(result.file, { path, parts });
      return isPart ? [] : { file: result.file, parts };
    }),
  );
  return samples.map((files) => files.map(({ file, parts }) => describeFile(file, parts)));
}

function compareWeights(old: Timings, timings: Timings, measured: Timings) {
  const files = [...measured.keys()].sort();
  const times = [...measured].map(([file, seconds]) => ({ seconds, miss: Math.abs(seconds - (old.get(file) ?? 0)) }));
  return {
    added: files.filter((file) => !old.has(file)),
    changed: files.filter((file) => old.has(file) && timings.get(file) !== old.get(file)),
    error: roundSeconds(times.reduce((sum, { miss }) => sum + miss, 0) / totalSeconds(times) || 0),
  };
}
