import type { ScoredCandidate } from "../candidate.ts";
import { bestOf, incumbentOf, nextStage } from "../route.ts";
import type { RefineState } from "./state.ts";

export const STAGES = ["benchmark", "diagnose", "propose", "gate"] as const;

/** The harness that is being refined. */
export const startOf = (state: RefineState): ScoredCandidate => incumbentOf({ ...state, promoted: null });

export const hasImproved = (state: RefineState): boolean =>
  bestOf(state).score.accuracy > startOf(state).score.accuracy;

/** As a search's, but it diagnoses first and stops proposing at the first change that helps. */
export function nextRefineStage(state: RefineState): (typeof STAGES)[number] | undefined {
  const ofSearch = nextStage(state);
  if (state.stopped) return undefined;
  if (ofSearch === "benchmark") return ofSearch;
  if (state.diagnosis?.candidate !== startOf(state).name) return "diagnose";
  if (state.diagnosis.open === 0) return undefined;
  if (!hasImproved(state)) return ofSearch === "propose" ? ofSearch : undefined;
  return nextStage({ ...state, budget: state.iteration }) === "gate" ? "gate" : undefined;
}
