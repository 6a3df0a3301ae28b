import { balance, type Item, totalCost } from "./balance.js";

/** Starting a runner takes about a second, which a smaller batch would not repay. */
const SMALLEST_BATCH_MS = 4000;

/**
 * Hands out the files of one run. Each worker has a balanced share, and starts about half of what
 * is left of it at a time, so that there is always something that an idle worker can take over.
 */
export class Schedule {
  private readonly shares: Item[][];

  constructor(items: readonly Item[], workers: number) {
    this.shares = balance(items, workers);
  }

  /** The next files for a worker, counted from 0. None means that every file has been handed out. */
  take(worker: number, mostFiles: number): string[] {
    const share = this.shares[worker] as Item[];
    if (share.length === 0) share.push(...this.takeOver());
    const wanted = this.shares.length === 1 ? Infinity : Math.max(totalCost(share) / 2, SMALLEST_BATCH_MS);
    let [size, cost] = [0, 0];
    while (size < Math.min(share.length, mostFiles) && cost < wanted) cost += (share[size++] as Item).cost;
    return share.splice(0, size).map(({ name }) => name);
  }

  /** Every other file of the longest share, beginning with its longest. */
  private takeOver(): Item[] {
    const longest = this.shares.reduce((best, share) => (totalCost(share) > totalCost(best) ? share : best));
    const all = longest.splice(0);
    longest.push(...all.filter((_, at) => at % 2 === 1));
    return all.filter((_, at) => at % 2 === 0);
  }
}
