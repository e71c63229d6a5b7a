import { z } from "zod";
import { gradeOfRewards } from "../../traces/harbor-verdict.ts";
import { graded, type Judgement, unscored } from "../../traces/result.ts";

function rewardsIn(json: string): Record<string, number> {
  try {
    return z.record(z.string(), z.number()).parse(JSON.parse(json));
  } catch {
    return {};
  }
}

/** A reward that is missing or malformed is no verdict, so it is never a zero. */
export function rewardOf(json: string | undefined, text: string | undefined): Judgement {
  const written = (json ?? text)?.trim();
  if (written === undefined) return unscored("The verifier wrote no reward.json or reward.txt.");
  const grade = gradeOfRewards(json === undefined ? { reward: Number(written || Number.NaN) } : rewardsIn(written));
  if (grade && Number.isFinite(grade.score)) return graded(grade);
  const wanted = json === undefined ? "reward.txt holds no number" : 'reward.json holds no number named "reward"';
  return unscored(`The verifier's ${wanted}: ${JSON.stringify(written.slice(0, 100))}`);
}
