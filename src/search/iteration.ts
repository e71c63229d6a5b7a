// The stages of an iteration: propose, validate, smoke, screen, benchmark, update_frontier. Under
// `--parallel-proposals` several iterations are under way at once, each at its own stage.
//
// A stage that waits for a child is run again from its start, so it announces nothing until it is past its last wait.
import { MetaHarnessError } from "../base/errors.ts";
import { gateSpend } from "../gate/plan.ts";
import { hostBranch, isSuspension } from "../runtime/branch-context.ts";
import {
  actualDelta,
  type Candidate,
  isOpen,
  isScored,
  type ScoredCandidate,
  trialCount,
  unusedName,
} from "./candidate.ts";
import { announce } from "./events.ts";
import { type Frontier, frontierOf } from "./frontier.ts";
import { remember } from "./memory.ts";
import { asEntrant, contendersOf } from "./parents.ts";
import { perTrialSpend, SET_ASIDE_MARGIN } from "./plan.ts";
import { PROPOSAL, type Proposal, proposalKey, propose, requestFor } from "./propose.ts";
import { describeScreening } from "./refine/account.ts";
import { screen } from "./refine/screen.ts";
import { finalMove, isRacing, isThrifty, nextIteration, startOf, trialsLeft, trialsOfOne } from "./route.ts";
import { benchmarkAll } from "./score.ts";
import { isRefinement, type SearchSettings, type SearchState, type Underway } from "./state.ts";
import { smokeProblems, staticProblems } from "./validate.ts";
import { refreshView } from "./view.ts";

type Update = Partial<SearchState>;
export type SearchNode = (state: SearchState, settings: SearchSettings) => Promise<Update>;
type Step = (own: Underway, state: SearchState, settings: SearchSettings) => Promise<Update>;

const FAILURES_IN_A_ROW = 3;

const belongsTo = ({ iteration }: Underway, candidate: Candidate): boolean =>
  candidate.iteration === iteration && candidate.parent !== null;

const openIn = (own: Underway, { pending }: SearchState) => pending.filter((one) => belongsTo(own, one)).filter(isOpen);

/** Changes its candidates, by name, and moves the iteration on: to its end, if none of them is left in the running. */
function moved(
  own: Underway,
  state: SearchState,
  to: Underway["stage"],
  changes: Map<string, Partial<Candidate>>,
  trials = 0,
): Update {
  const pending = state.pending.map((one) => (belongsTo(own, one) ? { ...one, ...changes.get(one.name) } : one));
  const trials_used = state.trials_used + trials;
  const open = openIn(own, { ...state, pending }).length;
  const next: Underway = {
    iteration: own.iteration,
    stage: open > 0 ? to : "update_frontier",
    known: state.candidates.length,
  };
  return { pending, trials_used, underway: state.underway.map((one) => (one === own ? next : one)) };
}

const refusals = (problems: Map<string, string>): Map<string, Partial<Candidate>> =>
  new Map([...problems].map(([name, problem]) => [name, { problem }]));

function giveUpReason(state: SearchState): string | null {
  const { sessions, candidates, pending, underway } = state;
  const failures = sessions.length - 1 - sessions.findLastIndex(({ problem }) => problem === null);
  const triedNothing = [...candidates, ...pending].every(({ parent }) => parent === null);
  const wasLast = underway.length === 0 && nextIteration(state) === undefined && !isRefinement(state);
  if (failures === 0 || (failures % FAILURES_IN_A_ROW !== 0 && !(wasLast && triedNothing))) return null;
  const times = failures === 1 ? ":" : ` ${failures} times in a row. The last time:`;
  return `The proposer gave no candidate${times} ${sessions.at(-1)?.problem}`;
}

function takeProposal({ candidates, session }: Proposal, state: SearchState): Update {
  const { iteration, problem, paid_by } = session;
  const pending = [...state.pending];
  if (paid_by && paid_by !== state.sessions.at(-1)?.paid_by) announce("proposer_billed", { paid_by });
  if (problem) announce("proposal_failed", { iteration, problem });
  for (const proposed of candidates) {
    // Another proposal may have taken the name while this one was being written.
    const name = unusedName(proposed.name, [...state.candidates, ...pending]);
    const { parent, harness, hypothesis } = proposed;
    pending.push({ ...proposed, name });
    announce("candidate_proposed", { iteration, candidate: name, parent, harness, hypothesis });
  }
  const underway = state.underway.filter((one) => one.iteration !== iteration);
  if (candidates.length > 0) underway.push({ iteration, stage: "validate", known: state.candidates.length });
  const holdout_isolated = state.holdout_isolated && session.isolated;
  const update = { pending, underway, sessions: [...state.sessions, session], holdout_isolated };
  const reason = giveUpReason({ ...state, ...update });
  return reason === null ? update : { ...update, stopped: { branch_id: hostBranch().id, reason } };
}

/** A lone proposal is written on the search's own branch, so that its questions and pauses are the search's. */
export const beginIteration: SearchNode = async (state, settings) => {
  await refreshView();
  const iteration = nextIteration(state) as number;
  const begun = {
    iteration: Math.max(iteration, state.iteration),
    retry: state.retry.filter((one) => one !== iteration),
  };
  const request = await requestFor(iteration, state, settings);
  if (state.parallel_proposals === 1)
    return { ...begun, ...takeProposal(await propose(request), { ...state, ...begun }) };
  await hostBranch().spawn(`${request.brief.key}:branch`, PROPOSAL, request, { name: request.brief.key });
  return { ...begun, underway: [...state.underway, { iteration, stage: "propose", known: state.candidates.length }] };
};

const collectProposal: Step = async ({ iteration }, state) => {
  const [ended] = await hostBranch().settle<Proposal>([`${proposalKey(iteration, state)}:branch`]);
  if (ended?.status === "completed") return takeProposal(ended.result, state);
  if (ended?.status === "failed")
    throw new MetaHarnessError("proposal_failed", `The proposal ${ended.branchId} failed: ${ended.error}`);
  const unknown = { record: null, duration_ms: null, turns: null, tokens: null, cost_usd: null, isolated: true };
  return takeProposal({ candidates: [], session: { iteration, problem: "It was cancelled.", ...unknown } }, state);
};

function announceValidated(own: Underway, candidates: readonly Candidate[], problems: Map<string, string>): void {
  for (const { name, problem: earlier } of candidates) {
    const problem = problems.get(name) ?? earlier;
    announce("candidate_validated", { iteration: own.iteration, candidate: name, valid: problem === null, problem });
  }
}

const afterSmoke = (state: SearchState): Underway["stage"] => (isRefinement(state) ? "screen" : "benchmark");

const validate: Step = async (own, state, settings) => {
  const open = openIn(own, state);
  const problems = await staticProblems(open, state, settings);
  const valid = open.filter(({ name }) => !problems.has(name));
  const spare = trialsLeft(state) + problems.size * trialsOfOne(state);
  for (const { name } of spare < 0 ? valid.slice(Math.floor(spare / trialsOfOne(state))) : []) {
    problems.set(name, "--max-trials leaves too few trials for it.");
  }
  // The screen's forks do the work of a smoke trial.
  const smokes = !settings.skipSmoke && state.diagnosis?.screen_skipped !== null && spare >= valid.length;
  const all = state.pending.filter((one) => belongsTo(own, one));
  announceValidated(
    own,
    all.filter(({ name, problem }) => !smokes || problem !== null || problems.has(name)),
    problems,
  );
  return moved(own, state, smokes ? "smoke" : afterSmoke(state), refusals(problems));
};

const smoke: Step = async (own, state, settings) => {
  const open = openIn(own, state);
  const { problems, trials } = await smokeProblems(open, state.candidates, settings);
  announceValidated(own, open, problems);
  return moved(own, state, afterSmoke(state), refusals(problems), trials);
};

const screenAtFailures: Step = async (own, state, settings) => {
  const { sites = [], screen_skipped: reason } = state.diagnosis ?? {};
  if (reason !== null) {
    if (reason) announce("screen_skipped", { reason });
    return moved(own, state, "benchmark", new Map());
  }
  const screenings = await screen(startOf(state), openIn(own, state), sites, settings);
  const dropped = new Map<string, string>();
  for (const screening of screenings) {
    announce("candidate_screened", screening);
    if (!screening.kept)
      dropped.set(screening.candidate, `It did not pass the screen: ${describeScreening(screening)}.`);
  }
  const trials = screenings.reduce(
    (sum, { forks }) => sum + forks.scored,
    state.screens?.length ? 0 : (screenings[0]?.control.scored ?? 0),
  );
  return {
    ...moved(own, state, "benchmark", refusals(dropped), trials),
    screens: [...(state.screens ?? []), ...screenings],
  };
};

const benchmark: Step = async (own, state, settings) => {
  const open = openIn(own, state);
  const known = state.candidates.slice(0, own.known);
  const field = isRacing(state) ? contendersOf({ ...state, candidates: known }).map(asEntrant) : [];
  const entrants = field.length > 0 && (await hostBranch().blobs.put(Buffer.from(JSON.stringify(field))));
  const jobs = open.map(({ name, iteration, harness, parent: parentName }) => {
    const parent = known.find((one) => one.name === parentName)?.score;
    const reusable = parent?.model === state.model ? parent.branch_id : null;
    const race = entrants && { race: { entrants, name, parent: parentName, thrifty: isThrifty(state) } };
    return {
      key: `${iteration}:${name}`,
      iteration,
      harness,
      parent: reusable ?? undefined,
      control: state.harness,
      ...race,
    };
  });
  const scores = await benchmarkAll(jobs, settings);
  const changes = open.map(({ name }, at): [string, Partial<Candidate>] => [
    name,
    scores[at] ? { score: scores[at] } : { problem: "Its benchmark was cancelled." },
  ]);
  const trials = scores.reduce((sum, score) => sum + (score ? trialCount(score) : 0), 0);
  return moved(own, state, "update_frontier", new Map(changes), trials);
};

const STEPS: Partial<Record<Underway["stage"], Step>> = {
  propose: collectProposal,
  validate,
  smoke,
  screen: screenAtFailures,
  benchmark,
};

/** Takes one iteration a stage further: the first that need not wait. If all must, any of their children wakes the search. */
export const advance: SearchNode = async (state, settings) => {
  let suspension: unknown;
  const unchecked = state.underway.filter(({ stage }) => stage === "validate");
  for (const own of unchecked.length > 0 ? unchecked : state.underway) {
    try {
      return (await STEPS[own.stage]?.(own, state, settings)) ?? {};
    } catch (error) {
      if (!isSuspension(error)) throw error;
      suspension = error;
    }
  }
  throw suspension;
};

/** Announces the new scores among `candidates`, and the frontier that they make. */
async function place(
  done: readonly Candidate[],
  candidates: readonly Candidate[],
  state: SearchState,
  settings: SearchSettings,
): Promise<Frontier> {
  for (const candidate of done.filter(isScored)) {
    const { score, metrics, partial, stopped, accuracy, passed, failed, unscored, tokens, cost_usd, fixture, tasks } =
      candidate.score;
    const figures = { score, metrics, partial, stopped, accuracy, passed, failed, unscored, tokens, cost_usd, fixture };
    const delta = actualDelta(candidate, candidates);
    announce("candidate_scored", {
      iteration: candidate.iteration,
      candidate: candidate.name,
      delta,
      tasks: tasks.length,
      ...figures,
    });
    if (delta !== null) await remember(candidate, delta, settings.tasks);
  }
  const frontier = frontierOf(candidates);
  announce("frontier_updated", {
    iteration: done.at(-1)?.iteration ?? state.iteration,
    best: frontier.best,
    pareto: frontier.pareto,
  });
  return frontier;
}

export const updateFrontier: SearchNode = async (state, settings) => {
  const ended = state.underway.filter(({ stage }) => stage === "update_frontier");
  const isDone = (one: Candidate): boolean => one.parent === null || ended.some((own) => belongsTo(own, one));
  const done = state.pending.filter(isDone);
  const candidates = [...state.candidates, ...done];
  // The first score says what a trial costs, and no proposer has been paid yet.
  const first = state.candidates.some(isScored) ? undefined : done.find(isScored);
  if (first && settings.holdout) {
    await hostBranch().setAside(gateSpend(settings.holdout.plan, perTrialSpend(first.score, SET_ASIDE_MARGIN)));
  }
  const frontier = await place(done, candidates, state, settings);
  return {
    candidates,
    frontier,
    pending: state.pending.filter((one) => !isDone(one)),
    underway: state.underway.filter((own) => !ended.includes(own)),
  };
};

/** One move of the final: a candidate meets more of the tasks that it skipped. */
export const final: SearchNode = async (state, settings) => {
  const move = finalMove(state) as NonNullable<ReturnType<typeof finalMove>>;
  const before = state.candidates.find(({ name }) => name === move.name) as ScoredCandidate;
  const { name, iteration, harness, score: earlier } = before;
  const chosen = new Set(move.tasks);
  const more = { continues: earlier.branch_id as string, tasks: settings.tasks.filter(({ id }) => chosen.has(id)) };
  const key = `final:${name}:${earlier.tasks.length}`;
  const [score] = await benchmarkAll([{ key, iteration, harness, control: state.harness, ...more }], settings);
  const after = score
    ? { ...before, score: { ...score, stopped: score.partial && earlier.stopped } }
    : { ...before, problem: "Its benchmark was cancelled." };
  const candidates = state.candidates.map((one) => (one === before ? after : one));
  return {
    candidates,
    frontier: await place(score ? [after] : [], candidates, state, settings),
    trials_used: state.trials_used + trialCount(after.score) - trialCount(earlier),
  };
};
