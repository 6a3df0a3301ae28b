import { CoppiceError } from "../core/errors.js";
import type { Store } from "./store.js";

/** Those of these checkpoint refs whose own objects, beyond the commits that they name, cannot all be read back. */
export async function findUnreadable(store: Store, refs: readonly string[]): Promise<string[]> {
  if (refs.length === 0 || (await canRead(store, refs))) return [];
  if (refs.length === 1) return [...refs];
  const half = refs.length >> 1;
  return [...(await findUnreadable(store, refs.slice(0, half))), ...(await findUnreadable(store, refs.slice(half)))];
}

async function canRead({ git }: Store, refs: readonly string[]): Promise<boolean> {
  try {
    const input = refs.map((ref) => `${ref}\n${ref}^!\n`).join("");
    const list = ["rev-list", "--objects", "--no-object-names", "--missing=allow-promisor", "--stdin"];
    const { stdout } = await git.run(list, { input });
    // Git fails on content that does not inflate. The listing has failed already on what is missing.
    await git.run(["cat-file", "--batch", "--buffer"], { input: stdout, output: () => {} });
    return true;
  } catch (error) {
    if (error instanceof CoppiceError && error.code === "git-failed") return false;
    throw error;
  }
}
