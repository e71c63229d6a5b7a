// Turns a spec and an earlier run into a refinement. What the spec leaves open comes from that run.

import { InputError } from "../base/errors.ts";
import { harnessProblem, loadTasks, resolveSettings } from "../benchmark/prepare.ts";
import type { Subject } from "../diagnose/observe.ts";
import { bundlePredicates, loadPredicates } from "../diagnose/predicates/custom.ts";
import type { Preparation } from "../evaluators/evaluator.ts";
import { planGate } from "../gate/plan.ts";
import type { Control, Reader, StartRequest } from "../runtime/client-api.ts";
import { resolveEditable } from "../search/editable.ts";
import { resolveHoldout } from "../search/holdout.ts";
import { proposerOf } from "../search/proposers/index.ts";
import { readSearch, settingsOf } from "../search/read.ts";
import { storeHarness } from "../search/resolve-harness.ts";
import { subjectOf } from "../search/score.ts";
import { type Holdout, REFINE_WORKFLOW, type SearchSettings } from "../search/state.ts";
import { type TrialSet, trialSetOf } from "../search/trial-sets.ts";
import { copyTasks, type Task } from "../tasks/task.ts";
import { copyTree } from "../workspace/tree.ts";
import {
  initialSearch,
  proposerFor,
  proposesForReal,
  requestOf,
  reuseBaseline,
  type Surroundings,
  withoutConfigured,
} from "./loop.ts";
import { REFINE_FIELDS, type RefineSpec } from "./loop-spec.ts";
import { parseSpec } from "./parse-spec.ts";
import { isUntrustedHarness } from "./untrusted-harness.ts";

const DEFAULT_SCREEN_TRIALS = 2;

/** A project's settings say what to run next. They must not replace what the refined run really ran. */
const OF_THE_RUN = "harness tasks limit model baseUrl price evaluator program expected scorer image trials".split(" ");

type Request = RefineSpec & { untrusted: boolean };
type Basis = Pick<SearchSettings, "evaluation" | "tasks"> & { harness: string; source: string };

/** An import has traces alone, so the user says what to run. */
async function basisOfImport(
  client: Reader,
  { name }: TrialSet,
  request: Request,
  context: Preparation,
): Promise<Basis> {
  if ((request.harness ?? request.tasks) === undefined) {
    throw new InputError(
      "no_harness",
      `${name} was imported, so it holds traces but nothing to run. Name the agent with --harness, and how to ` +
        "score it with --evaluator and --tasks. detect reads the traces without them.",
    );
  }
  const evaluation = await resolveSettings(request, context);
  const stored = await storeHarness(client, request, evaluation, context);
  return {
    evaluation,
    ...stored,
    tasks: await loadTasks({ path: request.tasks, limit: request.limit }, evaluation, context),
  };
}

async function basisOfBenchmark(client: Reader, set: TrialSet, request: Request, context: Preparation): Promise<Basis> {
  const own = (["harness", "tasks", "limit"] as const).find((flag) => request[flag] !== undefined);
  if (own) throw new InputError("bad_flags", `${set.name} has its own harness and tasks: --${own} is for imports.`);
  const { branchId, runId, status } = await client.status(set.benchmark as string);
  if (status !== "completed") {
    throw new InputError("unfinished_run", `${set.name} is ${status}. Let it complete first: resume ${set.name}`);
  }
  const { evaluation: base, tasks, harness } = await subjectOf(client, branchId);
  if (harness === null) throw new InputError("no_harness", `${set.name} ran no harness, so there is none to refine.`);
  await copyTasks(client.blobsOf(runId), context.blobs, tasks);
  await copyTree(client.blobsOf(runId), context.blobs, harness);
  const evaluation = await resolveSettings(request, context, base);
  const problem = await harnessProblem(context.blobs, evaluation, harness);
  if (problem) throw new InputError("bad_harness", `The harness of ${set.name} cannot be used: ${problem}`);
  return { evaluation, tasks, harness, source: "." };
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

/** Checks the spec and stores what the refinement needs. Throws `InputError`; queues nothing. */
export async function refineRequest(
  client: Control,
  reference: string,
  given: RefineSpec = {},
  surroundings: Surroundings = {},
): Promise<StartRequest> {
  const set = await trialSetOf(client, reference);
  if (set.trials.length === 0)
    throw new InputError("no_trials", `${set.name} has a made-up score, and no trials to learn from.`);
  const search = await readSearch(client, reference.split("/")[0] as string);
  const earlier = search && (await settingsOf(client.blobsOf(search.branch.runId), search));
  const overruled = set.benchmark === null ? [] : [...OF_THE_RUN, ...(earlier?.holdout ? ["holdout"] : [])];
  const spec = parseSpec(REFINE_FIELDS, withoutConfigured(given, overruled, surroundings));
  const namesProposer = Object.entries(spec).some(
    ([name, value]) => /^(propose|skill)/.test(name) && value !== undefined,
  );
  const inherited = namesProposer ? undefined : earlier?.proposer;

  const draft = client.draft();
  const { blobs } = draft;
  const context = { ...surroundings, blobs };
  const isReal = inherited ? !proposerOf(inherited).fixture : proposesForReal(spec);
  const request = { ...spec, untrusted: isReal || (await isUntrustedHarness(client, spec.harness)) };
  const {
    evaluation,
    harness,
    source,
    tasks: all,
  } = await (set.benchmark === null ? basisOfImport : basisOfBenchmark)(client, set, request, context);
  let { tasks, holdout } = await resolveHoldout(spec, all, evaluation, context);
  if (!holdout && search && earlier?.holdout) {
    // A search's held-out tasks serve again, under a plan of this run's own. The verdict counts the earlier looks.
    const { tasks: heldOut, plan } = earlier.holdout;
    await copyTasks(client.blobsOf(search.branch.runId), blobs, heldOut);
    const { gateTrials: trials = plan.trials, alpha = plan.alpha, looks } = spec;
    holdout = { ...earlier.holdout, plan: planGate({ tasks: heldOut.length, trials, alpha, looks }) };
  }
  if (!holdout)
    context.note?.("No tasks are held out, so a change can be tried but not promoted. --holdout adds them.");
  const editable = (await resolveEditable(blobs, { harness, source }, spec.editable)) ?? earlier?.editable ?? null;
  const proposer = inherited ?? (await proposerFor(spec, { evaluation, blobs, harness, editable }, surroundings));
  const predicates = await Promise.all((spec.predicates ?? []).map(bundlePredicates));
  await loadPredicates(predicates);

  const chosen = {
    ...{ evaluation, tasks, holdout, proposer, editable, predicates },
    screenTrials: spec.screenTrials ?? DEFAULT_SCREEN_TRIALS,
    sourceBenchmark: set.benchmark,
    imported: set.benchmark === null ? importedSubjects(set, tasks, holdout) : null,
  };
  const prepared = await initialSearch(draft, { ...spec, budget: spec.budget ?? 1 }, harness, chosen, surroundings);
  Object.assign(prepared.state, { diagnosis: null, screens: [], outcome: null, account: null });
  // After a split, or under other flags, the harness is scored again.
  await (set.benchmark &&
    reuseBaseline(client, prepared, set.benchmark).catch((error) => {
      if (error?.code !== "baseline_mismatch") throw error;
    }));
  return requestOf(REFINE_WORKFLOW, spec, prepared, surroundings);
}
