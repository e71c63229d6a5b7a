import { InputError } from "../base/errors.ts";
import { isFixtureModel, providerOf } from "../model/spec.ts";
import { BASELINE, type Candidate, isScored, type ScoredCandidate, unusedName } from "./candidate.ts";
import { ranked } from "./frontier.ts";
import type { SearchState } from "./state.ts";

const MAX_BUDGET = 1_000;
const MAX_TRIALS = 1_000;

/** Checks the keys that a fork may change. */
export function checkSearchState(state: Partial<Record<keyof SearchState, unknown>>): void {
  const counts = [
    ["budget", 0, MAX_BUDGET],
    ["trials", 1, MAX_TRIALS],
  ] as const;
  for (const [key, least, most] of counts) {
    const value = state[key];
    if (typeof value !== "number" || !Number.isInteger(value) || value < least || value > most) {
      const given = JSON.stringify(value);
      throw new InputError(
        "bad_mod",
        `A search's ${key} must be a whole number from ${least} to ${most}, not ${given}.`,
      );
    }
  }
  if (typeof state.model !== "string") {
    throw new InputError("bad_mod", "A search's model must be text, such as anthropic/ID, openai/ID or scripted.");
  }
  if (state.evaluator === "builtin" && !isFixtureModel({ id: state.model })) providerOf({ id: state.model });
}

const isStart = (candidate: Candidate, { harness, model }: SearchState): boolean =>
  candidate.harness === harness && (candidate.score?.model ?? model) === model && candidate.problem === null;

/** The starting harness, if it has no score yet: at iteration 0, or after a fork changed it or the model. */
export function startingCandidate(state: SearchState): Candidate | undefined {
  const known = [...state.candidates, ...state.pending];
  if (known.some((candidate) => isStart(candidate, state))) return undefined;
  return {
    name: unusedName(BASELINE, known),
    iteration: state.iteration,
    parent: null,
    harness: state.harness,
    hypothesis: "The starting harness.",
    changes: "",
    predicted_delta: null,
    problem: null,
    score: null,
  };
}

function required(candidate: ScoredCandidate | undefined): ScoredCandidate {
  if (!candidate) throw new Error("The starting harness has no score yet.");
  return candidate;
}

export const bestOf = ({ candidates }: SearchState): ScoredCandidate => required(ranked(candidates)[0]);

/** The last promoted harness, else the starting one. */
export function incumbentOf(state: SearchState): ScoredCandidate {
  const scored = state.candidates.filter(isScored);
  return required(scored.find(({ name }) => name === state.promoted) ?? scored.find((one) => isStart(one, state)));
}

function needsLook(state: SearchState): boolean {
  const { name, harness } = bestOf(state);
  const settled = state.untested?.candidate === name || state.looks.some(({ candidate }) => candidate === name);
  return !settled && harness !== incumbentOf(state).harness;
}

export const STAGES = ["benchmark", "propose", "rerun_winner", "gate", "report"] as const;

/** What is left to do between iterations. It reads the state alone, so that a fork's changes take effect. */
export function nextStage(state: SearchState): (typeof STAGES)[number] | undefined {
  if (state.stopped) return "report";
  if (state.pending.length > 0 || startingCandidate(state)) return "benchmark";
  if (state.iteration < state.budget) return "propose";
  if (state.closing.full_eval && state.full_eval?.candidate !== bestOf(state).name) return "rerun_winner";
  return state.closing.gate && needsLook(state) ? "gate" : undefined;
}
