import type { RunWatch } from "./run-watch.ts";

const REST_FACTOR = 10;

/** Reads again only once the run has moved on, and rests ten times as long as the last read took. */
export function costly<Value>(watch: RunWatch, read: () => Promise<Value>): () => Promise<Value> {
  let last: { seq: number | undefined; value: Value; restUntil: number } | undefined;
  return async () => {
    const [seq, began] = [watch.seq, performance.now()];
    if (last && (last.seq === seq || began < last.restUntil)) return last.value;
    const value = await read();
    last = { seq, value, restUntil: began + REST_FACTOR * (performance.now() - began) };
    return value;
  };
}
