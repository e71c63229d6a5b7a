import { hashOf } from "../base/hash.ts";

export const lotOf = (id: string, seed: string): number => Number.parseInt(hashOf(`${seed} ${id}`).slice(0, 13), 16);

/**
 * A fair sample, in the order given. It depends only on the ids and the seed, so it is the same on every machine and
 * however the file is sorted, and a smaller one is part of a larger one.
 */
export function draw<Item extends { id: string }>(items: readonly Item[], count: number, seed: string): Item[] {
  if (count >= items.length) return [...items];
  const lots = Float64Array.from(items, ({ id }) => lotOf(id, seed));
  const firstLeft = lots.slice().sort()[count] as number;
  return items.filter((_, at) => (lots[at] as number) < firstLeft);
}
