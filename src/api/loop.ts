// Turns a spec into a search that is ready to queue. Every mistake that can be found here is, before it costs anything.

import { InputError } from "../base/errors.ts";
import { hashOf } from "../base/hash.ts";
import { stringifyJson } from "../base/json.ts";
import { loadTasks, resolveSettings, runLimits } from "../benchmark/prepare.ts";
import { DEFAULT_CONCURRENCY, type EvaluationSettings } from "../benchmark/settings.ts";
import { fixtureOf, MOCK, overruledByFixture } from "../demo/mock-bench.ts";
import { addMocks } from "../demo/mock-search.ts";
import type { Preparation } from "../evaluators/evaluator.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import type { Control, Draft, StartRequest } from "../runtime/client-api.ts";
import type { StateContext } from "../runtime/workflow.ts";
import { resolveEditable } from "../search/editable.ts";
import { frontierOf } from "../search/frontier.ts";
import { checkHeldOutIsHidden, resolveHoldout } from "../search/holdout.ts";
import { upgradeState } from "../search/migrate.ts";
import { PILOT_TASKS, planOf, type SearchPlan } from "../search/plan.ts";
import { parseProposer, proposerOf, resolveProposer } from "../search/proposers/index.ts";
import { isRealModel, type Start } from "../search/proposers/proposer.ts";
import { storedSettings } from "../search/read.ts";
import { storeHarness } from "../search/resolve-harness.ts";
import { startingCandidate } from "../search/route.ts";
import { reusedScore } from "../search/score.ts";
import {
  type ProposerSettings,
  SEARCH_WORKFLOW,
  type SearchSettings,
  type SearchState,
  tasksToCheck,
} from "../search/state.ts";
import { LOOP_FIELDS, type LoopSpec, MAX_BUDGET, type SearchSpec, STEERING_FIELDS } from "./loop-spec.ts";
import { parseSpec } from "./parse-spec.ts";
import { isUntrustedHarness } from "./untrusted-harness.ts";

addMocks();

const DEFAULT_BUDGET = 3;

export interface Surroundings extends Omit<Preparation, "blobs"> {
  /** The fields that `meta-harness.toml` gave, which yield where they do not apply. */
  configured?: readonly string[];
  /** `runs` by default. Null writes no files. */
  runsFolder?: string | null;
}

export interface Prepared {
  draft: Draft;
  settings: SearchSettings;
  state: SearchState;
}

/** Drops those of the named fields that only the project's settings gave. */
export const withoutConfigured = <Spec extends object>(
  spec: Spec,
  names: readonly string[],
  { configured = [] }: Surroundings,
): Spec =>
  Object.fromEntries(
    Object.entries(spec).filter(([name]) => !(names.includes(name) && configured.includes(name))),
  ) as Spec;

/** Whether something other than the mock will write candidates, as far as the spec alone can say. */
export const proposesForReal = ({ proposer, proposerModel }: SearchSpec): boolean =>
  proposer === undefined ? proposerModel !== undefined : !parseProposer(proposer).proposer.fixture;

/** A model where there is one. The mock is the default only where everything else is a fixture too. */
export function proposerFor(spec: SearchSpec, start: Start, { runsFolder }: Surroundings): Promise<ProposerSettings> {
  const { evaluation } = start;
  const { fixture } = evaluatorOf(evaluation).conditions(evaluation);
  const byDefault =
    isRealModel(spec.proposerModel ?? evaluation.model.id) || spec.proposerModel ? "model" : fixture ? MOCK : undefined;
  return resolveProposer({ ...spec, proposer: spec.proposer ?? byDefault, runsFolder }, start);
}

/** Each proposal that is written at once brings trials of its own, and takes a place among them while it is written. */
export const withConcurrency = <Spec extends SearchSpec>(spec: Spec): Spec => ({
  ...spec,
  concurrency: spec.concurrency ?? DEFAULT_CONCURRENCY * (spec.parallelProposals ?? 1),
});

type Chosen = Pick<SearchSettings, "evaluation" | "tasks" | "holdout" | "proposer" | "editable"> &
  Partial<SearchSettings>;

export async function initialSearch(
  draft: Draft,
  spec: LoopSpec & { budget: number },
  harness: string,
  chosen: Chosen,
  { runsFolder = "runs" }: Surroundings,
): Promise<Prepared> {
  const { holdout, tasks, fixture = null } = chosen;
  const evaluation: EvaluationSettings = { ...chosen.evaluation, heldOutPaths: holdout?.paths };
  const skipSmoke = spec.skipSmoke === true || fixture !== null;
  const settings: SearchSettings = {
    ...chosen,
    evaluation,
    fixture,
    skipSmoke,
    runsFolder,
    unconfined: spec.sandbox === "subprocess",
    unchecked: spec.detach && fixture === null,
  };
  const state: SearchState = {
    iteration: 0,
    budget: spec.budget,
    max_trials: spec.maxTrials ?? null,
    trials_used: 0,
    racing: spec.racing !== false && fixture === null,
    parallel_proposals: spec.parallelProposals ?? 1,
    trials: evaluation.trials,
    model: evaluation.model.id,
    evaluator: (fixture ?? evaluation.evaluator).kind,
    hint: spec.hint ?? "",
    harness,
    ...{ candidates: [], pending: [], underway: [], retry: [], sessions: [], looks: [] },
    frontier: frontierOf([]),
    projection: fixture ? null : tasks.length > 2 * PILOT_TASKS && !settings.sourceBenchmark ? "by_pilot" : "by_start",
    pilot: null,
    ...{ full_eval: null, promoted: null, untested: null, stopped: null },
    holdout_isolated: holdout && true,
    closing: { full_eval: spec.fullEval ?? false, gate: holdout !== null },
    settings: await draft.blobs.put(Buffer.from(stringifyJson(settings))),
  };
  return { draft, settings, state };
}

/** Takes the starting harness's score from an earlier run. Throws `InputError` if that run scored something else. */
export async function reuseBaseline(client: Control, { draft, settings, state }: Prepared, run: string): Promise<void> {
  const score = await reusedScore(client, draft.blobs, run, state.harness, settings);
  const start = startingCandidate(state);
  Object.assign(state, { pending: [{ ...start, score }], projection: "by_start" });
}

/** The last checks, which may start the harness or call the model, and the request that queues the search. */
export async function requestOf(
  workflow: string,
  spec: SearchSpec,
  prepared: Prepared,
  surroundings: Surroundings,
): Promise<StartRequest> {
  const { draft, settings, state } = prepared;
  const { evaluation, tasks } = settings;
  const whole = tasks.length * state.trials;
  const left = (state.max_trials ?? Number.POSITIVE_INFINITY) - (state.pending.length === 0 ? whole : 0);
  if (left < whole) {
    const text = `--max-trials ${state.max_trials} leaves too few for a candidate: each harness takes ${whole}. Give more, or a lower --limit.`;
    if (left < 0) throw new InputError("bad_flags", text);
    surroundings.note?.(text);
  }
  await checkHeldOutIsHidden(draft.blobs, state.harness, settings);
  if (!spec.detach) await proposerOf(settings.proposer).checkReady?.(settings.proposer);
  if (!spec.detach && !settings.fixture) {
    await evaluatorOf(evaluation).checkReady?.(
      evaluation,
      { harness: state.harness, ...tasksToCheck(settings), asksModel: true },
      { ...surroundings, blobs: draft.blobs },
    );
  }
  return {
    draft,
    workflow,
    input: state,
    runName: spec.runName,
    fresh: spec.fresh,
    ...runLimits(withConcurrency(spec)),
  };
}

const parsed = (given: LoopSpec, surroundings: Surroundings): LoopSpec =>
  parseSpec(LOOP_FIELDS, withoutConfigured(given, overruledByFixture(given), surroundings));

async function prepare(client: Control, given: LoopSpec, surroundings: Surroundings): Promise<Prepared> {
  const draft = client.draft();
  const { blobs } = draft;
  const context = { ...surroundings, blobs };
  const fixture = fixtureOf(given);
  const spec = fixture ? { ...given, proposer: given.proposer ?? MOCK } : given;
  // Where no trial will run, neither a key nor a sandbox is asked for.
  const request = fixture ? { ...spec, detach: true, sandbox: "subprocess" as const, image: undefined } : spec;
  const untrusted = proposesForReal(spec) || (await isUntrustedHarness(client, spec.harness));
  const evaluation = await resolveSettings({ ...request, untrusted }, context);
  const { harness, source } = await storeHarness(client, spec, evaluation, context);
  const editable = await resolveEditable(blobs, { harness, source }, spec.editable);
  const proposer = await proposerFor(spec, { evaluation, blobs, harness, editable }, surroundings);
  const loaded = fixture ? [] : await loadTasks({ path: spec.tasks, limit: spec.limit }, evaluation, context);
  const chosen = {
    evaluation,
    proposer,
    editable,
    fixture,
    ...(await resolveHoldout(spec, loaded, evaluation, context)),
  };
  const budget = spec.budget ?? (spec.maxTrials === undefined ? DEFAULT_BUDGET : MAX_BUDGET);
  const prepared = await initialSearch(draft, { ...spec, budget }, harness, chosen, surroundings);
  if (spec.baseline !== undefined) await reuseBaseline(client, prepared, spec.baseline);
  return prepared;
}

/** Checks the spec and stores the files that it names. Throws `InputError`; queues nothing. */
export async function loopRequest(
  client: Control,
  given: LoopSpec = {},
  surroundings: Surroundings = {},
): Promise<StartRequest> {
  const spec = parsed(given, surroundings);
  return requestOf(SEARCH_WORKFLOW, spec, await prepare(client, spec, surroundings), surroundings);
}

/** What the same spec would run. It needs no key, and spends nothing. */
export async function planLoop(
  client: Control,
  given: LoopSpec = {},
  surroundings: Surroundings = {},
): Promise<SearchPlan> {
  const spec = parsed(given, surroundings);
  const { state, settings } = await prepare(client, { ...spec, detach: true }, surroundings);
  return planOf(client, state, settings, spec.baseline);
}

/** Throws `InputError` if a fork or a resume has changed a search's state to one that could not have been started. */
export async function checkSearchState(
  changed: Record<string, unknown>,
  { blobs, maxCostUsd }: StateContext,
): Promise<void> {
  const state = upgradeState(changed as unknown as SearchState);
  const { budget, trials, model, max_trials, parallel_proposals } = state;
  for (const [key, name, value] of [
    ["budget", "budget", budget],
    ["trials", "trials", trials],
    ["max_trials", "maxTrials", max_trials ?? 1],
    ["parallel_proposals", "parallelProposals", parallel_proposals],
  ] as const) {
    const { least, most = Number.MAX_SAFE_INTEGER }: { least: number; most?: number } = STEERING_FIELDS[name];
    if (Number.isInteger(value) && value >= least && value <= most) continue;
    throw new InputError(
      "bad_mod",
      `A search's ${key} must be a whole number from ${least} to ${most}, not ${JSON.stringify(value)}.`,
    );
  }
  if (typeof state.racing !== "boolean") throw new InputError("bad_mod", "A search's racing must be true or false.");
  for (const key of ["iteration", "trials_used"] as const) {
    if (!Number.isInteger(state[key]) || state[key] < 0)
      throw new InputError("bad_mod", `A search's ${key} must be a whole number, not ${JSON.stringify(state[key])}.`);
  }
  if (typeof model !== "string")
    throw new InputError("bad_mod", "A search's model must be text, such as anthropic/ID, openai/ID or scripted.");
  const { evaluation, fixture, unconfined } = await storedSettings(blobs, state.settings);
  const evaluator = evaluatorOf(evaluation);
  if (!/^[0-9a-f]{64}$/.test(String(state.harness)))
    throw new InputError("bad_mod", "Give another harness with --harness, not with --mod.");
  if (fixture || model === evaluation.model.id) return;
  if (evaluator.conditions(evaluation).fixture && evaluation.sandbox.mode === "subprocess" && !unconfined) {
    throw new InputError(
      "bad_mod",
      "This search ran fixtures, with no isolating sandbox, and a fork keeps its sandbox. Start a new search for a real model.",
    );
  }
  const sameProvider = model.split("/")[0] === evaluation.model.id.split("/")[0];
  const baseUrl = sameProvider ? evaluation.model.baseUrl : undefined;
  const { mode: sandbox, image } = evaluation.sandbox;
  // Resolved as a new search would be, but only for its errors: nothing is kept.
  await evaluator
    .resolve(
      { model, baseUrl, sandbox, image, maxCost: maxCostUsd ?? undefined, detach: true },
      { blobs: { ...blobs, put: async (bytes) => hashOf(bytes) } },
      evaluation,
    )
    .catch((cause) => {
      if (cause?.code !== "unpriced_model") throw cause;
      throw new InputError(
        cause.code,
        `The run's --max-cost could not be kept, because ${model} has no known price. Start a new search with --price.`,
        { cause },
      );
    });
}
