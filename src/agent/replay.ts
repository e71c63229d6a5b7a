import type { BlobReader } from "../store/blobs.ts";
import { HarnessError } from "./harness/interpreter.ts";
import { loadHarness } from "./harness/load.ts";
import { Journal } from "./journal.ts";
import { advance } from "./stages.ts";
import { type AgentInput, cutAt, type Effect, type Prefix } from "./state.ts";
import { START, Step } from "./step.ts";

interface Replay extends Prefix {
  /** The position of the parent's first effect that the candidate would not ask for; null if there is none. */
  divergedAt: number | null;
}

class Diverged extends Error {}

/**
 * Runs `candidate` on a parent's recorded results for as long as it makes the same requests. Spends nothing.
 * The effects that it gives are those that the candidate would have written itself.
 */
export async function replay(blobs: BlobReader, candidate: AgentInput, parent: readonly Effect[]): Promise<Replay> {
  const outside = parent.filter((effect) => effect.kind !== "derived");
  let used = 0;
  const journal = new Journal([], async (_request, hash) => {
    const next = outside[used];
    if (next?.request !== hash) throw new Diverged();
    used++;
    const { step, stage, by, kind, request, call, compacted, ...answer } = next;
    return answer;
  });
  let ended = false;
  try {
    const harness = await loadHarness(blobs, candidate.harness);
    let position = START;
    while (position.stage !== "submit") position = await advance(new Step(candidate, harness, journal, position));
    ended = true;
  } catch (error) {
    if (!(error instanceof Diverged || error instanceof HarnessError)) throw error;
  }
  const unused = outside[used];
  const divergedAt = unused ? parent.indexOf(unused) : ended ? null : parent.length;
  return { ...cutAt(journal.effects, journal.effects.length), divergedAt };
}
