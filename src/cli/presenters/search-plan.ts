import { describePlan } from "../../gate/plan.ts";
import { plural } from "../../gate/words.ts";
import type { SearchPlan } from "../../search/plan.ts";
import { table } from "../../ui/output.ts";

export function describeSearchPlan(plan: SearchPlan): string {
  const { trials, gate } = plan;
  const extent =
    plan.max_trials === null ? plural(plan.iterations, "iteration") : `up to ${plural(plan.max_trials, "trial")}`;
  const rows: [string, number][] = [
    [`search: ${extent} on ${plural(plan.tasks, "task")}`, trials.search],
    ["smoke trials", trials.smoke],
    ["full evaluation", trials.full_eval],
    ["gate", trials.gate],
  ];
  const cost = plan.cost_usd === null ? "cost unknown (no price: give --price)" : `$${plan.cost_usd.toFixed(2)}`;
  const perTrial = `${plural(plan.tokens_per_trial, "token")} a trial`;
  const basis =
    plan.basis === "assumed"
      ? `That is a guess, at ${perTrial}. To measure it, run benchmark with the same flags and --limit 5, then plan again.`
      : `That is at ${perTrial}, as measured in the run ${plan.measured_in}.`;
  return [
    table(["stage", "trials"], [...rows.filter(([, count]) => count > 0), ["total", trials.total]]),
    "",
    `Likely spend: ${plural(plan.tokens, "token")}, ${cost}. ${basis}`,
    "It counts one candidate an iteration, no saving from racing or prefix reuse, and nothing for the proposer.",
    gate ? describePlan(gate) : "Without --holdout no gain can be detected, and nothing is promoted.",
    ...(plan.earlier_looks > 0 ? [`Earlier runs took ${plural(plan.earlier_looks, "look")} at these tasks.`] : []),
    ...(plan.fixture ? ["Fixture: the model is scripted, or the scores are made up."] : []),
    "Nothing was run.",
  ].join("\n");
}
