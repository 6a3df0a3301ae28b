import { type Stats, statSync } from "node:fs";
import { isSystemError } from "../core/errors.js";

/** What `lstat` said just before a file or folder was read. While it says the same, so would a read. */
export interface Stamp {
  readonly mode: number;
  readonly size: number;
  readonly ino: number;
  readonly mtimeMs: number;
  readonly ctimeMs: number;
  /** It was read so soon after a change that another change could have left the same times. */
  readonly young: boolean;
}

/** Kernels take file times from a clock that ticks every 10 ms or faster. */
const FINE_TICK_MS = 25;
/** FAT counts in steps of two seconds. */
const COARSE_TICK_MS = 2025;

export const NO_STAMP: Stamp = { mode: 0, size: 0, ino: 0, mtimeMs: 0, ctimeMs: 0, young: true };

/** Call it before reading the content. */
export function stampOf({ mode, size, ino, mtimeMs, ctimeMs }: Stats): Stamp {
  const tick = ctimeMs % 10 === 0 ? COARSE_TICK_MS : FINE_TICK_MS;
  return { mode, size, ino, mtimeMs, ctimeMs, young: ctimeMs > Date.now() - tick };
}

export function looksSame(stamp: Stamp, stats: Stats): boolean {
  return (
    stamp.ctimeMs === stats.ctimeMs &&
    stamp.mtimeMs === stats.mtimeMs &&
    stamp.size === stats.size &&
    stamp.ino === stats.ino &&
    stamp.mode === stats.mode
  );
}

export function provesUnchanged(stamp: Stamp, stats: Stats): boolean {
  return !stamp.young && looksSame(stamp, stats);
}

/** A text that is equal only while all these files are unchanged, missing ones included. */
export function fingerprint(files: readonly string[]): string {
  return files.map(describe).join("\n");
}

function describe(file: string): string {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats?.isFile()) return "";
    const { ino, size, mtimeMs, ctimeMs, young } = stampOf(stats);
    return young ? `young ${Math.random()}` : `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
  } catch (error) {
    if (isSystemError(error)) return error.code;
    throw error;
  }
}
