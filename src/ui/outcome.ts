// What the report and the TUI open with: the verdict, the winner, and what the search spent to find it.
import { describeVerdict } from "../gate/describe.ts";
import type { Reader } from "../runtime/client-api.ts";
import { ancestorsOf, type CandidateScore, isScored, type ScoredCandidate, trialCount } from "../search/candidate.ts";
import { type Search, settingsOf } from "../search/read.ts";
import { gateLines, type PartSpend, spendByPart, spendLines } from "../search/summary.ts";
import { patchBetween } from "../workspace/diff.ts";
import { count, dollars } from "./figures.ts";
import type { Standings } from "./standings.ts";

const STEPS_SHOWN = 5;

interface Headline {
  tone: "good" | "bad" | "amber" | "faint";
  title: string;
  text: string;
}

/** The candidate that was promoted, else the best observed, with the harness that it descends from. */
export interface Winner {
  start: ScoredCandidate;
  /** The start itself if nothing beat it. */
  winner: ScoredCandidate;
  /** The last few candidates on the way, the winner last, whose changes its diff holds together. */
  steps: ScoredCandidate[];
  earlierSteps: number;
}

export interface Spending {
  parts: (PartSpend & { name: string; unit: string })[];
  notes: string[];
}

export function winnerOf({ candidates, promoted, frontier }: Standings): Winner | undefined {
  const winner = candidates.filter(isScored).find(({ name }) => name === (promoted ?? frontier.best));
  if (!winner) return undefined;
  const [start = winner, ...way] = [winner, ...ancestorsOf(winner, candidates).filter(isScored)].reverse();
  return { start, winner, steps: way.slice(-STEPS_SHOWN), earlierSteps: Math.max(0, way.length - STEPS_SHOWN) };
}

function headlineOf({ looks, promoted, branch }: Search, found: Winner | undefined): Headline {
  const look = looks.findLast(({ candidate }) => candidate === promoted) ?? looks.at(-1);
  if (look) {
    const { verdict, summary } = look.verdict;
    if (verdict === "promote") return { tone: "good", title: "Promoted.", text: summary };
    const [tone, title] =
      verdict === "reject" ? (["bad", "Rejected."] as const) : (["amber", "Not promoted."] as const);
    return { tone, title, text: summary };
  }
  if (branch.status !== "completed") {
    const state = branch.endedAt === null ? "has not ended" : branch.status === "failed" ? "failed" : "was cancelled";
    return { tone: "faint", title: "No verdict yet.", text: `The search ${state}.` };
  }
  const text =
    found?.winner === found?.start
      ? "No candidate beat the starting harness."
      : `${found?.winner.name} scored best on the search tasks, and was not tested on held-out ones.`;
  return { tone: "faint", title: "No verdict.", text };
}

/** `evidence` is the gate's figures, and what limits their meaning. */
export async function readVerdict(
  reader: Reader,
  line: Standings,
  search: Search,
): Promise<Headline & { evidence: string[] }> {
  const settings = await settingsOf(reader.blobsOf(search.branch.runId), search);
  // The headline says these, and the first line of a single look.
  const said = [`Promoted: ${search.promoted}.`, "Nothing is promoted."];
  const lines = gateLines(search, settings).filter((text) => !said.includes(text));
  const [only] = search.looks.length === 1 ? search.looks.map(({ verdict }) => describeVerdict(verdict)) : [];
  const evidence = lines.map((text) => (text === only ? text.slice(text.indexOf("\n") + 1) : text));
  return {
    ...headlineOf(search, winnerOf(line)),
    evidence: [...(search.account ? [search.account] : []), ...evidence],
  };
}

export const winnerPatch = (reader: Reader, { branch }: Search, { start, winner }: Winner): Promise<string> =>
  patchBetween(reader.blobsOf(branch.runId), start.harness, winner.harness);

/** Of the whole run, its forks included. */
export async function readSpend(reader: Reader, search: Search): Promise<Spending> {
  const spent = await spendByPart(reader, search.branch.runId);
  const unitOf = (name: string): string => (name === "proposer" ? "proposal" : "trial");
  return {
    parts: Object.entries(spent).map(([name, part]) => ({ ...part, name, unit: unitOf(name) })),
    notes: (await spendLines(reader, search, spent)).filter((text) => !text.startsWith("Tokens by part")),
  };
}

/** In dollars if every part's cost is known, else in tokens. */
export function shareOfSpend(part: PartSpend, parts: readonly PartSpend[]): number {
  const isPriced = parts.every(({ cost_usd, tokens }) => cost_usd !== null || tokens === 0);
  const byCost = isPriced && parts.some(({ cost_usd }) => cost_usd);
  const of = ({ cost_usd, tokens }: PartSpend): number => (byCost ? (cost_usd ?? 0) : tokens);
  return of(part) / (parts.reduce((sum, one) => sum + of(one), 0) || 1);
}

export interface SpendCurve {
  unit: "dollars" | "tokens" | "trials";
  write(spent: number): string;
  /** Each scored candidate, with what its own and all earlier proposals and search trials had cost. */
  points: { candidate: ScoredCandidate; spent: number }[];
}

const ownTokens = ({ reuse, tokens }: CandidateScore): number => reuse?.spent_tokens ?? tokens;
const ownCost = (score: CandidateScore): number =>
  (score.cost_usd ?? 0) * (score.tokens > 0 ? ownTokens(score) / score.tokens : 1);

/** In the first unit that the search has any of: dollars, tokens, trials. */
export function spendCurve({ candidates, sessions }: Search): SpendCurve {
  const scored = candidates.filter(isScored);
  const isPriced = scored.every(({ score }) => score.cost_usd !== null);
  const curveIn = (ofScore: (score: CandidateScore) => number, key?: "cost_usd" | "tokens"): SpendCurve["points"] => {
    let [onTrials, reached] = [0, 0];
    return scored.map((candidate) => {
      onTrials += ofScore(candidate.score);
      reached = Math.max(reached, candidate.iteration);
      const written = sessions.filter(({ iteration }) => iteration <= reached);
      return { candidate, spent: written.reduce((sum, one) => sum + ((key && one[key]) || 0), onTrials) };
    });
  };
  const inDollars = curveIn(ownCost, "cost_usd");
  if (isPriced && inDollars.at(-1)?.spent) return { unit: "dollars", write: dollars, points: inDollars };
  const inTokens = curveIn(ownTokens, "tokens");
  if (inTokens.at(-1)?.spent) return { unit: "tokens", write: count, points: inTokens };
  return { unit: "trials", write: count, points: curveIn(trialCount) };
}

/** The ends of an axis for these scores, in round steps. A share of passes stays within 0 and 1. */
export function scoreAxis(line: Standings, values: readonly number[]): { low: number; high: number; step: number } {
  const { isShare } = line.units;
  const [least, most] = values.length > 0 ? [Math.min(...values), Math.max(...values)] : [0, 1];
  const step = roundStep((most - least || (isShare ? 0.2 : Math.abs(most)) || 1) / 4);
  const [low, high] = [Math.floor(least / step + 1e-9) * step, Math.ceil(most / step - 1e-9) * step];
  if (high > low) return { low, high, step };
  return { low: isShare && low === 0 ? 0 : low - step, high: isShare && high >= 1 ? 1 : high + step, step };
}

/** The least of 1, 2 or 5 times a power of ten that is at least `wanted`. */
export function roundStep(wanted: number): number {
  const power = 10 ** Math.floor(Math.log10(wanted));
  return power * ([1, 2, 5].find((factor) => factor * power >= wanted) ?? 10);
}
