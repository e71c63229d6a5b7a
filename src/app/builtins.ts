import type { Builtin } from "../runtime/workflow.ts";

export const BUILTINS: readonly Builtin[] = [
  { name: "gate", version: 1, load: async () => (await import("../evaluate/gate/gate.ts")).gate },
  { name: "external-trial", version: 1, load: async () => (await import("../evaluate/external/trial.ts")).default },
  { name: "solve", version: 1, load: async () => (await import("../agent/solve.ts")).solveGraph },
];
