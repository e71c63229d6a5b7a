import type { Builtin } from "../runtime/workflow.ts";

export const BUILTINS: readonly Builtin[] = [
  {
    name: "search",
    version: 1,
    load: async () => (await import("../search/graph.ts")).searchGraph,
    checkState: async (state) => (await import("../search/route.ts")).checkSearchState(state),
  },
  { name: "benchmark", version: 1, load: async () => (await import("../evaluate/benchmark.ts")).benchmark },
  { name: "trial", version: 1, load: async () => (await import("../evaluate/trial/graph.ts")).trial },
  { name: "harbor-trial", version: 1, load: async () => (await import("../evaluate/harbor/trial.ts")).harborTrial },
  { name: "tasks-check", version: 1, load: async () => (await import("../evaluate/tasks/check.ts")).checkTasks },
  { name: "gate", version: 1, load: async () => (await import("../evaluate/gate/gate.ts")).gate },
  { name: "refine", version: 1, load: async () => (await import("../refine/graph.ts")).refineGraph },
  { name: "external-trial", version: 1, load: async () => (await import("../evaluate/external/trial.ts")).default },
  { name: "solve", version: 1, load: async () => (await import("../agent/solve.ts")).solveGraph },
];
