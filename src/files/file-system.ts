import { statfsSync } from "node:fs";

/** Linux's ids for ext2 to ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs. */
const LOCAL_TYPES = new Set([
  0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0xca451a4e, 0x01021994, 0x794c7630,
]);

/**
 * Whether this kernel sees every change below `path`, and moves a folder's times with its names.
 * Network, FUSE and FAT file systems do not, and other platforms are untested.
 */
export function isDependable(path: string | Buffer): boolean {
  return process.platform === "linux" && LOCAL_TYPES.has(statfsSync(path).type >>> 0);
}
