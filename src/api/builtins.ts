import type { Builtin } from "../runtime/workflow.ts";
import type { Blobs } from "../store/blobs.ts";

/** How a workflow takes another harness in a fork. By default that is its state's `harness`. */
export interface ForkPlan {
  /** The path in the state that holds the harness, and its present tree. */
  key?: string;
  over?: string;
  /** Paths that are never part of the new harness. */
  leftOut?: readonly string[];
  problemWith?(harness: string): Promise<string | null>;
  /** It has no isolating sandbox, which `auto` allows only while no model has written anything. */
  unisolated?: boolean;
  /** Said before any fork. */
  warning?: string;
}

interface Wired extends Builtin {
  planFork?(state: Record<string, unknown>, fork: { harness?: string; blobs: Blobs }): Promise<ForkPlan>;
}

const planAgentFork: Wired["planFork"] = async (state, fork) =>
  (await import("../evaluators/program/agent/fork.ts")).planAgentFork(state, fork);

const planSearchFork: Wired["planFork"] = async (state, fork) =>
  fork.harness === undefined ? {} : (await import("../search/fork.ts")).planSearchFork(state, fork);

async function withMocks(load: () => Promise<object>): Promise<object> {
  (await import("../demo/mock-search.ts")).addMocks();
  return load();
}

export const BUILTINS: readonly Wired[] = [
  ...["search", "refine"].map(
    (name): Wired => ({
      name,
      version: 1,
      load: () => withMocks(async () => (await import("../search/graph.ts")).searchGraph),
      checkState: async (state, context) => (await import("./loop.ts")).checkSearchState(state, context),
      planFork: planSearchFork,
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
    planFork: planAgentFork,
    load: async () => (await import("../evaluators/program/agent/trial.ts")).agentTrial,
  },
  {
    name: "agent-solve",
    version: 1,
    keepsOwnFiles: true,
    planFork: planAgentFork,
    load: async () => (await import("../evaluators/program/agent/solve.ts")).agentSolve,
  },
  { name: "tasks-check", version: 1, load: async () => (await import("../benchmark/check-tasks.ts")).checkTasks },
  { name: "gate", version: 1, load: async () => (await import("../gate/gate.ts")).gate },
  { name: "solve", version: 1, load: async () => (await import("../agent/solve.ts")).solveGraph },
];
