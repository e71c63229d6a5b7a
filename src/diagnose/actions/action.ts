import type { Event } from "../../store/records.ts";
import type { Intent } from "./intent.ts";

/** A tool call with its result, one command of a batch of keystrokes, or a run of the verify phase. */
export interface Action {
  seq: number;
  tool: string;
  /** The command, or the tool's name and arguments. Equal for two actions that ask for the same thing. */
  text: string;
  intents: Intent[];
  /** By the exit status where the trace has one, else by what was printed. */
  failed: boolean;
  output: string;
  /** What the model was shown of this turn's results. Null if the trace does not say. */
  shown: string | null;
  /** A hook, a subagent or the verify phase did this, not the model's own turn. */
  byHarness: boolean;
}

/** One trial, as predicates see it. */
export interface Trajectory {
  /** Its `model_call`, `tool_call`, `tool_result` and `verify` events, inherited ones included. */
  events: readonly Event[];
  actions: readonly Action[];
  /** How the agent ended, if that is known: `submitted`, `turn_limit`, or an outside tool's own word. */
  stop: string | null;
  error: string | null;
}

export const does = (action: Action, ...kinds: Intent["kind"][]): boolean =>
  action.intents.some(({ kind }) => kinds.includes(kind));

export const editedFiles = (action: Action): string[] =>
  action.failed && !does(action, "test", "run")
    ? []
    : action.intents.flatMap((intent) => (intent.kind !== "edit" ? [] : intent.paths.length > 0 ? intent.paths : [""]));

/** After this, the same request could fairly get another answer. Of a call that failed, all but the last part may have worked. */
export function mayChangeThings(action: Action): boolean {
  const worked = { ...action, intents: action.failed ? action.intents.slice(0, -1) : action.intents };
  return editedFiles(action).length > 0 || does(action, "wait") || does(worked, "run", "change");
}

/** For evidence. */
export function quote(text: string): string {
  const line = text.slice(0, 400).replace(/\s+/g, " ").trim();
  return `\`${line.length > 80 ? `${line.slice(0, 79)}…` : line}\``;
}
