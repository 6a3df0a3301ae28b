import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CoppiceError, ifExists } from "../core/errors.js";
import { requireAbsolute } from "../evidence/bundle.js";
import { replaceFile } from "../files/durable.js";
import type { ProjectContext } from "../workspaces/context.js";
import { smooth } from "./planning/smooth.js";
import { formatTimings, roundSeconds, type Timings, tidyPath } from "./planning/timings-file.js";
import { readTimings, sampleOf, Weights } from "./planning/weights.js";
import type { TestFileSummary, TimingsOptions, TimingsResult } from "./public.js";
import { describeFile, REPORT } from "./records/describe.js";
import { showRun } from "./records/history.js";
import { FileFinder, groupByFile } from "./reports/file-finder.js";
import { readReport } from "./reports/read-report.js";
import { countCases, type ReportedGroup, totalSeconds } from "./reports/results.js";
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
  const old = readTimings(path) ?? new Map<string, number>();
  const present = await presentFilesIn(session, folder, options);
  const finder = new FileFinder([...new Set([...present, ...old.keys()])]);
  const paths = reports.length > 0 ? [...new Set(reports)] : [showRun(context.findStore(), "latest").report];
  const read = paths.map((report) => readSamples(report, finder));
  const measured = new Map(read.flatMap(({ samples }) => samples.flat()).map((file) => [file.path, file.seconds]));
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
  const known = new Map([...old].filter(([file]) => !removed.includes(file)));
  const timings = smooth(
    known,
    read.flatMap(({ samples }) => samples.map((files) => sampleOf(files, known))),
  );
  const text = formatTimings(timings);
  const kind = options.dryRun
    ? "dry-run"
    : text === ifExists(() => readFileSync(path, "utf8"))
      ? "unchanged"
      : "written";
  if (kind === "written") {
    mkdirSync(dirname(path), { recursive: true });
    await replaceFile(path, text, `${path}.${process.pid}.tmp`);
  }
  const stale = { ...compareWeights(old, timings, measured), removed: removed.sort() };
  return { kind, path, files: timings.size, reports: read.map(({ summary }) => summary), stale };
}

/** One sample for each machine or worker that the report names. */
function readSamples(given: string, finder: FileFinder) {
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
  const samples: TestFileSummary[][] = ran.map((results) =>
    results.map((result) => describeFile(result.file, [result])),
  );
  const unmatched = countCases(hosts.flatMap((host) => host.unmatched)).tests;
  const summary = { path, files: ran.flat().length, tests: countCases(ran.flat()).tests + unmatched, unmatched };
  return { samples, summary };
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
