import type { UnderlyingSource } from "node:stream/web";
import { messageOf } from "../base/errors.ts";

/** LangGraph's SDK takes a connection for dead after three times this without a byte. */
const KEEP_ALIVE_MS = 5_000;

export const SSE_HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-store",
  "x-accel-buffering": "no",
};

export interface BodyOptions {
  /** Sent at once, and then whenever the body has been quiet, so that nothing between gives up on it. */
  filler: string;
  log(text: string): void;
  /** Called if the reader leaves before the end. */
  onLeave?(): void;
}

/** Takes the next piece only when the socket has room, so a slow reader holds one piece and no queue. */
export function longBody(
  open: (left: AbortSignal) => AsyncIterable<string>,
  { filler, log, onLeave }: BodyOptions,
): ReadableStream<Uint8Array> {
  const left = new AbortController();
  const pieces = open(left.signal)[Symbol.asyncIterator]();
  async function nextPiece(): Promise<IteratorResult<string>> {
    let next = await pieces.next();
    while (next.value === "") next = await pieces.next();
    return next;
  }
  const source: UnderlyingSource<Uint8Array> = {
    start: (controller) => controller.enqueue(Buffer.from(filler)),
    async pull(controller) {
      const keepAlive = setInterval(() => {
        if (!left.signal.aborted && controller.desiredSize === 0) controller.enqueue(Buffer.from(filler));
      }, KEEP_ALIVE_MS);
      const next = await nextPiece().catch((error: unknown) => {
        if (!left.signal.aborted) log(`A stream was closed: ${messageOf(error)}`);
      });
      clearInterval(keepAlive);
      if (left.signal.aborted) return;
      if (!next || next.done) controller.close();
      else controller.enqueue(Buffer.from(next.value));
    },
    async cancel() {
      left.abort();
      onLeave?.();
      await pieces.return?.();
    },
  };
  return new ReadableStream(source, { highWaterMark: 0 });
}
