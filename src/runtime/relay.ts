// Streams cross from the worker that runs a branch to its readers through the database, so that any process can read
// one, rejoin it, and follow it through a takeover. Both ends batch the streams of all branches into one round trip.
import { messageOf } from "../base/errors.ts";
import { type Clock, sleep } from "../store/clock.ts";
import {
  appendChunks,
  type ChunkBatch,
  type ChunkCursor,
  type ChunkPage,
  expireChunks,
  POSITIONS_PER_CLAIM,
  readChunks,
} from "../store/operations/chunks.ts";
import type { Lease } from "../store/operations/commit.ts";
import { isEnded } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { decode } from "../store/values/decode.ts";
import { encode } from "../store/values/encode.ts";
import type { Json } from "../store/values/json.ts";
import { toJson } from "../store/wire.ts";
import type { Log } from "./ports.ts";

const WRITE_EVERY_MS = 15;
const READ_EVERY_MS = 15;
const BATCH_BYTES = 64 * 1024;
const EXPIRE_EVERY_MS = 60_000;

export interface StreamChunk {
  /** Rises along a branch's stream, through takeovers too. */
  position: number;
  mode: string;
  /** JSON, on one line. */
  text: string;
}

/** A value that the store cannot hold, such as a config with functions in it, travels as its JSON. */
function textOf(value: unknown): string {
  try {
    return JSON.stringify(encode(value, "the chunk"));
  } catch {
    return JSON.stringify(encode(JSON.parse(toJson(value)), "the chunk"));
  }
}

/** The value that was given to `Stream.send`. */
export async function chunkValue({ mode, text }: StreamChunk): Promise<unknown> {
  // Every other mode is LangGraph's, and may hold its messages.
  if (mode !== "retry") await import("./graph/langchain-classes.ts");
  return decode(JSON.parse(text) as Json);
}

/** One claim's stream. It gets the chunks of LangGraph's stream `modes`, and `retry` when a step starts again. */
export interface Stream {
  modes: readonly string[];
  send(mode: string, value: unknown): void;
  /** For JSON that a reader passes on as it is. */
  sendText(mode: string, text: string): void;
  /** Resolves once what was sent so far is stored. */
  flush(): Promise<void>;
}

/** A worker's end of the relay. */
export class ChunkWriter {
  private waiting: ChunkBatch[] = [];
  /** The write that will take what is waiting. */
  private next: Promise<void> | undefined;
  private last: Promise<void> = Promise.resolve();
  private hurry = new AbortController();
  private expiredAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  open(lease: Lease, modes: readonly string[]): Stream {
    let position = lease.fence * POSITIONS_PER_CLAIM;
    let open: { batch: ChunkBatch; bytes: number; write: Promise<void> } | undefined;
    const sendText = (mode: string, text: string): void => {
      if (!open || open.write !== this.next || open.bytes > BATCH_BYTES) {
        open = { batch: { lease, position, lines: [] }, bytes: 0, write: this.nextWrite() };
        this.waiting.push(open.batch);
      }
      open.batch.lines.push(`${JSON.stringify(mode)}\t${text}`);
      open.batch.position = ++position;
      open.bytes += text.length;
    };
    return {
      modes,
      sendText,
      send: (mode, value) => sendText(mode, textOf(value)),
      flush: async () => {
        if (open?.write === this.next) this.hurry.abort();
        await open?.write;
      },
    };
  }

  private nextWrite(): Promise<void> {
    if (!this.next) {
      this.hurry = new AbortController();
      this.next = Promise.all([this.last, sleep(this.clock, WRITE_EVERY_MS, this.hurry.signal)]).then(() =>
        this.write(),
      );
      this.last = this.next;
    }
    return this.next;
  }

  private async write(): Promise<void> {
    const batches = this.waiting;
    [this.waiting, this.next] = [[], undefined];
    try {
      await this.store.write(appendChunks, batches);
    } catch (error) {
      this.log("warn", "could not store stream chunks", { error: messageOf(error) });
    }
    if (this.clock.nowMs() - this.expiredAt < EXPIRE_EVERY_MS) return;
    this.expiredAt = this.clock.nowMs();
    // If it fails, the next one does its work.
    this.store.write(expireChunks).catch(() => {});
  }
}

interface Request extends ChunkCursor {
  resolve(page: ChunkPage): void;
  reject(error: unknown): void;
}

export interface FollowOptions {
  /** The position of the last chunk that the reader has. */
  after?: number;
  /** Ends the stream once what is stored by then has been read. */
  drain?: AbortSignal;
  signal?: AbortSignal;
}

/** A process's end of the relay. It polls, which works alike on both stores and behind a pooler, and wakes no worker. */
export class ChunkReader {
  private requests: Request[] = [];
  private polling = false;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
  ) {}

  /** A branch's chunks, once each and in order, until it has ended. A page is read only when the last was taken. */
  async *follow(branchId: string, { after = 0, drain, signal }: FollowOptions = {}): AsyncIterable<StreamChunk[]> {
    for (let last = after; !signal?.aborted; ) {
      const draining = drain?.aborted;
      const { status, lines } = await this.read({ branchId, after: last });
      if (lines.length === 0 && (draining || status === null || isEnded(status))) return;
      if (lines.length === 0) continue;
      last = lines.at(-1)?.position as number;
      yield lines.map(({ position, line }) => {
        const tab = line.indexOf("\t");
        return { position, mode: JSON.parse(line.slice(0, tab)), text: line.slice(tab + 1) };
      });
    }
  }

  private read(cursor: ChunkCursor): Promise<ChunkPage> {
    return new Promise((resolve, reject) => {
      this.requests.push({ ...cursor, resolve, reject });
      if (!this.polling) void this.poll();
    });
  }

  private async poll(): Promise<void> {
    this.polling = true;
    while (this.requests.length > 0) {
      const requests = this.requests.splice(0);
      try {
        const pages = await this.store.read(readChunks, requests);
        for (const [index, page] of pages.entries()) requests[index]?.resolve(page);
      } catch (error) {
        for (const { reject } of requests) reject(error);
      }
      await sleep(this.clock, READ_EVERY_MS);
    }
    this.polling = false;
  }
}
