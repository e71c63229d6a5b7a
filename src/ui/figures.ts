// How counts, money and spend are written, in the terminal and on the pages.
import type { Run } from "../store/records.ts";

export const count = (value: number): string => Math.round(value).toLocaleString("en-US");

export const percent = (share: number): string => `${(share * 100).toFixed(1).replace(/\.0$/, "")}%`;

export const dollars = (cost: number): string => `$${cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2)}`;

/** Against each cap that the run has. Without one, in dollars if the model has a price. */
export function spendText({ spentCostUsd, spentTokens, maxCostUsd, maxTokens }: Run): string {
  const capped = [
    maxCostUsd !== null && `${dollars(spentCostUsd)} of ${dollars(maxCostUsd)}`,
    maxTokens !== null && `${count(spentTokens)} of ${count(maxTokens)} tokens`,
  ].filter(Boolean);
  if (capped.length > 0) return capped.join(", ");
  return spentCostUsd > 0 ? dollars(spentCostUsd) : spentTokens > 0 ? `${count(spentTokens)} tokens` : "";
}
