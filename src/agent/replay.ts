import type { BlobReader } from "../store/blobs.ts";
import type { AgentInput, Effect, Prefix } from "./state.ts";

export interface Replay extends Prefix {
  /** The position of the parent's first effect that the candidate would not ask for; null if there is none. */
  divergedAt: number | null;
}

/** Runs `candidate` on a parent's recorded results for as long as it makes the same requests. Spends nothing. */
export declare function replay(blobs: BlobReader, candidate: AgentInput, parent: readonly Effect[]): Promise<Replay>;
