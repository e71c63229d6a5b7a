import type { GatePlan } from "../gate/plan.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import type { CandidateScore } from "./candidate.ts";

interface About {
  iteration: number;
  candidate: string;
}

interface SearchEvents {
  search_started: { tasks: number; gate: GatePlan | null };
  proposal_failed: { iteration: number; problem: string };
  candidate_proposed: About & { parent: string | null; harness: string | null; hypothesis: string };
  candidate_validated: About & { valid: boolean; problem: string | null };
  candidate_scored: About & { delta: number | null } & Pick<
      CandidateScore,
      "accuracy" | "passed" | "failed" | "unscored" | "tokens" | "cost_usd" | "fixture"
    >;
  frontier_updated: { iteration: number; best: string | null; pareto: string[] };
  view_failed: { reason: string };
}

export type SearchEvent = {
  [Type in keyof SearchEvents]: { type: Type; data: SearchEvents[Type] };
}[keyof SearchEvents];

export function announce<Type extends keyof SearchEvents>(type: Type, data: SearchEvents[Type]): void {
  hostBranch().emit(type, data);
}
