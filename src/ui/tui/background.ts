import { setImmediate as letOthersRun, setTimeout as sleep } from "node:timers/promises";
import type { Reader } from "../../runtime/client-api.ts";
import type { RunWatch } from "./run-watch.ts";

const SLICE_MS = 10;
const PATIENCE_MS = 50;
const REST_FACTOR = 10;

/** SQLite answers without a turn of the event loop, so thousands of reads in a row would hold up the keys. */
function inSlices(reader: Reader): Reader {
  let sliceEnd = 0;
  const sliced = Object.create(reader) as Reader;
  async function pause(): Promise<void> {
    if (performance.now() < sliceEnd) return;
    await letOthersRun();
    sliceEnd = performance.now() + SLICE_MS;
  }
  sliced.status = (branch) => pause().then(() => reader.status(branch));
  sliced.history = (branch, types) => pause().then(() => reader.history(branch, types));
  return sliced;
}

/**
 * For a read that goes through a whole run. The function that it returns gives the newest value, or nothing during
 * the first read. It reads again once the run has moved on, after a rest ten times as long as the last read.
 */
export function inBackground<Value>(
  reader: Reader,
  watch: RunWatch,
  read: (reader: Reader) => Promise<Value>,
): () => Promise<Value | undefined> {
  let last: { seq: number | undefined; value: Value; restUntil: number } | undefined;
  let reading: Promise<void> | undefined;

  async function readAgain(): Promise<void> {
    const [seq, began] = [watch.seq, performance.now()];
    const value = await read(inSlices(reader));
    last = { seq, value, restUntil: began + REST_FACTOR * (performance.now() - began) };
  }

  return async () => {
    if (!last || (last.seq !== watch.seq && performance.now() > last.restUntil)) reading ??= readAgain();
    if (
      reading &&
      (await Promise.race([
        reading.then(
          () => true,
          () => true,
        ),
        sleep(PATIENCE_MS, false),
      ]))
    ) {
      const settled = reading;
      reading = undefined;
      await settled;
    }
    return last?.value;
  };
}
