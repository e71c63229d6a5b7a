import type { Builtin } from "../runtime/workflow.ts";

async function withMocks(load: () => Promise<object>): Promise<object> {
  (await import("../demo/mock-search.ts")).addMocks();
  return load();
}

export const BUILTINS: readonly Builtin[] = [
  ...["search", "refine"].map(
    (name): Builtin => ({
      name,
      version: 1,
      load: () => withMocks(async () => (await import("../search/graph.ts")).searchGraph),
      checkState: async (state, context) => (await import("./loop.ts")).checkSearchState(state, context),
    }),
  ),
  { name: "proposal", version: 1, load: () => withMocks(async () => (await import("../search/propose.ts")).proposal) },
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
  {
    name: "agent-trial",
    version: 1,
    keepsOwnFiles: true,
    load: async () => (await import("../evaluators/program/agent/trial.ts")).agentTrial,
  },
  {
    name: "agent-solve",
    version: 1,
    keepsOwnFiles: true,
    load: async () => (await import("../evaluators/program/agent/solve.ts")).agentSolve,
  },
  { name: "tasks-check", version: 1, load: async () => (await import("../benchmark/check-tasks.ts")).checkTasks },
  { name: "gate", version: 1, load: async () => (await import("../gate/gate.ts")).gate },
  { name: "solve", version: 1, load: async () => (await import("../agent/solve.ts")).solveGraph },
];
