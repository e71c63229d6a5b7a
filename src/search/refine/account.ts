import type { Finding } from "../../diagnose/finding.ts";
import { plural } from "../../gate/words.ts";
import { type Candidate, describeScore } from "../candidate.ts";
import { bestOf, hasImproved, startOf } from "../route.ts";
import type { Diagnosis, Screening, SearchState } from "../state.ts";

const OUTCOMES = { promote: "promoted", reject: "rejected", inconclusive: "inconclusive" } as const;

export const targetOf = ({ findings, target }: Diagnosis): Finding | undefined =>
  findings.find(({ pattern }) => pattern === target);

export function describeFinding({ pattern, failed, passed, attribution }: Omit<Finding, "occurrences">): string {
  const { blame, component, step, evidence } = attribution;
  const counts = `${failed.hit} of ${failed.of} failed trials and ${passed.hit} of ${passed.of} passed`;
  const fault = `${blame}${component ? ` (${component})` : ""}`;
  const where = step ? ` In ${step.task ?? step.branch_id} at seq ${step.seq}: ${evidence[0]}.` : "";
  return `${pattern} in ${counts}. Blame: ${fault}.${where}`;
}

export const describeScreening = ({ forks, control }: Screening): string =>
  `from where the failures began it passed ${forks.passed} of ${plural(forks.scored, "fork")}, ` +
  `and its parent ${control.passed} of ${control.scored}`;

function candidateLines(candidate: Candidate, state: SearchState): string[] {
  const { name, hypothesis, problem, score } = candidate;
  const screening = state.screens?.find((one) => one.candidate === name);
  const lines = [`Proposed: ${name}. ${hypothesis}`];
  if (screening) lines.push(`Screen: ${screening.kept ? "kept" : "dropped"}; ${describeScreening(screening)}.`);
  else if (problem) lines.push(`Refused: ${problem}`);
  if (score) {
    const shared = score.reuse?.shared_tokens
      ? ` It shared ${plural(score.reuse.shared_tokens, "token")} with its parent's trials.`
      : "";
    lines.push(
      `Whole trials: it scored ${describeScore(score)}, against ${describeScore(startOf(state).score)} before.${shared}`,
    );
  }
  return lines;
}

function ending(state: SearchState, diagnosis: Diagnosis): [NonNullable<SearchState["outcome"]>, string] {
  if (diagnosis.failed + diagnosis.open === 0) return ["unchanged", "No trial failed, so there is nothing to fix."];
  if (diagnosis.open === 0) return ["unchanged", "The environment accounts for every failure. Mend that instead."];
  const proposed = state.candidates.some(({ parent }) => parent !== null);
  if (!proposed) return ["unchanged", "No change was proposed."];
  if (!hasImproved(state)) return ["rejected", "No change did better, so the held-out tasks were left unused."];
  const { name } = bestOf(state);
  const verdict = state.looks.findLast(({ candidate }) => candidate === name)?.verdict;
  if (verdict) {
    const decided = verdict.verdict === "promote" ? `${name} passed` : `Nothing is promoted: ${name} did not pass`;
    return [OUTCOMES[verdict.verdict], `${decided} the gate on held-out tasks. ${verdict.summary}`];
  }
  const reason = state.untested?.reason ?? "There are no held-out tasks to test it on: give --holdout.";
  return ["untested", `${name} did better on the tasks that it was made for, which promotes nothing. ${reason}`];
}

export function conclusionOf(state: SearchState): Pick<SearchState, "outcome" | "account"> {
  const diagnosis = state.diagnosis as Diagnosis;
  const [outcome, why] = ending(state, diagnosis);
  const target = targetOf(diagnosis);
  const told = diagnosis.findings.filter((one) => one === target || one.attribution.blame === "environment");
  const lines = [
    ...told.map((finding) => `Found: ${describeFinding(finding)}`),
    !target &&
      Math.min(diagnosis.open, diagnosis.failed) > 0 &&
      `Found: no known pattern in ${plural(diagnosis.open, "failed trial")}. Blame: undecided.`,
    diagnosis.screen_skipped !== null && outcome !== "unchanged" && `Screen skipped: ${diagnosis.screen_skipped}.`,
    ...state.sessions.map(({ problem }) => problem !== null && `The proposer gave nothing: ${problem}`),
    ...state.candidates.filter(({ parent }) => parent !== null).flatMap((one) => candidateLines(one, state)),
    `${outcome[0]?.toUpperCase()}${outcome.slice(1)}: ${why}`,
    state.looks.length > 0 &&
      !state.holdout_isolated &&
      "holdout_isolated: false. The proposer could have reached the held-out tasks.",
    startOf(state).score.fixture && "Fixture: the model was scripted, so this measures no real model.",
  ];
  return { outcome, account: lines.filter((line) => line !== false).join("\n") };
}
