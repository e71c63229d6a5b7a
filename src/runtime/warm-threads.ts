// What a process remembers of the graphs that it has just run, so that a thread's next turn need not read, check and
// store its whole transcript again. It is only ever a copy: a state is used if the claim finds the branch at that very
// checkpoint, and a result if the row holds that very text. Both never change once written.
import type { HeadState } from "../store/operations/state.ts";
import type { Json } from "../store/values/json.ts";

/** Of encoded values, roughly. The threads that were used longest ago go first. */
const MOST_BYTES = 64 * 1024 * 1024;
const MOST_THREADS = 256;
const BYTES_PER_NODE = 32;
const LONG_LIST = 32;

export interface WarmState extends HeadState {
  checkpointId: string;
}

/** A packed text, and the encoded value that it stands for. */
export interface WarmResult {
  text: string;
  node: Json;
}

/** A result and its state share their long lists. */
const weighed = new WeakMap<Json[], number>();

function bytesIn(node: Json | undefined): number {
  if (typeof node === "string") return BYTES_PER_NODE + node.length;
  let bytes = BYTES_PER_NODE;
  if (Array.isArray(node)) {
    const known = node.length > LONG_LIST && weighed.get(node);
    if (known) return known;
    for (const item of node) bytes += bytesIn(item);
    if (node.length > LONG_LIST) weighed.set(node, bytes);
  } else if (typeof node === "object") for (const key in node) bytes += bytesIn(node[key]);
  return bytes;
}

/** Values by the id of their line, each of which can be taken once. */
class Shelf<Value> {
  private readonly kept = new Map<string, { value: Value; bytes: number }>();
  private bytes = 0;

  put(lineId: string, value: Value, bytes: number): void {
    this.take(lineId);
    if (bytes > MOST_BYTES) return;
    this.kept.set(lineId, { value, bytes });
    this.bytes += bytes;
    for (const oldest of this.kept.keys()) {
      if (this.bytes <= MOST_BYTES && this.kept.size <= MOST_THREADS) return;
      this.take(oldest);
    }
  }

  take(lineId: string): Value | undefined {
    const found = this.kept.get(lineId);
    this.kept.delete(lineId);
    this.bytes -= found?.bytes ?? 0;
    return found?.value;
  }
}

export class WarmThreads {
  private readonly states = new Shelf<WarmState>();
  private readonly results = new Shelf<WarmResult>();

  keepState(lineId: string, warm: WarmState): void {
    this.states.put(lineId, warm, bytesIn(warm.tree) + BYTES_PER_NODE * 4 * warm.blobs.held.size);
  }

  /** The caller then owns it, and may change it. */
  takeState(lineId: string, headId: string | null): WarmState | undefined {
    const warm = this.states.take(lineId);
    return warm?.checkpointId === headId ? warm : undefined;
  }

  keepResult(lineId: string, result: WarmResult): void {
    this.results.put(lineId, result, bytesIn(result.node));
  }

  takeResult(lineId: string, text: string): Json | undefined {
    const result = this.results.take(lineId);
    return result?.text === text ? result.node : undefined;
  }
}
