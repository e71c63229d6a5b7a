import { graded, type Judgement, unscored } from "../../traces/result.ts";

function rewardInJson(text: string): unknown {
  try {
    const rewards = JSON.parse(text);
    const values = Object.values(rewards);
    return rewards.reward ?? (values.length === 1 ? values[0] : undefined);
  } catch {
    return undefined;
  }
}

/** A reward that is missing or malformed is no verdict, so it is never a zero. */
export function rewardOf(json: string | undefined, text: string | undefined): Judgement {
  const written = (json ?? text)?.trim();
  if (written === undefined) return unscored("The verifier wrote no reward.json or reward.txt.");
  const reward = json === undefined ? Number(written || Number.NaN) : rewardInJson(written);
  if (typeof reward === "number" && Number.isFinite(reward)) return graded({ score: reward });
  const wanted = json === undefined ? "reward.txt holds no number" : 'reward.json holds no number named "reward"';
  return unscored(`The verifier's ${wanted}: ${JSON.stringify(written.slice(0, 100))}`);
}
