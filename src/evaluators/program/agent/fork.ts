// How a branch that runs the user's own agent is forked.
import { layoutOf } from "../access.ts";
import type { AgentJob } from "./record.ts";

const REPEATS_EFFECTS =
  "The agent's commands run again up to this checkpoint. They have the network, so what they did outside is done again.";

export function planAgentFork(state: Record<string, unknown>, { harness }: { harness?: string }) {
  const job = state.input as AgentJob;
  return {
    key: "input.harness",
    over: job.harness ?? undefined,
    leftOut: harness === undefined ? [] : layoutOf({ evaluator: { ...job.evaluator, home: harness } }).leftOut,
    warning: job.sandbox.network || job.sandbox.mode === "subprocess" ? REPEATS_EFFECTS : undefined,
  };
}
