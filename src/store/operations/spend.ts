import type { Spend, SpendCap } from "../records.ts";
import { all, one, sql, type Tx } from "../sql.ts";
import { wake } from "./lifecycle.ts";
import { type BranchRow, lockRun } from "./rows.ts";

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

/**
 * How long others wait for a reservation to be settled. One that was lost stays spent, and must not keep a run polling
 * for ever: past this, whoever needs its room waits at the cap, where a person can see it.
 */
export const IN_FLIGHT_MS = 10 * 60_000;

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
    WHERE r.run_id = ${runId} AND b.status = 'running' AND b.fence = r.fence AND b.lease_expires_at > {now}
      AND r.reserved_at > {now} - ${IN_FLIGHT_MS}`;
  return fits({ costUsd: inFlight?.cost_usd ?? 0, tokens: inFlight?.tokens ?? 0 }) ? "later" : "never";
}

function* addSpend(runId: string, costUsd: number, tokens: number): Tx<void> {
  yield sql`
    UPDATE runs SET spent_cost_usd = spent_cost_usd + ${costUsd}, spent_tokens = spent_tokens + ${tokens}
    WHERE id = ${runId}`;
}

/** A figure that cannot be true leaves the worst case counted. */
const differenceOf = (spent: number, reserved: number): number =>
  Number.isFinite(spent) && spent >= 0 ? spent - reserved : 0;

/** They had given up on a reservation that has now been settled after all. */
function* wakeCapped(runId: string): Tx<void> {
  const run = yield* lockRun(runId);
  const capped = yield* all<BranchRow>`
    SELECT * FROM branches WHERE run_id = ${runId} AND wait_reason = 'spend_cap' ORDER BY position`;
  for (const branch of capped) yield* wake(run, branch, "spend_cap");
}

export function* changeSpend(holder: { runId: string; branchId: string; fence: number }, change: SpendChange): Tx<Fit> {
  const { runId, branchId, fence } = holder;
  const [costUsd, tokens] = [change.costUsd, Math.ceil(change.tokens)];
  if (change.action === "set_aside") {
    yield sql`UPDATE runs SET aside_cost_usd = ${costUsd}, aside_tokens = ${tokens} WHERE id = ${runId}`;
    return "fits";
  }
  const reserved = yield* one<{ cost_usd: number; tokens: number; age_ms: number }>`
    SELECT cost_usd, tokens, {now} - reserved_at AS age_ms FROM reservations WHERE run_id = ${runId} AND id = ${change.id}`;
  if (change.action === "settle") {
    if (!reserved) return "fits";
    yield sql`DELETE FROM reservations WHERE run_id = ${runId} AND id = ${change.id}`;
    yield* addSpend(runId, differenceOf(costUsd, reserved.cost_usd), differenceOf(tokens, reserved.tokens));
    if (reserved.age_ms >= IN_FLIGHT_MS) yield* wakeCapped(runId);
    return "fits";
  }
  const fit = reserved ? "fits" : yield* fitOf(runId, change);
  if (reserved || fit !== "fits") return fit;
  yield sql`
    INSERT INTO reservations (run_id, id, branch_id, fence, cost_usd, tokens, reserved_at)
    VALUES (${runId}, ${change.id}, ${branchId}, ${fence}, ${costUsd}, ${tokens}, {now})`;
  yield* addSpend(runId, costUsd, tokens);
  return fit;
}

export function* setCap(runId: string, { maxCostUsd, maxTokens }: Partial<SpendCap>): Tx<void> {
  if (maxCostUsd !== undefined) yield sql`UPDATE runs SET max_cost_usd = ${maxCostUsd} WHERE id = ${runId}`;
  if (maxTokens !== undefined) yield sql`UPDATE runs SET max_tokens = ${maxTokens} WHERE id = ${runId}`;
}
