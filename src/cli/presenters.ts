import type { Presenter } from "./presenters/presenter.ts";

/** By the name of the built-in workflow. */
export const PRESENTERS: Record<string, () => Promise<Presenter>> = {
  search: async () => (await import("./presenters/search.ts")).searchPresenter,
  benchmark: async () => (await import("./presenters/evaluate.ts")).benchmarkPresenter,
  trial: async () => (await import("./presenters/evaluate.ts")).trialPresenter,
  "harbor-trial": async () => (await import("./presenters/evaluate.ts")).trialPresenter,
  "agent-trial": async () => (await import("./presenters/evaluate.ts")).trialPresenter,
  "tasks-check": async () => (await import("./presenters/evaluate.ts")).checkPresenter,
  solve: async () => (await import("./presenters/solve.ts")).solvePresenter,
  "agent-solve": async () => (await import("./presenters/solve.ts")).solvePresenter,
  refine: async () => (await import("./presenters/search.ts")).searchPresenter,
};
