import { byBytes } from "../../core/paths.js";

/** Costs are whole numbers, so that every machine adds them up alike. */
export interface Item {
  readonly name: string;
  readonly cost: number;
}

interface Bin {
  items: Item[];
  load: number;
}

/** Items that change bins together. */
interface Bundle {
  readonly items: readonly Item[];
  readonly cost: number;
}

/** With more items than this in a bin, single items offer fine enough steps. */
const MOST_FOR_PAIRS = 32;
const MOST_EXCHANGES = 2000;

export function totalCost(items: readonly Item[]): number {
  return items.reduce((sum, { cost }) => sum + cost, 0);
}

export function lowerBound(items: readonly Item[], count: number): number {
  return items.reduce((bound, { cost }) => Math.max(bound, cost), Math.ceil(totalCost(items) / count));
}

/**
 * Splits items into `count` bins, each longest first. It deals them out longest first, then trades
 * between the fullest bin and the others for as long as that helps. The order given has no effect.
 */
export function balance(items: readonly Item[], count: number): Item[][] {
  const bins: Bin[] = Array.from({ length: count }, () => ({ items: [], load: 0 }));
  for (const item of items.toSorted(longestFirst)) {
    const emptiest = bins.reduce((best, bin) => (bin.load < best.load ? bin : best));
    emptiest.items.push(item);
    emptiest.load += item.cost;
  }
  const bound = lowerBound(items, count);
  for (let exchanges = 0; exchanges < MOST_EXCHANGES; exchanges++) {
    const others = bins.toSorted((a, b) => a.load - b.load);
    const fullest = others.pop() as Bin;
    if (fullest.load <= bound) break;
    const offers = bundlesOf(fullest);
    if (!others.some((other) => trade(fullest, offers, other))) break;
  }
  return bins.map((bin) => bin.items.sort(longestFirst));
}

function longestFirst(a: Item, b: Item): number {
  return b.cost - a.cost || byBytes(a.name, b.name);
}

/** Nothing, each item, and in a small bin each pair, cheapest first. */
function bundlesOf({ items }: Bin): Bundle[] {
  const pairs = items.length > MOST_FOR_PAIRS ? [] : items.flatMap((a, at) => items.slice(at + 1).map((b) => [a, b]));
  return [[], ...items.map((item) => [item]), ...pairs]
    .map((bundle) => ({ items: bundle, cost: totalCost(bundle) }))
    .sort((a, b) => a.cost - b.cost);
}

/** Makes the exchange that leaves the two bins most nearly level, if any brings them closer. */
function trade(fuller: Bin, offers: readonly Bundle[], emptier: Bin): boolean {
  const returns = bundlesOf(emptier);
  const gap = fuller.load - emptier.load;
  let best: { gap: number; give?: Bundle; take?: Bundle } = { gap };
  for (let offered = 0, returned = 0; offered < offers.length && returned < returns.length; ) {
    const [give, take] = [offers[offered] as Bundle, returns[returned] as Bundle];
    const gapAfter = gap - 2 * (give.cost - take.cost);
    if (Math.abs(gapAfter) < best.gap) best = { gap: Math.abs(gapAfter), give, take };
    if (gapAfter > 0) offered++;
    else returned++;
  }
  if (!best.give || !best.take) return false;
  replace(fuller, best.give, best.take);
  replace(emptier, best.take, best.give);
  return true;
}

function replace(bin: Bin, leaving: Bundle, arriving: Bundle): void {
  bin.items = [...bin.items.filter((item) => !leaving.items.includes(item)), ...arriving.items];
  bin.load += arriving.cost - leaving.cost;
}
