// Findings are stored in a refinement's state and printed by `--json` as they are: hence the snake_case keys.

export interface Occurrence {
  branch_id: string;
  /** The trial's place in a branch that ran many. */
  position?: number;
  /** The event at which the pattern begins. */
  seq: number;
  /** The checkpoint to fork from to take that step again. Null for imported traces and shared steps. */
  checkpoint_id: string | null;
  run_id: string;
  task: string | null;
  /** How the trial ended. */
  outcome: "passed" | "failed" | "unscored";
  evidence: string;
}

/** Equal for the occurrences in one trial. */
export const placeOf = ({ branch_id, position }: Pick<Occurrence, "branch_id" | "position">): string =>
  `${branch_id} ${position ?? ""}`;

export interface Attribution {
  blame: "harness" | "environment" | "undecided";
  /** For the harness, the hook to look at first. For the environment: `task`, `sandbox`, `model` or `network`. */
  component: string | null;
  /** Where a typical failure began. */
  step: Occurrence | null;
  evidence: string[];
}

export interface Share {
  /** Trajectories that show the pattern. */
  hit: number;
  of: number;
}

export interface Finding {
  pattern: string;
  description: string;
  /** How many trajectories show it. */
  trajectories: number;
  failed: Share;
  passed: Share;
  occurrences: Occurrence[];
  attribution: Attribution;
  /** Some trajectory came from a fixture. */
  fixture: boolean;
}
