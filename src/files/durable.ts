import {
  closeSync,
  constants,
  copyFile,
  copyFileSync,
  fdatasync,
  fsync,
  linkSync,
  openSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { hasErrno } from "../core/errors.js";

// Only the wait for the disk is worth a trip to the thread pool.
export const syncData = promisify(fdatasync);
const syncAll = promisify(fsync);

export async function withFile<T>(path: string, flags: string, work: (fd: number) => Promise<T>): Promise<T> {
  const fd = openSync(path, flags);
  return work(fd).finally(() => closeSync(fd));
}

/** Waits until a file's content, or a folder's list of names, is on disk. */
export async function syncPath(path: string): Promise<void> {
  await withFile(path, "r", (fd) =>
    syncAll(fd).catch((error) => {
      // Some file systems cannot sync a folder, and have no need to.
      if (!hasErrno(error, "EINVAL", "EPERM")) throw error;
    }),
  );
}

export function writeSynced(path: string, content: Buffer | string): Promise<void> {
  return withFile(path, "w", async (fd) => {
    writeFileSync(fd, content);
    await syncData(fd);
  });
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
    await promisify(copyFile)(source, temporary, constants.COPYFILE_FICLONE);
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
