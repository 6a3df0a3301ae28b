import { stripVTControlCharacters } from "node:util";
import type { Candidate, LandOptions } from "../../index.js";
import { Exit } from "../exit-codes.js";
import type { Invocation, Reply } from "../invocation.js";
import { type Paint, plain } from "../terminal.js";
import { listed, section, wordPath } from "../wording.js";

const LAST_LINES = 15;

const EXITS: Record<Candidate["kind"], number> = {
  landed: Exit.done,
  "already-landed": Exit.done,
  ready: Exit.done,
  failed: Exit.fault,
  "timed-out": Exit.fault,
  refused: Exit.refused,
  conflict: Exit.conflict,
  overtaken: Exit.busy,
};

export async function land(cli: Invocation, names: string[], flags: LandOptions): Promise<Reply> {
  const { terminal } = cli;
  const onCandidate = (candidate: Candidate) => {
    if (!cli.flags.json) terminal.print(wordCandidate(candidate, terminal.paint));
  };
  const project = await cli.project();
  const result = await project.land(names, { ...cli.cancellable(), ...flags, check: cli.afterDashes, onCandidate });
  return {
    result,
    exitCode: result.candidates.map(({ kind, blocked }) => (blocked ? Exit.incomplete : EXITS[kind])).find(Boolean),
  };
}

function wordCandidate(
  { kind, name, message, conflicts = [], blocked = [], receipt }: Candidate,
  paint: Paint,
): string[] {
  const hasFailed = kind === "failed" || kind === "timed-out";
  const output = hasFailed && receipt?.output ? receipt.output.trimEnd().split(/\r?\n/).slice(-LAST_LINES) : [];
  return [
    `${paint(EXITS[kind] === Exit.done ? "green" : "red", kind)} ${plain(name)}: ${plain(message)}`,
    ...listed(conflicts, wordPath),
    ...section("Not brought up to date in its checkout:", blocked, wordPath),
    ...output.map((line) => paint("dim", `  ${plain(stripVTControlCharacters(line))}`)),
    ...(hasFailed && receipt?.evidence ? [plain(`  Log and evidence: ${receipt.evidence}`)] : []),
  ];
}
