import { isAbsolute, relative, resolve } from "node:path";
import { InputError } from "../base/errors.ts";
import { type EvaluationRequest, harnessProblem, loadTasks, resolveSettings, runLimits } from "../benchmark/prepare.ts";
import { startingHarnessPath } from "../demo/variants.ts";
import type { Preparation } from "../evaluators/evaluator.ts";
import type { Control, StartRequest } from "../runtime/client-api.ts";
import type { Blobs } from "../store/blobs.ts";
import { reusedScore } from "./baseline.ts";
import { frontierOf } from "./frontier.ts";
import { type HoldoutOptions, resolveHoldout } from "./holdout.ts";
import { planOf, type SearchPlan } from "./plan.ts";
import { type ProposerOptions, resolveProposer } from "./proposers/settings.ts";
import { resolveHarness } from "./resolve-harness.ts";
import { checkSearchState, startingCandidate } from "./route.ts";
import { type SearchSettings, storeSettings } from "./settings.ts";
import { SEARCH_WORKFLOW, type SearchState } from "./state.ts";

const DEFAULT_BUDGET = 3;

/** The flags of `loop`. With none, the search runs the fixture tasks on the scripted model. */
export interface SearchOptions extends EvaluationRequest, ProposerOptions, HoldoutOptions {
  budget?: number;
  runName?: string;
  fresh?: boolean;
  harness?: string;
  hint?: string;
  baseline?: string;
  skipSmoke?: boolean;
  fullEval?: boolean;
  mockBench?: boolean;
  /** In seconds. */
  mockDelay?: number;
  /** `runs` by default. Null writes no files. */
  runsFolder?: string | null;
}

type Surroundings = Omit<Preparation, "blobs">;

function mockBenchOf(options: SearchOptions): SearchSettings["mockBench"] {
  const { mockBench, mockDelay = 0 } = options;
  if (!mockBench) {
    if (mockDelay === 0) return null;
    throw new InputError("bad_flags", "--mock-delay slows --mock-bench, which was not given.");
  }
  const real = (["holdout", "baseline"] as const).find((flag) => options[flag] !== undefined);
  if (real) throw new InputError("bad_flags", `--mock-bench runs no trial, so it cannot go with --${real}.`);
  if (!(mockDelay >= 0 && mockDelay <= 86_400))
    throw new InputError("bad_flags", "--mock-delay is at most 86400 seconds.");
  return { delayMs: Math.round(mockDelay * 1_000) };
}

/** The proposer is handed the harness, so tasks inside it would be handed over too. */
export function refuseHoldoutInside(harness: string, paths: readonly string[]): void {
  for (const path of paths) {
    const inside = relative(resolve(harness), path);
    if (inside.split("/")[0] === ".." || isAbsolute(inside)) continue;
    throw new InputError(
      "holdout_overlap",
      `The held-out tasks are inside the harness ${harness}. Move them out of it.`,
    );
  }
}

export async function initialState(
  blobs: Blobs,
  settings: SearchSettings,
  options: Pick<SearchOptions, "hint" | "fullEval"> & { budget: number; harness: string },
): Promise<SearchState> {
  const { evaluation, holdout } = settings;
  const { budget, harness } = options;
  return {
    iteration: 0,
    budget,
    trials: evaluation.trials,
    model: evaluation.model.id,
    evaluator: settings.mockBench ? "mock" : evaluation.evaluator.kind,
    hint: options.hint ?? "",
    harness,
    candidates: [],
    pending: [],
    sessions: [],
    frontier: frontierOf([]),
    full_eval: null,
    looks: [],
    promoted: null,
    untested: null,
    holdout_isolated: holdout && true,
    stopped: null,
    closing: { full_eval: options.fullEval ?? false, gate: holdout !== null },
    settings: await storeSettings(blobs, settings),
  };
}

async function prepare(client: Control, options: SearchOptions, surroundings: Surroundings) {
  const draft = client.draft();
  const context = { ...surroundings, blobs: draft.blobs };
  const mockBench = mockBenchOf(options);
  // No trial will call the model, so its key is not asked for.
  const evaluation = await resolveSettings(mockBench ? { ...options, detach: true } : options, context);
  const budget = options.budget ?? DEFAULT_BUDGET;
  checkSearchState({ budget, trials: evaluation.trials, model: evaluation.model.id });
  const implied = mockBench ? { proposer: options.proposer ?? "mock" } : {};
  const proposer = await resolveProposer({ ...options, ...implied }, evaluation);

  const foreign = evaluation.evaluator.kind !== "builtin";
  if (foreign && options.harness === undefined) {
    throw new InputError("no_harness", "This evaluator scores your own agent. Name its file or folder with --harness.");
  }
  const source = options.harness ?? startingHarnessPath();
  const harness = await resolveHarness(client, source, draft.blobs, { foreign });
  const problem = await harnessProblem(draft.blobs, evaluation, harness);
  if (problem) throw new InputError("bad_harness", `The harness ${source} cannot be used: ${problem}`);

  const loaded = mockBench ? [] : await loadTasks({ path: options.tasks, limit: options.limit }, evaluation, context);
  const { tasks, holdout } = await resolveHoldout(options, loaded, evaluation, context);
  refuseHoldoutInside(source, holdout?.paths ?? []);

  const { skipSmoke = false, runsFolder = "runs" } = options;
  const settings: SearchSettings = { evaluation, tasks, holdout, proposer, skipSmoke, mockBench, runsFolder };
  const state = await initialState(draft.blobs, settings, { ...options, budget, harness });
  const start = startingCandidate(state);
  if (start && options.baseline !== undefined) {
    const score = await reusedScore(client, draft.blobs, options.baseline, { settings: evaluation, tasks, harness });
    state.pending = [{ ...start, score }];
  }
  return { draft, settings, state };
}

/** Checks the options and stores the files that they name. Throws `InputError`; queues nothing. */
export async function searchRequest(
  client: Control,
  options: SearchOptions,
  surroundings: Surroundings = {},
): Promise<StartRequest> {
  const { draft, state } = await prepare(client, options, surroundings);
  const { runName, fresh } = options;
  return { draft, workflow: SEARCH_WORKFLOW, input: state, runName, fresh, ...runLimits(options) };
}

/** What the same options would run. It needs no key, and spends nothing. */
export async function planSearch(
  client: Control,
  options: SearchOptions,
  surroundings: Surroundings = {},
): Promise<SearchPlan> {
  const { state, settings } = await prepare(client, { ...options, detach: true }, surroundings);
  return planOf(client, state, settings);
}
