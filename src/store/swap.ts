import { existsSync, renameSync } from "node:fs";
import { ifExists } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { toBytePath } from "../core/paths.js";
import { deleteTree } from "../files/tree.js";

const CANNOT_EXCHANGE = ["EINVAL", "ENOSYS", "ENOTSUP"];

/** Each folder takes the other's place. Where that cannot be one step, as on NFS, `mendSwap` covers a crash. */
export async function swapFolders(next: string, current: string): Promise<void> {
  try {
    (await import("fs-native-extensions")).default.swapSync(next, current);
  } catch (error) {
    if (!CANNOT_EXCHANGE.includes((error as { code: string }).code)) throw error;
    await deleteTree(toBytePath(asideOf(current)), new Pace());
    renameSync(current, asideOf(current));
    renameSync(next, current);
    renameSync(asideOf(current), next);
  }
}

/** Puts the old folder back if the next never took its place. A swap that is still under way then fails safely. */
export function mendSwap(current: string): void {
  if (!existsSync(current)) ifExists(() => renameSync(asideOf(current), current));
}

function asideOf(folder: string): string {
  return `${folder}.old`;
}
