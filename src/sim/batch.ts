import { addCounts, type Counts, FAULTS, RARE_PATHS } from "./coverage.ts";
import type { Tally } from "./jobs.ts";
import type { Pool } from "./pool.ts";

/** A run of at least this many seeds fails if it never hits some fault or rare path. */
export const FULL_RUN_SEEDS = 10_000;
const SEEDS_PER_JOB = 100;

export const neverHit = (counts: Counts): string[] => [...FAULTS, ...RARE_PATHS].filter((name) => !counts[name]);

export async function runSeeds(
  pool: Pool,
  { start, seeds, bug }: { start: number; seeds: number; bug?: string },
  onProgress: (soFar: Tally) => void,
): Promise<Tally> {
  const total: Tally = { seeds: 0, graphSeeds: 0, counts: {}, failures: [] };
  let next = start;
  async function work(): Promise<void> {
    while (next < start + seeds) {
      const [from, count] = [next, Math.min(SEEDS_PER_JOB, start + seeds - next)];
      next += count;
      const tally = await pool.run("range", from, count, bug);
      total.seeds += tally.seeds;
      total.graphSeeds += tally.graphSeeds;
      total.failures.push(...tally.failures);
      addCounts(total.counts, tally.counts);
      onProgress(total);
    }
  }
  await Promise.all(Array.from({ length: pool.size }, work));
  total.failures.sort((a, b) => a.seed - b.seed);
  return total;
}
