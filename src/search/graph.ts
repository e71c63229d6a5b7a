// The search looks for a better harness. It scores the starting one; then, in each iteration, a proposer reads all
// that has happened and writes candidates, which are checked, benchmarked and placed on the frontier. At the end the
// gate tests the best on held-out tasks. A refinement is the same graph, with a diagnosis before the first proposal
// and a screen after each. `route.ts` says what comes next, `iteration.ts` has the stages of an iteration, and the
// other nodes are here.
import { Annotation, END, type LastValue, START, StateGraph } from "@langchain/langgraph";
import { MetaHarnessError } from "../base/errors.ts";
import { checkOnWorker } from "../benchmark/ready.ts";
import { takeLook } from "../gate/gate.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import { type ScoredCandidate, trialCount } from "./candidate.ts";
import { announce } from "./events.ts";
import { advance, beginIteration, final, type SearchNode, updateFrontier } from "./iteration.ts";
import { nodeAfter, RETIRED_NODES, stateUpgrade, upgradeState } from "./migrate.ts";
import { PILOT_TASKS, projectCost } from "./plan.ts";
import { settingsOf } from "./read.ts";
import { conclusionOf } from "./refine/account.ts";
import { diagnose } from "./refine/diagnose.ts";
import { bestOf, incumbentOf, mayPropose, nextStage, type Stage, startingCandidate, startOf } from "./route.ts";
import { benchmarkAll, waitIfAllCrashed } from "./score.ts";
import { FULL_EVAL_TRIALS, isRefinement, type SearchState, tasksToCheck } from "./state.ts";
import { refreshView } from "./view.ts";

const start: SearchNode = async ({ harness }, settings) => {
  const { tasks, holdout, evaluation, unchecked } = settings;
  if (unchecked) await checkOnWorker(evaluation, { harness, ...tasksToCheck(settings) });
  await refreshView();
  announce("search_started", { tasks: tasks.length, gate: holdout?.plan ?? null });
  return {};
};

const project: SearchNode = async (state, settings) => {
  if (!startingCandidate(state)) {
    await waitIfAllCrashed(settings, startOf(state).score);
    await projectCost(state, settings, startOf(state).score);
    return { projection: null };
  }
  const { harness, model, trials } = state;
  const tasks = settings.tasks.slice(0, PILOT_TASKS);
  const [score] = await benchmarkAll([{ key: "0:pilot", iteration: 0, harness, tasks }], settings);
  if (!score?.branch_id) return { projection: "by_start" };
  await waitIfAllCrashed(settings, score);
  await projectCost(state, settings, score);
  return { projection: null, pilot: { branch_id: score.branch_id, harness, model, trials } };
};

const benchmark: SearchNode = async (state, settings) => {
  const candidate = startingCandidate(state);
  if (!candidate) return advance(state, settings);
  const { pilot, harness, model, trials } = state;
  const piloted = pilot?.harness === harness && pilot.model === model && pilot.trials === trials;
  // A refinement replays its source's trials for as long as they fit.
  const parent = state.candidates.length === 0 ? (settings.sourceBenchmark ?? undefined) : undefined;
  const name = `${candidate.iteration}:${candidate.name}`;
  const rest = piloted && { continues: pilot.branch_id, tasks: settings.tasks.slice(PILOT_TASKS) };
  const job = { key: parent ? "rescore" : name, name, iteration: candidate.iteration, harness, parent, ...rest };
  const [score = null] = await benchmarkAll([job], settings);
  return {
    pending: [{ ...candidate, score, problem: score ? null : "Its benchmark was cancelled." }, ...state.pending],
    trials_used: state.trials_used + (score ? trialCount(score) : 0),
  };
};

const diagnoseStart: SearchNode = async (state, settings) => {
  const diagnosis = await diagnose(startOf(state), settings);
  for (const { occurrences: _, ...finding } of diagnosis.findings) announce("pattern_found", finding);
  return { diagnosis };
};

const rerunWinner: SearchNode = async (state, settings) => {
  await refreshView();
  const { name, iteration, harness } = bestOf(state);
  const evaluation = { ...settings.evaluation, trials: FULL_EVAL_TRIALS };
  const [score] = await benchmarkAll([{ key: `full-eval:${name}`, iteration, harness }], { ...settings, evaluation });
  return score ? { full_eval: { candidate: name, score } } : { closing: { ...state.closing, full_eval: false } };
};

const gate: SearchNode = async (state, { holdout, evaluation }) => {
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

const conclude: SearchNode = async (state) => {
  const conclusion = conclusionOf(state);
  announce("refinement_concluded", conclusion);
  return conclusion;
};

/** A node of its own, so that the files are written from a state that is committed, whichever worker ends the run. */
const report: SearchNode = async ({ stopped, sessions }) => {
  await refreshView();
  if (!stopped) return {};
  if (stopped.branch_id === hostBranch().id) throw new MetaHarnessError("proposer_failing", stopped.reason);
  const latest = new Map(sessions.map(({ iteration, problem }) => [iteration, problem]));
  return { stopped: null, retry: [...latest.keys()].filter((iteration) => latest.get(iteration) !== null) };
};

const STAGES: Record<Stage, SearchNode> = {
  project,
  diagnose: diagnoseStart,
  propose: (state, settings) => (mayPropose(state) ? beginIteration : advance)(state, settings),
  validate: advance,
  smoke: advance,
  screen: advance,
  benchmark,
  update_frontier: updateFrontier,
  final,
  rerun_winner: rerunWinner,
  gate,
};

const ALWAYS_RUN: Record<string, SearchNode> = { start, conclude, report };
const NODES = [...Object.keys(ALWAYS_RUN), ...Object.keys(STAGES), ...RETIRED_NODES];

/** A stage that is no longer due, because a fork or an upgrade changed the state, does nothing. */
const nodeNamed = (name: string) => async (stored: SearchState) => {
  const upgrade = stateUpgrade(stored, name);
  const state = { ...stored, ...upgrade };
  const node = ALWAYS_RUN[name] ?? (nextStage(state) === name ? STAGES[name as Stage] : undefined);
  return { ...upgrade, ...(await node?.(state, await settingsOf(hostBranch().blobs, state))) };
};

/** The edge after `report` is taken again when a fork changes the final state, so that a higher budget runs on. */
const edgeAfter = (name: string) => (stored: SearchState) => {
  if (name === "conclude") return "report";
  const state = upgradeState(stored, nodeAfter(name));
  return nextStage(state) ?? (name === "report" ? END : isRefinement(state) ? "conclude" : "report");
};

const channels: { [Key in keyof SearchState]-?: () => LastValue<SearchState[Key]> } = {
  iteration: Annotation,
  budget: Annotation,
  max_trials: Annotation,
  trials_used: Annotation,
  racing: Annotation,
  parallel_proposals: Annotation,
  trials: Annotation,
  model: Annotation,
  evaluator: Annotation,
  hint: Annotation,
  harness: Annotation,
  candidates: Annotation,
  pending: Annotation,
  underway: Annotation,
  retry: Annotation,
  sessions: Annotation,
  frontier: Annotation,
  projection: Annotation,
  pilot: Annotation,
  full_eval: Annotation,
  looks: Annotation,
  promoted: Annotation,
  untested: Annotation,
  holdout_isolated: Annotation,
  stopped: Annotation,
  closing: Annotation,
  settings: Annotation,
  diagnosis: Annotation,
  screens: Annotation,
  outcome: Annotation,
  account: Annotation,
};

export const searchGraph = new StateGraph(Annotation.Root(channels)).addNode(
  Object.fromEntries(NODES.map((name) => [name, nodeNamed(name)])),
);
searchGraph.addEdge(START, "start");
for (const name of NODES) searchGraph.addConditionalEdges(name, edgeAfter(name), [...NODES, END]);
