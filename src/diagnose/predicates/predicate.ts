import type { Trajectory } from "../actions/action.ts";

export interface Hit {
  /** The event at which the pattern begins. */
  seq: number;
  evidence: string;
  /** Set only when the trace itself shows that this part of the harness is at fault. */
  component?: string;
}

/** A pattern for `detect`. It must be a pure function of the trajectory. */
export interface Predicate {
  name: string;
  description?: string;
  /** The part of the harness to look at first if the pattern goes with failure. */
  component?: string;
  find(trajectory: Trajectory): Hit[];
}
