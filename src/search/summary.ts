// What the terminal, the TUI and the report all say of a search: what was promoted, and where the spend went.
import { evaluatorOf } from "../evaluators/index.ts";
import { describeOvershoot, overshootOf } from "../evaluators/outside/spend.ts";
import { describeVerdict } from "../gate/describe.ts";
import { GATE_WORKFLOW } from "../gate/looks.ts";
import { plural } from "../gate/words.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { BranchSummary } from "../store/records.ts";
import { TRIAL_RESULT, type TrialResult } from "../traces/result.ts";
import { readSearches, type Search } from "./read.ts";
import type { SearchSettings } from "./state.ts";

const EVENTS_A_READ = 5_000;

export function gateLines(search: Search, { holdout, evaluation }: SearchSettings): string[] {
  if (!holdout) return ["Nothing is promoted: these scores only rank. --holdout adds a test that can promote."];
  const lines = search.looks.map(({ verdict }) => describeVerdict(verdict));
  if (search.untested) lines.push(`${search.untested.candidate} was not tested. ${search.untested.reason}`);
  if (lines.length === 0 && search.branch.status === "completed") {
    lines.push("No candidate beat the starting harness on the search tasks, so the held-out ones were not used.");
  }
  lines.push(search.promoted ? `Promoted: ${search.promoted}.` : "Nothing is promoted.");
  if (!search.holdout_isolated) {
    lines.push("holdout_isolated: false. The proposer was not shown the held-out tasks, but could have reached them.");
  } else if (!search.fixture && !evaluatorOf(evaluation).conditions(evaluation).isolated) {
    lines.push(
      "The proposer was isolated from the held-out tasks. Its candidates were not: they ran with no such boundary.",
    );
  }
  return lines;
}

/** `count` is of proposals or of trials. The cost is null if that of any is unknown. */
export interface PartSpend {
  count: number;
  tokens: number;
  cost_usd: number | null;
}

/** Over a run and its forks. What a trial shared with another is counted once. */
export async function spendByPart(
  reader: Reader,
  runId: string,
): Promise<Record<"proposer" | "search" | "gate", PartSpend>> {
  const none = (): PartSpend => ({ count: 0, tokens: 0, cost_usd: 0 });
  const parts = { proposer: none(), search: none(), gate: none() };
  function add(part: PartSpend, tokens: number, cost: number | null): void {
    part.count += 1;
    part.tokens += tokens;
    part.cost_usd = cost === null || part.cost_usd === null ? null : part.cost_usd + cost;
  }

  // A fork holds copies of the sessions that came before it.
  const sessions = (await readSearches(reader, runId)).flatMap((line) => line.sessions);
  for (const { tokens, cost_usd } of new Map(sessions.map((one) => [JSON.stringify(one), one])).values()) {
    add(parts.proposer, tokens ?? 0, cost_usd);
  }
  const branches = new Map((await reader.branchSummaries(runId)).map((branch) => [branch.branchId, branch]));
  const inGate = (branch: BranchSummary | undefined): boolean =>
    branch !== undefined && (branch.workflow === GATE_WORKFLOW || inGate(branches.get(branch.parentBranchId ?? "")));
  for (let after: number | undefined = 0; after !== undefined; ) {
    const events = await reader.events(runId, { types: [TRIAL_RESULT], after, limit: EVENTS_A_READ });
    for (const { branchId, data } of events) {
      const { tokens, cost_usd, reuse } = data as TrialResult;
      const own = reuse?.spent_tokens ?? tokens;
      add(
        inGate(branches.get(branchId)) ? parts.gate : parts.search,
        own,
        cost_usd && cost_usd * (tokens > 0 ? own / tokens : 1),
      );
    }
    after = events.at(-1)?.seq;
  }
  return parts;
}

export const dollars = (cost: number | null): string => (cost === null ? "cost unknown" : `$${cost.toFixed(4)}`);

export async function spendLines(
  reader: Reader,
  { branch, candidates, sessions }: Search,
  byPart?: Record<string, PartSpend>,
): Promise<string[]> {
  const run = await reader.run(branch.runId);
  const scores = candidates.flatMap(({ score }) => score ?? []);
  const shared = scores.reduce((sum, { reuse }) => sum + (reuse?.shared_tokens ?? 0), 0);
  const unpriced = scores.some(({ cost_usd }) => cost_usd === null);
  const cost = unpriced ? "cost unknown (no price)" : dollars(run.spentCostUsd);
  const reuse = shared > 0 ? ` Prefix reuse saved ${plural(shared, "token")} in the search.` : "";
  const parts = Object.entries(byPart ?? (await spendByPart(reader, run.runId))).filter(
    ([, part]) => part.tokens > 0 || part.cost_usd,
  );
  const shares = parts.map(
    ([name, part]) =>
      `${name} ${part.tokens.toLocaleString("en-US")}${part.cost_usd ? ` (${dollars(part.cost_usd)})` : ""}`,
  );
  const inNoPart = parts.reduce((left, [, part]) => left - part.tokens, run.spentTokens);
  const silent = sessions.filter(({ cost_usd }) => cost_usd === null).length;
  const payers = [...new Set(sessions.flatMap(({ paid_by }) => paid_by ?? []))];
  const overshoot = overshootOf(run);
  return [
    `The run has spent ${plural(run.spentTokens, "token")}, ${cost}.${reuse}`,
    ...(parts.length > 1 ? [`Tokens by part: ${shares.join(", ")}.`] : []),
    ...(inNoPart > 0
      ? [
          `No finished trial or proposal holds ${plural(inNoPart, "token")} of these: work that was cut off or is under way, with each unanswered call at its worst case.`,
        ]
      : []),
    ...(silent > 0 ? [`The cost of ${plural(silent, "proposal")} is unknown, and not counted.`] : []),
    ...payers.map((payer) => `The proposer was billed to ${payer}.`),
    ...(overshoot ? [describeOvershoot(overshoot)] : []),
  ];
}
