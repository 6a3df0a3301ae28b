import { CoppiceError } from "./errors.js";

/** Takes content piece by piece. The producer waits for a returned promise before it goes on. */
export type Output = (chunk: Uint8Array) => unknown;

const MEMORY_LIMIT = 256 * 2 ** 20;

/** Gathers what `produce` writes, for callers that gave no `output` of their own. */
export async function collect(produce: (output: Output) => Promise<unknown>): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  await produce((chunk) => {
    size += chunk.length;
    if (size > MEMORY_LIMIT) {
      throw new CoppiceError("too-large", "The result is over 256 MiB, too large to hold in memory.", {
        hint: "Name fewer paths, or stream it: leave out --json, or pass `output` to the library.",
      });
    }
    chunks.push(chunk);
  });
  return Buffer.concat(chunks);
}
