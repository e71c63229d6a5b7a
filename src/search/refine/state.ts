import type { Finding } from "../../diagnose/finding.ts";
import type { Subject } from "../../diagnose/observe.ts";
import type { PredicateModule } from "../../diagnose/predicates/custom.ts";
import type { Reuse } from "../../traces/result.ts";
import type { SearchSettings } from "../settings.ts";
import type { SearchState } from "../state.ts";

/** Where a failure began, in a trial that can be taken up again there. */
export interface Site {
  task: string;
  branch_id: string;
  /** How many of the trial's effects come before it. Null is all of them. */
  effect: number | null;
}

export interface Diagnosis {
  /** The harness whose trials were read. */
  candidate: string;
  trials: number;
  failed: number;
  /** The failures that the environment does not account for. */
  open: number;
  findings: Finding[];
  /** The pattern to fix. Null if none goes with the open failures. */
  target: string | null;
  sites: Site[];
  /** Why candidates go straight to whole trials. */
  screen_skipped: string | null;
}

export interface Rescues {
  passed: number;
  scored: number;
}

/** A candidate and its parent, each run on from the same sites. */
export interface Screening {
  candidate: string;
  forks: Rescues;
  control: Rescues;
  reuse: Reuse;
  kept: boolean;
}

/** A refinement is a short search that is aimed at one failure, so whatever reads a search reads it too. */
export interface RefineState extends SearchState {
  diagnosis: Diagnosis | null;
  screens: Screening[];
  /** `untested` did better on the search tasks but took no look. `unchanged` had nothing for a harness to fix. */
  outcome: "promoted" | "rejected" | "inconclusive" | "untested" | "unchanged" | null;
  /** Why, in a few lines. */
  account: string | null;
}

export interface RefineSettings extends SearchSettings {
  /** The source's benchmark, whose trials a fresh score of the same harness may share. */
  sourceBenchmark: string | null;
  /** Without those of held-out tasks. Null unless the source is an import. */
  imported: Subject[] | null;
  predicates: PredicateModule[];
  /** Forks for each site and harness. Zero skips the screen. */
  screenTrials: number;
}
