import { describePlan } from "../../gate/plan.ts";
import { plural } from "../../gate/words.ts";
import type { SearchPlan } from "../../search/plan.ts";
import { table } from "../../ui/output.ts";

export function describeSearchPlan(plan: SearchPlan): string {
  const { trials, gate } = plan;
  const rows: [string, number][] = [
    [`search: ${plural(plan.iterations, "iteration")} on ${plural(plan.tasks, "task")}`, trials.search],
    ["smoke trials", trials.smoke],
    ["full evaluation", trials.full_eval],
    ["gate", trials.gate],
  ];
  const cost = plan.cost_usd === null ? "cost unknown (no price: give --price)" : `$${plan.cost_usd.toFixed(2)}`;
  const perTrial = `${plural(plan.tokens_per_trial, "token")} a trial`;
  const basis =
    plan.basis === "baseline"
      ? `That is at ${perTrial}, as the baseline measured.`
      : `That assumes ${perTrial}. For a measured figure, run benchmark and pass its name as --baseline.`;
  return [
    table(["stage", "trials"], [...rows.filter(([, count]) => count > 0), ["total", trials.total]]),
    "",
    `Likely spend: ${plural(plan.tokens, "token")}, ${cost}. ${basis}`,
    "It counts one candidate an iteration, no saving from prefix reuse, and nothing for the proposer.",
    gate ? describePlan(gate) : "Without --holdout no gain can be detected, and nothing is promoted.",
    ...(plan.earlier_looks > 0 ? [`Earlier runs took ${plural(plan.earlier_looks, "look")} at these tasks.`] : []),
    ...(plan.fixture ? ["Fixture: the model or the benchmark is a stand-in."] : []),
    "Nothing was run.",
  ].join("\n");
}
