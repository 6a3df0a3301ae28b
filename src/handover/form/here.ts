import type { Capture } from "../../checkpoints/capture.js";
import { withPresent } from "../../checkpoints/restore/apply.js";
import type { Step } from "../../checkpoints/restore/steps.js";
import { CoppiceError } from "../../core/errors.js";
import { isContent, sameEntry } from "../../files/entry.js";
import { type Head, sameHead } from "../../git/head.js";
import { type LocalForm, readPresent } from "./read.js";
import type { Workbench } from "./workbench.js";

/** The present state, in both forms. */
export interface Here {
  readonly present: Capture;
  readonly local: LocalForm;
  /** It rests on what the watcher has heard, and not on a full scan. */
  readonly isWatched?: boolean;
}

export interface HereOptions {
  /** Where HEAD was when it was proved. */
  readonly head: Head;
  readonly dryRun?: boolean;
  /** Spares the full scan, unless a file that is to be replaced shows that the watcher has missed something. */
  readonly trustsWatcher?: boolean;
}

class MissedChange extends Error {}

/** Gives `work` the present state, while git is kept from changing it. */
export async function withHere<T>(
  bench: Workbench,
  options: HereOptions,
  work: (here: Here) => Promise<T>,
): Promise<T> {
  const { held } = bench;
  const isWatched = options.trustsWatcher && held.scanner.isWatching;
  const run = async (present: Capture) => {
    if (sameHead(present.snapshot.git?.head, options.head))
      return work({ present, local: await readPresent(bench, present), isWatched });
    throw new CoppiceError("busy", `HEAD of "${held.name}" has just moved, so nothing was changed.`, {
      hint: "Run the command again.",
    });
  };
  try {
    return await withPresent(held, options.dryRun, run, { full: !isWatched });
  } catch (error) {
    if (error instanceof MissedChange) return withHere(bench, { ...options, trustsWatcher: false }, work);
    throw error;
  }
}

/** Has `withHere` start over where the steps, which were read from the disk, contradict the watcher. */
export function checkAgainstDisk({ present, isWatched }: Here, steps: readonly Step[]): void {
  const isStale = ({ path, before }: Step) =>
    isContent(present.nodes.entry(path)) && !sameEntry(present.nodes.entry(path), before);
  if (isWatched && steps.some(isStale)) throw new MissedChange();
}
