import { InputError } from "../../base/errors.ts";
import { harnessProblem, loadTasks, resolveSettings, runLimits } from "../../benchmark/prepare.ts";
import type { BenchmarkInput, EvaluationSettings } from "../../benchmark/settings.ts";
import { startingHarnessPath } from "../../demo/variants.ts";
import type { Subject } from "../../diagnose/observe.ts";
import { bundlePredicates, loadPredicates } from "../../diagnose/predicates/custom.ts";
import type { Preparation } from "../../evaluators/evaluator.ts";
import { planGate } from "../../gate/plan.ts";
import type { Control, Reader, StartRequest } from "../../runtime/client-api.ts";
import { copyTasks, type Task } from "../../tasks/task.ts";
import { copyTree } from "../../workspace/tree.ts";
import { reusedScore } from "../baseline.ts";
import { resolveHoldout } from "../holdout.ts";
import { resolveProposer } from "../proposers/settings.ts";
import { readSearch } from "../read.ts";
import { resolveHarness } from "../resolve-harness.ts";
import { checkSearchState, startingCandidate } from "../route.ts";
import { type Holdout, type SearchSettings, settingsOf } from "../settings.ts";
import { initialState, refuseHoldoutInside, type SearchOptions } from "../start.ts";
import { REFINE_WORKFLOW } from "../state.ts";
import { type TrialSet, trialSetOf } from "../trial-sets.ts";
import type { RefineSettings, RefineState } from "./state.ts";

const DEFAULT_SCREEN_TRIALS = 2;

/** The flags of `refine`. What none gives comes from the run that is refined. */
export interface RefineOptions extends Omit<SearchOptions, "baseline" | "fullEval" | "mockBench" | "mockDelay"> {
  predicates?: string[];
  screenTrials?: number;
}

interface Basis {
  evaluation: EvaluationSettings;
  harness: string;
  tasks: Task[];
}

/** An import has traces alone, so the user says what to run. */
async function basisOfImport(
  client: Reader,
  set: TrialSet,
  options: RefineOptions,
  context: Preparation,
): Promise<Basis> {
  const evaluation = await resolveSettings(options, context);
  const foreign = evaluation.evaluator.kind !== "builtin";
  if ((foreign ? options.harness : (options.harness ?? options.tasks)) === undefined) {
    throw new InputError(
      "no_harness",
      `${set.name} was imported, so it holds traces but nothing to run. Name the agent with --harness, and how to ` +
        "score it with --evaluator and --tasks. detect reads the traces without them.",
    );
  }
  const harness = await resolveHarness(client, options.harness ?? startingHarnessPath(), context.blobs, { foreign });
  const tasks = await loadTasks({ path: options.tasks, limit: options.limit }, evaluation, context);
  return { evaluation, harness, tasks };
}

async function basisOfBenchmark(
  client: Reader,
  set: TrialSet,
  options: RefineOptions,
  context: Preparation,
): Promise<Basis> {
  const own = (["harness", "tasks", "limit"] as const).find((flag) => options[flag] !== undefined);
  if (own) throw new InputError("bad_flags", `${set.name} has its own harness and tasks: --${own} is for imports.`);
  const { branchId, runId, status } = await client.status(set.benchmark as string);
  if (status !== "completed") {
    throw new InputError("unfinished_run", `${set.name} is ${status}. Let it complete first: resume ${set.name}`);
  }
  const { settings, tasks, harness } = (await client.input(branchId)) as BenchmarkInput & { tasks: Task[] };
  if (harness === null) throw new InputError("no_harness", `${set.name} ran no harness, so there is none to refine.`);
  await copyTasks(client.blobsOf(runId), context.blobs, tasks);
  return {
    evaluation: await resolveSettings(options, context, settings),
    harness: await copyTree(client.blobsOf(runId), context.blobs, harness),
    tasks,
  };
}

/** A search's held-out tasks serve again, under a plan of this run's own. The verdict counts the earlier looks. */
async function inheritedHoldout(
  client: Reader,
  { runId, holdout }: { runId: string; holdout: Holdout },
  options: RefineOptions,
  { blobs }: Preparation,
): Promise<Holdout> {
  await copyTasks(client.blobsOf(runId), blobs, holdout.tasks);
  const { gateTrials: trials = holdout.plan.trials, alpha = holdout.plan.alpha, looks } = options;
  return { ...holdout, plan: planGate({ tasks: holdout.tasks.length, trials, alpha, looks }) };
}

/** Harbor may put an organisation before a task's name. */
const bareName = (task: string): string => task.slice(task.lastIndexOf("/") + 1);

function importedSubjects({ trials }: TrialSet, tasks: readonly Task[], holdout: Holdout | null): Subject[] {
  const heldOut = new Set(holdout?.tasks.map(({ id }) => bareName(id)));
  const ids = new Map(tasks.map(({ id }) => [bareName(id), id]));
  return trials
    .filter(({ task }) => !heldOut.has(bareName(task)))
    .map((trial) => ({ ...trial, task: ids.get(bareName(trial.task)) ?? trial.task }));
}

async function searchBehind(
  client: Reader,
  reference: string,
): Promise<(SearchSettings & { runId: string }) | undefined> {
  const search = await readSearch(client, reference.split("/")[0] as string);
  const runId = search?.branch.runId as string;
  return search && { ...(await settingsOf(client.blobsOf(runId), search)), runId };
}

/** A project's settings say what to run next. They must not replace what the refined run really ran. */
const OF_THE_RUN = "harness tasks limit model baseUrl price evaluator sandbox image trials".split(" ");

/**
 * Checks the options and stores what the refinement needs. Throws `InputError`; queues nothing. `configured` names
 * the options that came from `meta-harness.toml`.
 */
export async function refineRequest(
  client: Control,
  reference: string,
  given: RefineOptions,
  { configured = [], ...surroundings }: Omit<Preparation, "blobs"> & { configured?: readonly string[] } = {},
): Promise<StartRequest> {
  const set = await trialSetOf(client, reference);
  if (set.trials.length === 0) {
    throw new InputError("no_trials", `${set.name} was scored by --mock-bench, which leaves no trials to learn from.`);
  }
  const search = await searchBehind(client, reference);
  const overruled = set.benchmark === null ? [] : [...OF_THE_RUN, ...(search?.holdout ? ["holdout"] : [])];
  const options: RefineOptions = Object.fromEntries(
    Object.entries(given).filter(([name]) => !(configured.includes(name) && overruled.includes(name))),
  );

  const draft = client.draft();
  const context = { ...surroundings, blobs: draft.blobs };
  const basisOf = set.benchmark === null ? basisOfImport : basisOfBenchmark;
  const { evaluation, harness, tasks: all } = await basisOf(client, set, options, context);
  const problem = await harnessProblem(draft.blobs, evaluation, harness);
  if (problem) throw new InputError("bad_harness", `The harness of ${set.name} cannot be used: ${problem}`);
  const { budget = 1, screenTrials = DEFAULT_SCREEN_TRIALS, skipSmoke = false, runsFolder = "runs" } = options;
  checkSearchState({ budget, trials: evaluation.trials, model: evaluation.model.id });

  const { tasks, holdout } =
    options.holdout === undefined && search?.holdout
      ? {
          tasks: all,
          holdout: await inheritedHoldout(client, { ...search, holdout: search.holdout }, options, context),
        }
      : await resolveHoldout(options, all, evaluation, context);
  if (options.harness) refuseHoldoutInside(options.harness, holdout?.paths ?? []);
  if (!holdout)
    context.note?.("No tasks are held out, so a change can be tried but not promoted. --holdout adds them.");
  const ownProposer = Object.entries(options).some(
    ([name, value]) => /^(propose|skill)/.test(name) && value !== undefined,
  );
  const proposer = search && !ownProposer ? search.proposer : await resolveProposer(options, evaluation);
  const predicates = await Promise.all((options.predicates ?? []).map(bundlePredicates));
  await loadPredicates(predicates);

  const settings: RefineSettings = {
    ...{ evaluation, tasks, holdout, proposer, skipSmoke, mockBench: null, runsFolder, predicates, screenTrials },
    sourceBenchmark: set.benchmark,
    imported: set.benchmark === null ? importedSubjects(set, tasks, holdout) : null,
  };
  const initial = await initialState(draft.blobs, settings, { hint: options.hint, budget, harness });
  const state: RefineState = { ...initial, diagnosis: null, screens: [], outcome: null, account: null };
  const start = startingCandidate(state);
  if (start && set.benchmark !== null) {
    const wanted = { settings: evaluation, tasks, harness };
    const score = await reusedScore(client, draft.blobs, set.benchmark, wanted).catch((error) => {
      if (error?.code !== "baseline_mismatch") throw error;
    });
    state.pending = score ? [{ ...start, score }] : [];
  }
  const { runName, fresh } = options;
  return { draft, workflow: REFINE_WORKFLOW, input: state, runName, fresh, ...runLimits(options) };
}
