import { CoppiceError } from "../core/errors.js";
import { adoptEvidence } from "../evidence/adopt.js";
import { manifestOf, readWhole, withBundle } from "../evidence/bundle.js";
import { readExpecting } from "../evidence/copy.js";
import { RECEIPT, workerOf } from "../evidence/manifest.js";
import { REPORT, RESULTS } from "./records/describe.js";
import { parseRecord } from "./records/parse-record.js";
import { type Entry, type RunRecord, workerName } from "./records/record.js";
import type { FileResult } from "./reports/results.js";

/** A run that is to become part of another. */
export interface Part {
  /** Its folder or ZIP. */
  readonly path: string;
  readonly record: RunRecord;
}

/** Its report, results and receipt must all be there, and as the manifest has them. */
export function readPart(path: string): Promise<Part> {
  return withBundle(path, async (members) => {
    const { files } = await manifestOf(members);
    const read = (name: string) => {
      const [listed, member] = [files.find((file) => file.path === name), members.find((one) => one.path === name)];
      if (listed && member && !member.danger)
        return readWhole({ ...member, read: () => readExpecting(listed, member.read()) });
      throw new CoppiceError("not-found", `There is no ${name}.`, {
        hint: "Give the folder or the export of a test run.",
      });
    };
    for (const name of [REPORT, RECEIPT]) await read(name);
    return { path, record: parseRecord(await read(RESULTS), RESULTS) };
  });
}

/** Takes parts into one run, and numbers their workers on from each other. */
export class Merger {
  private workers = 0;

  constructor(
    private readonly folder: string,
    private readonly tell: (entry: Entry) => void,
  ) {}

  /** The results count even if the evidence is damaged, which is then thrown. */
  async add({ path, record }: Part, label: string): Promise<void> {
    const { tell } = this;
    const names = new Map<string, string>();
    const rename = (name: string) =>
      names.get(name) ?? (names.set(name, workerName(++this.workers)).get(name) as string);
    const move = (file: string) => {
      const worker = workerOf(file);
      return worker === undefined ? `parts/${label}/${file}` : rename(worker) + file.slice(worker.length);
    };
    const moveAttachments = (result: FileResult) => ({
      ...result,
      cases: result.cases.map((test) => ({ ...test, attachments: test.attachments?.map(move) })),
    });
    for (const { name, seconds, started, results } of record.workers) {
      const worker = rename(name);
      tell({ kind: "batch", worker, files: started });
      for (const result of results) tell({ kind: "result", worker, result: moveAttachments(result) });
      tell({ kind: "time", worker, seconds });
    }
    for (const problem of record.problems)
      tell({ kind: "problem", problem: { ...problem, worker: problem.worker && rename(problem.worker) } });
    // A second report in the folder would be counted twice by whatever reads them all.
    await adoptEvidence(path, this.folder, (file) =>
      [REPORT, RESULTS, RECEIPT].includes(file) ? undefined : move(file),
    );
  }
}
