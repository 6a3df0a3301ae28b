import { createReadStream } from "node:fs";
import { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createInflate } from "node:zlib";
import { CoppiceError } from "../core/errors.js";
import type { Store } from "../store/store.js";

/** Those of these checkpoint refs whose files, index and notes cannot all be read back. The history behind them is not read. */
export async function findUnreadable(store: Store, refs: readonly string[]): Promise<string[]> {
  if (refs.length === 0 || (await canRead(store, refs))) return [];
  if (refs.length === 1) return [...refs];
  const half = refs.length >> 1;
  return [...(await findUnreadable(store, refs.slice(0, half))), ...(await findUnreadable(store, refs.slice(half)))];
}

/** Whether a loose object's file is whole. */
export function inflates(file: string): Promise<boolean> {
  const discard = new Writable({ write: (_chunk, _encoding, done) => done() });
  return pipeline(createReadStream(file), createInflate(), discard).then(
    () => true,
    () => false,
  );
}

/** Whether a failure to read from the store means that something is lost there. */
export function isDamage(error: unknown): boolean {
  return error instanceof CoppiceError && ["damaged", "git-failed", "not-found"].includes(error.code);
}

async function canRead({ git }: Store, refs: readonly string[]): Promise<boolean> {
  try {
    const input = refs.map((ref) => `${ref}^{tree}\n`).join("");
    const list = ["rev-list", "--objects", "--no-object-names", "--missing=allow-promisor", "--stdin"];
    const { stdout } = await git.run(list, { input });
    // Git fails on content that does not inflate. The listing has failed already on what is missing.
    await git.run(["cat-file", "--batch", "--buffer"], { input: stdout, output: () => {} });
    return true;
  } catch (error) {
    if (isDamage(error)) return false;
    throw error;
  }
}
