import type { Spend, SpendCap } from "../records.ts";
import { one, sql, type Tx } from "../sql.ts";

export interface SpendRequest extends Spend {
  /** May use the part of the cap that was set aside. */
  fromSetAside: boolean;
}

export type SpendChange =
  | (SpendRequest & { action: "reserve"; id: string })
  | (Spend & { action: "settle"; id: string })
  | (Spend & { action: "set_aside" });

/** `later`: it does not fit now, but may once calls in flight have settled. */
export type Fit = "fits" | "later" | "never";

interface Budget {
  max_cost_usd: number | null;
  max_tokens: number | null;
  spent_cost_usd: number;
  spent_tokens: number;
  aside_cost_usd: number;
  aside_tokens: number;
}

export function* fitOf(runId: string, request: SpendRequest): Tx<Fit> {
  const budget = (yield* one<Budget>`
    SELECT max_cost_usd, max_tokens, spent_cost_usd, spent_tokens, aside_cost_usd, aside_tokens
    FROM runs WHERE id = ${runId}`) as Budget;
  const kept = request.fromSetAside ? 0 : 1;
  const fits = (returned: Spend): boolean =>
    budget.spent_cost_usd - returned.costUsd + request.costUsd + kept * budget.aside_cost_usd <=
      (budget.max_cost_usd ?? Number.POSITIVE_INFINITY) &&
    budget.spent_tokens - returned.tokens + request.tokens + kept * budget.aside_tokens <=
      (budget.max_tokens ?? Number.POSITIVE_INFINITY);
  if (fits({ costUsd: 0, tokens: 0 })) return "fits";
  // A reservation whose lease has ended can never be settled, and stays spent.
  const inFlight = yield* one<{ cost_usd: number | null; tokens: number | null }>`
    SELECT sum(r.cost_usd) AS cost_usd, sum(r.tokens) AS tokens
    FROM reservations r JOIN branches b ON b.id = r.branch_id
    WHERE r.run_id = ${runId} AND b.status = 'running' AND b.fence = r.fence AND b.lease_expires_at > {now}`;
  return fits({ costUsd: inFlight?.cost_usd ?? 0, tokens: inFlight?.tokens ?? 0 }) ? "later" : "never";
}

function* addSpend(runId: string, costUsd: number, tokens: number): Tx<void> {
  yield sql`
    UPDATE runs SET spent_cost_usd = spent_cost_usd + ${costUsd}, spent_tokens = spent_tokens + ${tokens}
    WHERE id = ${runId}`;
}

export function* changeSpend(holder: { runId: string; branchId: string; fence: number }, change: SpendChange): Tx<Fit> {
  const { runId, branchId, fence } = holder;
  const [costUsd, tokens] = [change.costUsd, Math.ceil(change.tokens)];
  if (change.action === "set_aside") {
    yield sql`UPDATE runs SET aside_cost_usd = ${costUsd}, aside_tokens = ${tokens} WHERE id = ${runId}`;
    return "fits";
  }
  const reserved = yield* one<{ cost_usd: number; tokens: number }>`
    SELECT cost_usd, tokens FROM reservations WHERE run_id = ${runId} AND id = ${change.id}`;
  if (change.action === "settle") {
    if (!reserved) return "fits";
    yield sql`DELETE FROM reservations WHERE run_id = ${runId} AND id = ${change.id}`;
    yield* addSpend(runId, costUsd - reserved.cost_usd, tokens - reserved.tokens);
    return "fits";
  }
  const fit = reserved ? "fits" : yield* fitOf(runId, change);
  if (reserved || fit !== "fits") return fit;
  yield sql`
    INSERT INTO reservations (run_id, id, branch_id, fence, cost_usd, tokens)
    VALUES (${runId}, ${change.id}, ${branchId}, ${fence}, ${costUsd}, ${tokens})`;
  yield* addSpend(runId, costUsd, tokens);
  return fit;
}

export function* setCap(runId: string, { maxCostUsd, maxTokens }: Partial<SpendCap>): Tx<void> {
  if (maxCostUsd !== undefined) yield sql`UPDATE runs SET max_cost_usd = ${maxCostUsd} WHERE id = ${runId}`;
  if (maxTokens !== undefined) yield sql`UPDATE runs SET max_tokens = ${maxTokens} WHERE id = ${runId}`;
}
