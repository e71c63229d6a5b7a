// What an answer means to a graph. An `interrupt()` takes any value. A breakpoint takes yes or no. Either can come as
// `{resume, update}`, fields of LangGraph's `Command`, to change the state at the same moment.
import { InputError } from "../../base/errors.ts";
import { isRecord } from "../../base/json.ts";
import type { GraphState, Values } from "./graph-state.ts";
import { NO_TASK } from "./internals.ts";

export interface Reply {
  resume: unknown;
  update?: Values | null;
  goto?: unknown;
}

const STOP_PREFIX = "continue-";
const YES = /^(true|y|yes|ok|okay|go|continue|approved?|1)$/i;
const NO = /^(false|n|no|stop|reject(ed)?|deny|denied|0)$/i;

/** The id of a question that only asks whether to go on. LangGraph's own ids are hashes. */
export const stopId = (name: string | number): string => `${STOP_PREFIX}${name}`;
export const isStopId = (id: string): boolean => id.startsWith(STOP_PREFIX);

export const looksLikeCommand = (value: unknown): value is Reply =>
  isRecord(value) && "resume" in value && Object.keys(value).every((key) => ["resume", "update", "goto"].includes(key));

export const replyIn = (answer: unknown): Reply =>
  looksLikeCommand(answer) && Object.keys(answer).length > 1 ? answer : { resume: answer };

function yesOrNo(value: unknown): boolean {
  const word = typeof value === "object" ? "" : String(value).trim();
  if (YES.test(word) || NO.test(word)) return YES.test(word);
  throw new InputError("bad_answer", "This is a breakpoint. Answer true to go on, or false to stop here.");
}

/** The innermost graph around the question that has all of the update's keys. */
function namespaceFor(state: GraphState, id: string, update: Values): string {
  const around = state.namespacesAround(id);
  const keys = Object.keys(update);
  const found = around.find((namespace) => keys.every((key) => state.channelsOf(namespace).get(key) === key));
  if (found !== undefined) return found;
  const known = [...new Set(around.flatMap((namespace) => [...state.channelsOf(namespace).keys()]))];
  throw new InputError(
    "bad_update",
    `No graph at this question has all of the update's keys, ${keys.join(", ")}. The keys are: ${known.join(", ")}.`,
  );
}

/** The answer to store for a graph's question. Throws if it is unclear, or cannot be applied. */
export function checkAnswer(state: GraphState, id: string, answer: unknown): unknown {
  if (looksLikeCommand(answer) && Object.keys(answer).length === 1) {
    throw new InputError(
      "bad_answer",
      'An answer of {"resume": VALUE} is unclear. Answer with VALUE itself; or, to give the node that very object, ' +
        'with {"resume": {"resume": VALUE}, "update": {}}.',
    );
  }
  const reply = replyIn(answer);
  const { update, goto } = reply;
  if (update != null && !isRecord(update))
    throw new InputError("bad_update", "An answer's update must be a JSON object of state keys.");
  namespaceFor(state, id, update ?? {});
  if (goto != null)
    throw new InputError("bad_answer", 'An answer cannot take "goto". Have the node route by the value.');
  if (!isStopId(id)) return answer;
  return update ? { resume: yesOrNo(reply.resume), update } : yesOrNo(reply.resume);
}

/** Puts each answer's update among its graph's pending writes, once, for LangGraph to apply through the reducers. */
export function applyUpdates(state: GraphState, answers: ReadonlyMap<string, unknown>, ids: readonly string[]): void {
  for (const id of ids) {
    const { update } = replyIn(answers.get(id));
    if (!update || Object.keys(update).length === 0 || state.isSettled(id)) continue;
    const namespace = namespaceFor(state, id, update);
    const earlier = state.writes(namespace)[NO_TASK]?.writes.length ?? 0;
    const writes = Object.entries(update).map(([key, value], index): [number, string, unknown] => [
      earlier + index,
      key,
      value,
    ]);
    state.putWrites(namespace, state.idOf(namespace) as string, NO_TASK, { path: "", writes });
    state.settle(id);
  }
}
