import type { Builtin } from "../runtime/workflow.ts";

export const BUILTINS: readonly Builtin[] = [
  {
    name: "search",
    version: 1,
    load: async () => (await import("../search/graph.ts")).searchGraph,
    checkState: async (state) => (await import("../search/route.ts")).checkSearchState(state),
  },
  { name: "benchmark", version: 1, load: async () => (await import("../benchmark/benchmark.ts")).benchmark },
  // Each second name is that of the same workflow in format version 1, whose branches still run.
  ...["trial", "harbor-trial"].map((name) => ({
    name,
    version: 1,
    load: async () => (await import("../evaluators/builtin/graph.ts")).trial,
  })),
  ...["trials", "external-trial"].map((name) => ({
    name,
    version: 1,
    load: async () => (await import("../benchmark/trials.ts")).trials,
  })),
  { name: "tasks-check", version: 1, load: async () => (await import("../benchmark/check-tasks.ts")).checkTasks },
  { name: "gate", version: 1, load: async () => (await import("../gate/gate.ts")).gate },
  { name: "refine", version: 1, load: async () => (await import("../search/refine/graph.ts")).refineGraph },
  { name: "solve", version: 1, load: async () => (await import("../agent/solve.ts")).solveGraph },
];
