// A look tests in stages, so that a clear result or a hopeless one does not cost every held-out task. Each stage has
// its own share of the look's alpha, and the shares add up to one, so stopping early promotes no more often by chance.
// Giving up can only prevent a promotion. docs/gate.md has the measurements behind these figures.

export interface Stage {
  /** How many of the held-out tasks have been run by its end. */
  tasks: number;
  alpha_share: number;
  /** An undecided look ends here if its mid-p-value for "better" is at least this. */
  give_up_at: number;
}

/** With fewer tasks, half of them say too little to stop on. */
const FEWEST_TASKS_FOR_STAGES = 20;

export const oneStage = (tasks: number): Stage[] => [{ tasks, alpha_share: 1, give_up_at: 0 }];

export function stagesFor(tasks: number): Stage[] {
  if (tasks < FEWEST_TASKS_FOR_STAGES) return oneStage(tasks);
  return [
    // Just under a half, so that a difference of exactly zero gives up despite rounding.
    { tasks: Math.ceil(tasks * 0.5), alpha_share: 0.02, give_up_at: 0.499 },
    { tasks: Math.ceil(tasks * 0.75), alpha_share: 0.03, give_up_at: 0.3 },
    { tasks, alpha_share: 0.95, give_up_at: 0 },
  ];
}

/** The mid-p-value counts a tie with the observed total as half, so that many tied tasks do not look hopeless. */
export const givesUp = (stage: Stage, pHigher: number, pLower: number): boolean =>
  (pHigher + 1 - pLower) / 2 >= stage.give_up_at;
