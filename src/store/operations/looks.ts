// The record of each look that a run's gate took at held-out tasks. It is an item, so that it outlives `prune`, and it
// travels in the run's archive. It holds hashes only: nothing of a task's text is kept where a proposer's memory lives.
import type { Item } from "../records.ts";
import { one, type Tx } from "../sql.ts";
import { changeItem, itemChange, listItems } from "./items.ts";

export const LOOKS = ["meta-harness", "looks"];

export interface Look {
  runId: string;
  /** Counts from 1 within the run. */
  number: number;
  tasks: string[];
  /** The first branch of the gate that took it, or null if that gate is gone. Unset in a record of schema 1. */
  gate?: string | null;
  takenAt: number;
}

export const lookKey = (runId: string, number: number): string => `${runId}/${number}`;

export const toLooks = (items: readonly Item[]): Look[] =>
  items.map(({ key, value, createdAt }) => ({
    ...(value as Look),
    number: Number(key.split("/")[1]),
    takenAt: createdAt,
  }));

export function* listLooks(): Tx<Look[]> {
  return toLooks(yield* listItems(LOOKS));
}

/**
 * Adds an imported run's looks to those that this database remembers of it. A remembered look whose gate has not completed
 * in the archive was taken after the export. It is parted from that gate, so that running the gate again is a new look.
 */
export function* mergeLooks(runId: string, archived: readonly Pick<Look, "number" | "tasks" | "gate">[]): Tx<void> {
  const remembered = (yield* listLooks()).filter((look) => look.runId === runId);
  const put = (number: number, tasks: string[], gate: Look["gate"]): Tx<void> =>
    changeItem(itemChange(LOOKS, lookKey(runId, number), { runId, tasks, gate }));
  for (const { number, tasks, gate } of remembered) {
    if (!gate) continue;
    const ended = yield* one`SELECT id FROM branches WHERE line_id = ${gate} AND status = 'completed'`;
    if (!ended) yield* put(number, tasks, null);
  }
  for (const { number, tasks, gate } of archived) {
    if (!remembered.some((look) => look.number === number)) yield* put(number, tasks, gate);
  }
}
