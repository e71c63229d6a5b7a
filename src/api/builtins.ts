import type { Builtin } from "../runtime/workflow.ts";

export const BUILTINS: readonly Builtin[] = [
  {
    name: "search",
    version: 1,
    load: async () => (await import("../search/graph.ts")).searchGraph,
    checkState: async (state) => (await import("../search/route.ts")).checkSearchState(state),
  },
  { name: "benchmark", version: 1, load: async () => (await import("../benchmark/benchmark.ts")).benchmark },
  { name: "trial", version: 1, load: async () => (await import("../evaluators/builtin/graph.ts")).trial },
  {
    name: "harbor-trial",
    version: 1,
    load: async () => (await import("../evaluators/builtin/harbor-trial.ts")).harborTrial,
  },
  { name: "tasks-check", version: 1, load: async () => (await import("../benchmark/check-tasks.ts")).checkTasks },
  { name: "gate", version: 1, load: async () => (await import("../gate/gate.ts")).gate },
  { name: "refine", version: 1, load: async () => (await import("../search/refine/graph.ts")).refineGraph },
  { name: "external-trial", version: 1, load: async () => (await import("../evaluators/external/trial.ts")).default },
  { name: "solve", version: 1, load: async () => (await import("../agent/solve.ts")).solveGraph },
];
