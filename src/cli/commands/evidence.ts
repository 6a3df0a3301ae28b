import { resolve } from "node:path";
import {
  type EvidenceFile,
  type ExportResult,
  type LeftFile,
  type RunEvidence,
  type VerifyResult,
  verifyEvidence,
} from "../../index.js";
import { Exit } from "../exit-codes.js";
import type { Invocation, Reply } from "../invocation.js";
import { plain } from "../terminal.js";
import { count, listed, section, wordPath, wordSize, wordTime } from "../wording.js";

const WHY_WITHHELD = { private: "private", temporary: "in TMPDIR; --include exports it", excluded: "excluded" };

const RECEIPT: Record<VerifyResult["receipt"], string> = {
  matches: "The receipt matches the checkout.",
  differs: "The receipt does not match.",
  absent: "There is no receipt.",
  unchecked: "The receipt was not checked: run this in the checkout to do that.",
};

export async function list(cli: Invocation, run: string | undefined): Promise<Reply> {
  const { evidence } = await cli.project();
  if (run === undefined) {
    const result = await evidence.list();
    return {
      result,
      lines: result.runs.length > 0 ? result.runs.map(wordRun) : ["No evidence yet. `coppice test` keeps some."],
    };
  }
  const result = await evidence.files(run);
  const heading = `${count(result.files.length, "file")} in ${plain(result.path)}`;
  return { result, lines: [heading, ...listed(result.files, wordKept, Infinity), ...wordLeft(result.left)] };
}

export async function exportRun(
  cli: Invocation,
  run: string,
  flags: { out: string; include?: string[]; exclude?: string[]; dryRun?: boolean },
): Promise<Reply> {
  const { evidence } = await cli.project();
  const result = await evidence.export(run, { ...cli.cancellable(), ...flags, out: resolve(cli.folder, flags.out) });
  return { result, lines: wordExport(result) };
}

export async function verify(cli: Invocation, given: string, flags: { require?: string[] }): Promise<Reply> {
  const path = resolve(cli.folder, given);
  const options = { ...cli.cancellable(), ...flags };
  const isInProject = cli.findTop() !== undefined || cli.flags.workspace !== undefined;
  const result = isInProject
    ? await (await cli.project()).evidence.verify(path, { ...options, workspace: (await cli.workspace()).name })
    : await verifyEvidence(path, options);
  const { paint } = cli.terminal;
  const { kind, problems, files } = result;
  const lines = [
    kind === "verified"
      ? `${paint("green", "Verified")} ${count(files, "file")}. ${RECEIPT[result.receipt]}`
      : `${paint("red", "Failed")}, with ${count(problems.length, "problem")}:`,
    ...listed(problems, (problem) => `${wordPath(problem)}: ${plain(problem.message)}`),
    ...section("Copies of tracked files:", result.copies, plain),
    ...wordLeft(result.left),
  ];
  return { result, lines, exitCode: kind === "verified" ? Exit.done : Exit.fault };
}

function wordRun({ run, time, files, bytes, left, expires, damaged }: RunEvidence): string {
  const contents = damaged
    ? "damaged manifest"
    : `${count(files, "file")}, ${wordSize(bytes)}${left > 0 ? `, ${left} not kept` : ""}`;
  return `${run}  ${wordTime(time)}  ${contents}  (until ${wordTime(expires).slice(0, 10)})`;
}

function wordKept(file: EvidenceFile): string {
  return `${wordSize(file.size).padStart(9)}  ${wordPath(file)}${file.private ? " (private)" : ""}`;
}

export function wordLeft(left: readonly LeftFile[]): string[] {
  const why = ({ reason, size = 0, target = "" }: LeftFile) =>
    ({
      link: `a link to ${plain(target)}`,
      special: "a socket, device or FIFO",
      "too-large": `${wordSize(size)}, over evidence.max-mib`,
    })[reason];
  return section("Not kept:", left, (file) => `${wordPath(file)} (${why(file)})`);
}

function wordExport({ kind, run, path, files, bytes, hidden, withheld, left }: ExportResult): string[] {
  const opening = kind === "dry-run" ? "Would export" : "Exported";
  return [
    `${opening} ${count(files.length, "file")} (${wordSize(bytes)}) of run ${run} to ${plain(path)}`,
    ...(hidden.length > 0 ? ["Hidden files included:", ...listed(hidden, plain, Infinity)] : []),
    ...section("Withheld:", withheld, (file) => `${wordPath(file)} (${WHY_WITHHELD[file.reason]})`),
    ...wordLeft(left),
  ];
}
