import { constants, copyFileSync, linkSync, renameSync, rmSync } from "node:fs";
import { copyFile, open } from "node:fs/promises";
import { dirname, join } from "node:path";
import { hasErrno } from "../core/errors.js";

/** Waits until a file's content, or a folder's list of names, is on disk. */
export async function syncPath(path: string): Promise<void> {
  const file = await open(path, "r");
  try {
    await file.sync();
  } catch (error) {
    // Some file systems cannot sync a folder, and have no need to.
    if (!hasErrno(error, "EINVAL", "EPERM")) throw error;
  } finally {
    await file.close();
  }
}

export async function writeSynced(path: string, content: Buffer | string): Promise<void> {
  const file = await open(path, "w");
  try {
    await file.writeFile(content);
    await file.datasync();
  } finally {
    await file.close();
  }
}

/** After any crash, `path` holds all of its old content or all of the new. */
export async function replaceFile(path: string, content: Buffer | string, temporary: string): Promise<void> {
  try {
    await writeSynced(temporary, content);
    renameSync(temporary, path);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  }
  await syncPath(dirname(path));
}

/** Shares a file that never changes. A copy appears under its name only when it is whole and on disk. */
export async function shareFile(source: string, destination: string): Promise<void> {
  try {
    linkSync(source, destination);
  } catch (error) {
    if (hasErrno(error, "EEXIST")) return;
    if (!cannotLink(error)) throw error;
    const temporary = join(dirname(destination), "tmp_coppice");
    rmSync(temporary, { force: true });
    await copyFile(source, temporary, constants.COPYFILE_FICLONE);
    await syncPath(temporary);
    renameSync(temporary, destination);
  }
}

/** Creates a small file, whole or not at all. Fails with EEXIST rather than replace anything. */
export function createFrom(source: string, destination: string): void {
  try {
    linkSync(source, destination);
  } catch (error) {
    if (!cannotLink(error)) throw error;
    copyFileSync(source, destination, constants.COPYFILE_EXCL);
  }
}

function cannotLink(error: unknown): boolean {
  return hasErrno(error, "EXDEV", "EPERM", "EMLINK", "ENOTSUP", "ENOSYS");
}
