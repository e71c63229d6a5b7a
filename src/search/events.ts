import type { Finding } from "../diagnose/finding.ts";
import type { GatePlan } from "../gate/plan.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import type { CandidateScore } from "./candidate.ts";
import type { Screening, SearchState } from "./state.ts";

interface About {
  iteration: number;
  candidate: string;
}

interface SearchEvents {
  search_started: { tasks: number; gate: GatePlan | null };
  cost_projected: { trials: number; tokens: number; cost_usd: number | null };
  proposer_billed: { paid_by: string };
  proposal_failed: { iteration: number; problem: string };
  candidate_proposed: About & { parent: string | null; harness: string | null; hypothesis: string };
  candidate_validated: About & { valid: boolean; problem: string | null };
  candidate_scored: About & { delta: number | null; tasks: number } & Pick<
      CandidateScore,
      | "score"
      | "metrics"
      | "partial"
      | "stopped"
      | "accuracy"
      | "passed"
      | "failed"
      | "unscored"
      | "tokens"
      | "cost_usd"
      | "fixture"
    >;
  frontier_updated: { iteration: number; best: string | null; pareto: string[] };
  candidate_screened: Screening;
  screen_skipped: { reason: string };
  pattern_found: Omit<Finding, "occurrences">;
  refinement_concluded: Pick<SearchState, "outcome" | "account">;
  view_failed: { reason: string };
}

export type SearchEvent = {
  [Type in keyof SearchEvents]: { type: Type; data: SearchEvents[Type] };
}[keyof SearchEvents];

export function announce<Type extends keyof SearchEvents>(type: Type, data: SearchEvents[Type]): void {
  hostBranch().emit(type, data);
}
