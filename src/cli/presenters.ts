import type { Presenter } from "./foreground.ts";

/** By the name of the built-in workflow. */
export const PRESENTERS: Record<string, () => Promise<Presenter>> = {
  solve: async () => (await import("./solve.ts")).solvePresenter,
};
