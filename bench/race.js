export function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/**
 * Times the contestants in turn, round after round, and gives each one's median in milliseconds.
 * The order rotates. `before` runs untimed ahead of each round, or with `each`, ahead of each run.
 */
export async function race(contestants, { rounds, warmUp = 2, before = () => {}, each = false }) {
  const names = Object.keys(contestants);
  const times = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = -warmUp; round < rounds; round++) {
    for (const turn of names.keys()) {
      const name = names.at((round + turn) % names.length);
      if (each || turn === 0) await before(name);
      const taken = await time(contestants[name]);
      if (round >= 0) times[name].push(taken);
    }
  }
  return Object.fromEntries(names.map((name) => [name, median(times[name])]));
}

export async function time(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function ms(taken) {
  return `${taken < 10 ? taken.toFixed(1) : Math.round(taken)} ms`;
}

export function ratio({ coppice, baseline }) {
  return `**${(baseline / coppice).toFixed(1)}x** (${ms(coppice)} / ${ms(baseline)})`;
}
