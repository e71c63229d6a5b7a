// Where a search goes next. It reads the state alone, so that a fork's changes take effect.
import { FEWEST_TASKS_TO_RACE, nextInFinal, roomToRace, thriftyTasks } from "../benchmark/racing.ts";
import { BASELINE, type Candidate, gainOver, isOpen, isScored, type ScoredCandidate, unusedName } from "./candidate.ts";
import { ranked } from "./frontier.ts";
import { asEntrant, contendersOf, leadersOf } from "./parents.ts";
import { isRefinement, type SearchState, type Underway } from "./state.ts";

/** `--max-trials` may have lifted the budget, and refused candidates use no trials. */
const MAX_REFUSED_IN_A_ROW = 10;

export type Stage = Underway["stage"] | "project" | "diagnose" | "final" | "rerun_winner" | "gate";

const isStart = (candidate: Candidate, { harness, model }: SearchState): boolean =>
  candidate.harness === harness && (candidate.score?.model ?? model) === model && candidate.problem === null;

/** The starting harness, if it has no score yet: at iteration 0, or after a fork changed it or the model. */
export function startingCandidate(state: SearchState): Candidate | undefined {
  const known = [...state.candidates, ...state.pending];
  if (known.some((candidate) => candidate.score && isStart(candidate, state))) return undefined;
  const blank = { parent: null, changes: "", predicted_delta: null, problem: null, score: null };
  const { iteration, harness } = state;
  return { ...blank, name: unusedName(BASELINE, known), iteration, harness, hypothesis: "The starting harness." };
}

function required(candidate: ScoredCandidate | undefined): ScoredCandidate {
  if (!candidate) throw new Error("The starting harness has no score yet.");
  return candidate;
}

export const bestOf = ({ candidates }: SearchState): ScoredCandidate => required(ranked(candidates)[0]);

export const startOf = (state: SearchState): ScoredCandidate =>
  required(state.candidates.filter(isScored).find((one) => isStart(one, state)));

/** The last promoted harness, else the starting one. */
export const incumbentOf = (state: SearchState): ScoredCandidate =>
  state.candidates.filter(isScored).find(({ name }) => name === state.promoted) ?? startOf(state);

export function hasImproved(state: SearchState): boolean {
  return gainOver(bestOf(state).score, startOf(state).score) > 0;
}

const taskCount = (state: SearchState): number => startOf(state).score.tasks.length;

export const isRacing = (state: SearchState): boolean => state.racing && taskCount(state) >= FEWEST_TASKS_TO_RACE;

/** Under `--max-trials`, what one candidate saves buys another. A refinement needs its one change scored whole. */
export const isThrifty = (state: SearchState): boolean =>
  isRacing(state) && state.max_trials !== null && !isRefinement(state);

/** The most trials that one candidate's benchmark takes. */
export const trialsOfOne = (state: SearchState): number =>
  (isThrifty(state) ? thriftyTasks(taskCount(state)) : taskCount(state)) * state.trials;

/** Those that must be left for one more candidate to be worth writing. */
function trialsToGoOn(state: SearchState): number {
  if (!isThrifty(state)) return trialsOfOne(state);
  const { score } = leadersOf(state)[0] as ScoredCandidate;
  return roomToRace(taskCount(state), score.tasks.length) * state.trials;
}

/** Of `max_trials`, less a benchmark for each candidate that is being written or tried. */
export function trialsLeft(state: SearchState): number {
  if (state.max_trials === null) return Number.POSITIVE_INFINITY;
  const writing = state.underway.filter(({ stage }) => stage === "propose").length;
  const open = state.pending.filter(isOpen);
  const smoking = open.filter((one) =>
    state.underway.some((own) => own.iteration === one.iteration && own.stage === "smoke"),
  );
  return state.max_trials - state.trials_used - smoking.length - trialsOfOne(state) * (writing + open.length);
}

/** The iteration to begin next, if the search has one left. A refinement stops at the first change that helps. */
export function nextIteration(state: SearchState): number | undefined {
  if (state.stopped || trialsLeft(state) < trialsToGoOn(state)) return undefined;
  if (isRefinement(state) && (state.diagnosis?.open === 0 || hasImproved(state))) return undefined;
  const refused = state.candidates.length - 1 - state.candidates.findLastIndex(isScored);
  if (state.max_trials !== null && refused >= MAX_REFUSED_IN_A_ROW) return undefined;
  return (
    state.retry.find((one) => one <= state.budget) ?? (state.iteration < state.budget ? state.iteration + 1 : undefined)
  );
}

/** Proposals that outran the trials would all be made without their results, so as few may wait as may be written. */
export function mayPropose(state: SearchState): boolean {
  const writing = state.underway.filter(({ stage }) => stage === "propose").length;
  const waiting = state.underway.length - writing;
  return Math.max(writing, waiting) < state.parallel_proposals && nextIteration(state) !== undefined;
}

/** The next move of the final, which ends with a whole score for the most promising candidate. */
export function finalMove(state: SearchState): ReturnType<typeof nextInFinal> {
  const tasks = startOf(state).score.tasks.map(({ id }) => id);
  return nextInFinal(contendersOf(state).map(asEntrant), tasks, Math.floor(trialsLeft(state) / state.trials));
}

function needsLook(state: SearchState): boolean {
  const { name, harness } = bestOf(state);
  const settled = state.untested?.candidate === name || state.looks.some(({ candidate }) => candidate === name);
  return !settled && harness !== incumbentOf(state).harness && (!isRefinement(state) || hasImproved(state));
}

/** Nothing once only the ending is left. */
export function nextStage(state: SearchState): Stage | undefined {
  const stages = state.underway.map(({ stage }) => stage);
  if (state.pending.some(({ parent }) => parent === null)) return "update_frontier";
  if (startingCandidate(state)) return state.projection === "by_pilot" ? "project" : "benchmark";
  if (state.projection && nextIteration({ ...state, diagnosis: undefined })) return "project";
  if (isRefinement(state) && state.diagnosis?.candidate !== startOf(state).name) return "diagnose";
  if (stages.includes("update_frontier")) return "update_frontier";
  if (stages.includes("validate")) return "validate";
  if (mayPropose(state)) return "propose";
  if (stages.length > 0 || state.stopped) return stages[0];
  if (finalMove(state)) return "final";
  if (state.closing.full_eval && state.full_eval?.candidate !== bestOf(state).name) return "rerun_winner";
  return state.closing.gate && needsLook(state) ? "gate" : undefined;
}
