import { array, boolean, int, nullable, number, object, enum as oneOf, optional, string } from "zod/mini";
import { CoppiceError } from "../../core/errors.js";
import type { RunRecord } from "./record.js";

const texts = array(string());
const [maybeText, maybeTexts] = [optional(string()), optional(texts)];

const testCase = object({
  name: string(),
  seconds: number(),
  status: oneOf(["passed", "failed", "skipped"]),
  message: maybeText,
  details: maybeText,
  output: maybeText,
  attachments: maybeTexts,
});

const schema = object({
  header: object({
    id: string(),
    time: string(),
    workspace: string(),
    folder: string(),
    shard: optional(object({ index: int(), count: int() })),
    source: object({ commit: nullable(string()), parents: texts, tree: string(), patchHash: string(), added: texts }),
  }),
  command: string(),
  shards: array(texts),
  workers: array(
    object({
      name: string(),
      seconds: number(),
      started: texts,
      results: array(
        object({ file: string(), seconds: number(), cases: array(testCase), isSupport: optional(boolean()) }),
      ),
    }),
  ),
  problems: array(
    object({ kind: string(), message: string(), worker: maybeText, paths: maybeTexts, output: maybeText }),
  ),
});

/** For a record that has come from another machine. */
export function parseRecord(bytes: Uint8Array, name: string): RunRecord {
  try {
    return schema.parse(JSON.parse(new TextDecoder().decode(bytes))) as RunRecord;
  } catch (cause) {
    throw new CoppiceError("damaged", `${name} does not hold a run's results.`, {
      hint: "It is cut short or damaged. Export it again.",
      cause,
    });
  }
}
