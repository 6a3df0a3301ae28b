/** A tool's result comes with its event, so a payload can be large. */
const LARGEST_INPUT = 64 * 2 ** 20;
const LONGEST_SILENCE_MS = 3000;

/** Standard input, until it ends or falls silent: a client that leaves it open must not be kept waiting for ever. */
export function readInput(): Promise<string> {
  const { stdin } = process;
  if (stdin.isTTY) return Promise.resolve("");
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const finish = () => {
      clearTimeout(timer);
      stdin.destroy();
      resolve(size > LARGEST_INPUT ? "" : new TextDecoder().decode(Buffer.concat(chunks)));
    };
    // After a stall, input that has arrived meanwhile is read first.
    const timer = setTimeout(() => setImmediate(finish), LONGEST_SILENCE_MS);
    stdin.on("end", finish).on("error", finish);
    stdin.on("data", (chunk) => {
      size += chunk.length;
      if (size > LARGEST_INPUT) return finish();
      chunks.push(chunk);
      timer.refresh();
    });
  });
}
