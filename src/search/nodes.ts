import { setTimeout as sleep } from "node:timers/promises";
import { MetaHarnessError, messageOf } from "../base/errors.ts";
import { hashOf } from "../base/hash.ts";
import type { BenchmarkInput } from "../benchmark/settings.ts";
import { takeLook } from "../gate/gate.ts";
import { gateSpend } from "../gate/plan.ts";
import { signedPoints } from "../gate/words.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import { actualDelta, type Candidate, type CandidateScore, isScored, type ScoredCandidate } from "./candidate.ts";
import { announce } from "./events.ts";
import { frontierOf } from "./frontier.ts";
import { MEMORY_NAMESPACE, type Memory } from "./memory.ts";
import { perTrialSpend, SET_ASIDE_MARGIN } from "./plan.ts";
import { type ProposalRequest, propose } from "./propose.ts";
import { bestOf, incumbentOf, startingCandidate } from "./route.ts";
import { candidateScore, mockScore } from "./score.ts";
import { FULL_EVAL_TRIALS, type SearchSettings } from "./settings.ts";
import type { SearchState } from "./state.ts";
import { validate } from "./validate.ts";
import { writeView } from "./view.ts";

export type SearchNode = (state: SearchState, settings: SearchSettings) => Promise<Partial<SearchState>>;

const FAILURES_IN_A_ROW = 3;

/** The files are only a view: a full disk or a read-only folder must not end a search. */
async function refreshView(): Promise<void> {
  const host = hostBranch();
  await writeView(host.reader, host.id).catch((error) => announce("view_failed", { reason: messageOf(error) }));
}

export const startNode: SearchNode = async (_state, { tasks, holdout }) => {
  await refreshView();
  announce("search_started", { tasks: tasks.length, gate: holdout?.plan ?? null });
  return {};
};

export const proposeNode = async (
  state: SearchState,
  settings: SearchSettings & Pick<ProposalRequest, "evidence">,
): Promise<Partial<SearchState>> => {
  await refreshView();
  const iteration = state.iteration + 1;
  const request = { ...settings, ...state, iteration, hint: String(state.hint ?? "") };
  const { candidates, session } = await propose(`${iteration}:propose`, request);
  if (session.problem) announce("proposal_failed", { iteration, problem: session.problem });
  for (const { name, parent, harness, hypothesis } of candidates) {
    announce("candidate_proposed", { iteration, candidate: name, parent, harness, hypothesis });
  }
  return {
    iteration,
    pending: candidates,
    sessions: [...state.sessions, session],
    holdout_isolated: state.holdout_isolated && session.isolated,
  };
};

export const validateNode: SearchNode = async ({ iteration, pending, candidates }, settings) => {
  const smoke = !settings.skipSmoke && !settings.mockBench;
  const checked = await validate(`${iteration}:smoke`, pending, { ...settings, earlier: candidates, smoke });
  for (const { name, problem } of checked) {
    announce("candidate_validated", { iteration, candidate: name, valid: problem === null, problem });
  }
  return { pending: checked };
};

interface Job {
  key: string;
  candidate: Candidate;
  /** The benchmark whose trials it may share. */
  parent?: string;
}

/** Null for a benchmark that somebody cancelled. One that failed fails the search, so that `resume` tries it again. */
async function scoreAll(
  jobs: readonly Job[],
  { evaluation, tasks, mockBench }: SearchSettings,
): Promise<(CandidateScore | null)[]> {
  const host = hostBranch();
  const model = evaluation.model.id;
  if (mockBench) {
    await sleep(mockBench.delayMs, undefined, { signal: host.signal });
    return jobs.map(({ candidate }) => mockScore(candidate.iteration, evaluation.trials, model));
  }
  for (const { key, candidate, parent } of jobs) {
    const input: BenchmarkInput = { settings: evaluation, tasks, harness: candidate.harness, parent };
    await host.spawn(key, "benchmark", input);
  }
  const scores: (CandidateScore | null)[] = [];
  for (const outcome of await host.settle(jobs.map(({ key }) => key))) {
    const { branchId, status } = outcome;
    if (status === "failed") {
      throw new MetaHarnessError("benchmark_failed", `The benchmark ${branchId} failed: ${outcome.error}`);
    }
    scores.push(
      status === "completed" ? { ...(await candidateScore(host.reader, host.blobs, branchId)), model } : null,
    );
  }
  return scores;
}

export const benchmarkNode: SearchNode = async (state, settings) => {
  const start = startingCandidate(state);
  const pending = start ? [start, ...state.pending] : state.pending;
  const due = pending.filter(({ problem, score }) => problem === null && score === null);
  const jobs = due.map((candidate): Job => {
    const parent = state.candidates.find(({ name }) => name === candidate.parent)?.score;
    const reusable = parent?.model === state.model ? parent.branch_id : null;
    return { key: `${candidate.iteration}:${candidate.name}`, candidate, parent: reusable ?? undefined };
  });
  const scores = jobs.length > 0 ? await scoreAll(jobs, settings) : [];
  const settled = (candidate: Candidate): Candidate => {
    const score = scores[due.indexOf(candidate)];
    if (score === undefined) return candidate;
    return score ? { ...candidate, score } : { ...candidate, problem: "Its benchmark was cancelled." };
  };
  return { pending: pending.map(settled) };
};

async function remember(candidate: ScoredCandidate, delta: number | null, { tasks }: SearchSettings): Promise<void> {
  if (delta === null) return;
  const host = hostBranch();
  const { name, hypothesis, changes, harness, score } = candidate;
  const run = await host.reader.run(host.runId);
  const result = `${signedPoints(delta)} points on ${score.tasks.length} search tasks with ${score.model}`;
  const memory: Memory = {
    text: `${run.name}/${name}: ${hypothesis} ${changes} Observed: ${result}${score.fixture ? " (fixture)" : ""}.`,
    run_id: host.runId,
    fixture: score.fixture,
    task_ids: tasks.map(({ id }) => id),
  };
  await host.putItem(MEMORY_NAMESPACE, hashOf(`${host.runId} ${harness} ${score.model}`).slice(0, 12), memory);
}

function giveUpReason({ sessions, iteration }: SearchState, pending: readonly Candidate[]): string | null {
  const failures = sessions.length - 1 - sessions.findLastIndex(({ problem }) => problem === null);
  const last = sessions.at(-1);
  const justFailed = last?.problem && last.iteration === iteration && !pending.some(isScored);
  if (!justFailed || failures % FAILURES_IN_A_ROW !== 0) return null;
  return `The proposer gave no candidate ${failures} times in a row. The last time: ${last.problem}`;
}

export const updateFrontierNode: SearchNode = async (state, settings) => {
  const host = hostBranch();
  const { iteration, pending } = state;
  const candidates = [...state.candidates, ...pending];
  for (const candidate of pending.filter(isScored)) {
    const { accuracy, passed, failed, unscored, tokens, cost_usd, fixture } = candidate.score;
    const delta = actualDelta(candidate, candidates);
    const score = { accuracy, delta, passed, failed, unscored, tokens, cost_usd, fixture };
    announce("candidate_scored", { iteration, candidate: candidate.name, ...score });
    await remember(candidate, delta, settings);
    // The first score is the first word on what a trial costs, and no proposer has been paid yet.
    if (state.candidates.length === 0 && settings.holdout) {
      await host.setAside(gateSpend(settings.holdout.plan, perTrialSpend(candidate.score, SET_ASIDE_MARGIN)));
    }
  }
  const frontier = frontierOf(candidates);
  announce("frontier_updated", { iteration, best: frontier.best, pareto: frontier.pareto });
  const reason = giveUpReason(state, pending);
  return { candidates, pending: [], frontier, stopped: reason === null ? null : { branch_id: host.id, reason } };
};

export const fullEvalNode: SearchNode = async (state, settings) => {
  await refreshView();
  const candidate = bestOf(state);
  const evaluation = { ...settings.evaluation, trials: FULL_EVAL_TRIALS };
  const [score] = await scoreAll([{ key: `full-eval:${candidate.name}`, candidate }], { ...settings, evaluation });
  return score
    ? { full_eval: { candidate: candidate.name, score } }
    : { closing: { ...state.closing, full_eval: false } };
};

export const gateNode: SearchNode = async (state, { holdout, evaluation }) => {
  if (!holdout) throw new MetaHarnessError("no_holdout", "This search has no held-out tasks, so it has no gate.");
  await refreshView();
  const [incumbent, candidate] = [incumbentOf(state), bestOf(state)];
  const contender = ({ name, harness }: ScoredCandidate) => ({ name, harness });
  const { verdict, refused, branch_id } = await takeLook(`gate:${candidate.name}`, {
    plan: holdout.plan,
    tasks: holdout.tasks,
    settings: evaluation,
    incumbent: contender(incumbent),
    candidate: contender(candidate),
  });
  if (!verdict) return { untested: { candidate: candidate.name, reason: refused } };
  const look = { iteration: state.iteration, incumbent: incumbent.name, candidate: candidate.name, verdict, branch_id };
  return {
    looks: [...state.looks, look],
    promoted: verdict.verdict === "promote" ? candidate.name : state.promoted,
    untested: null,
  };
};

/** A node of its own, so that the files are written from a state that is committed, whichever worker ends the run. */
export const reportNode: SearchNode = async ({ stopped }) => {
  await refreshView();
  if (stopped?.branch_id === hostBranch().id) throw new MetaHarnessError("proposer_failing", stopped.reason);
  return { stopped: null };
};
