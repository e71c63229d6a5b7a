import type { UnderlyingSource } from "node:stream/web";
import { messageOf } from "../base/errors.ts";
import type { Reader } from "../runtime/client-api.ts";
import { toJson, toWire } from "../store/wire.ts";

const KEEP_ALIVE_MS = 15_000;

/** Reads the log only when the socket has room, so a slow reader holds one page of events and no queue. */
export function eventStream(
  reader: Pick<Reader, "follow">,
  runId: string,
  after: number,
  log: (text: string) => void,
): ReadableStream<Uint8Array> {
  const stopper = new AbortController();
  const events = reader.follow(runId, { after, signal: stopper.signal })[Symbol.asyncIterator]();
  const source: UnderlyingSource<Uint8Array> = {
    start: (controller) => controller.enqueue(Buffer.from("retry: 1000\n\n")),
    async pull(controller) {
      const keepAlive = setInterval(() => {
        if (!stopper.signal.aborted && controller.desiredSize === 0) controller.enqueue(Buffer.from(":\n\n"));
      }, KEEP_ALIVE_MS);
      const next = await events.next().catch((error: unknown) => log(`A stream was closed: ${messageOf(error)}`));
      clearInterval(keepAlive);
      if (stopper.signal.aborted) return;
      if (!next || next.done) controller.close();
      else controller.enqueue(Buffer.from(`id: ${next.value.seq}\ndata: ${toJson(toWire(next.value))}\n\n`));
    },
    async cancel() {
      stopper.abort();
      await events.return?.();
    },
  };
  return new ReadableStream(source, { highWaterMark: 0 });
}
