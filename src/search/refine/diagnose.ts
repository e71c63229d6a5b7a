import { trialsOf } from "../../benchmark/read.ts";
import { collectTrials, spawnTrial } from "../../benchmark/spawn.ts";
import { Circumstances } from "../../diagnose/attribute.ts";
import { observeAll } from "../../diagnose/detect.ts";
import type { Finding } from "../../diagnose/finding.ts";
import { findingsIn } from "../../diagnose/findings.ts";
import type { Observed } from "../../diagnose/observe.ts";
import { loadPredicates } from "../../diagnose/predicates/custom.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import { hasSolution } from "../../tasks/task.ts";
import type { Trial } from "../../traces/result.ts";
import { TRAJECTORY_TYPES } from "../../traces/trajectory.ts";
import type { ScoredCandidate } from "../candidate.ts";
import type { Diagnosis, RefineSettings, Site } from "./state.ts";

const MAX_SITES = 8;

/** These have done their work before the first tool call, so a fix to them shows only from the start. */
const OPENING_HOOKS = new Set(["buildInitialContext", "planPrompt"]);

/** Runs the reference solution of each task that no trial passed. */
async function trySolutions({ score }: ScoredCandidate, { tasks, evaluation }: RefineSettings): Promise<Trial[]> {
  const { evaluator, model, sandbox } = evaluation;
  const unsolved = new Set(score.tasks.filter(({ passed, failed }) => passed === 0 && failed > 0).map(({ id }) => id));
  const keys: string[] = [];
  for (const task of tasks.filter(({ id }) => unsolved.has(id))) {
    const tryable =
      evaluator.kind === "builtin" ? await hasSolution(hostBranch().blobs, task) : evaluator.kind === "harbor";
    if (!tryable) continue;
    const name = `oracle:${task.id}`;
    await spawnTrial(name, { evaluator, model, sandbox, task, trial: 1, harness: null, agent: "oracle" }, { name });
    keys.push(name);
  }
  return collectTrials(keys);
}

/** The first sighting in one failed trial of each task. */
async function sitesOf(target: Finding, open: readonly Observed[], { tasks }: RefineSettings): Promise<Site[]> {
  const forkable = new Set(tasks.filter(({ harbor }) => !harbor).map(({ id }) => id));
  const failing = new Set(open.map(({ trial }) => trial.branch_id));
  const sites: Site[] = [];
  for (const { task, branch_id, seq } of target.occurrences) {
    if (sites.length === MAX_SITES) break;
    if (task === null || !failing.has(branch_id) || !forkable.delete(task)) continue;
    const event = (await hostBranch().reader.history(branch_id, TRAJECTORY_TYPES)).find((one) => one.seq === seq);
    const effect = (event?.data as { effect?: number } | undefined)?.effect ?? null;
    sites.push({ task, branch_id, effect: OPENING_HOOKS.has(target.attribution.component ?? "") ? 0 : effect });
  }
  return sites;
}

function whyNoScreen({ screenTrials, imported, evaluation, tasks }: RefineSettings): string | null {
  if (imported) return "imported trials cannot be forked";
  if (evaluation.evaluator.kind !== "builtin")
    return `trials of the ${evaluation.evaluator.kind} evaluator cannot be forked`;
  if (tasks.every(({ harbor }) => harbor)) return "trials of Harbor tasks cannot be forked";
  return screenTrials === 0 ? "--screen-trials is 0" : null;
}

/** Inside a node: detects the patterns in a harness's trials, places the blame, and picks what to fix and where. */
export async function diagnose(start: ScoredCandidate, settings: RefineSettings): Promise<Diagnosis> {
  const { reader } = hostBranch();
  const solutions = await observeAll(reader, await trySolutions(start, settings), []);
  const predicates = await loadPredicates(settings.predicates);
  const trials = await trialsOf(reader, start.score.branch_id as string);
  const own = await observeAll(reader, trials, predicates);
  // The user has said that the import is of this harness, on these tasks.
  const { agent, harness, model } = trials[0] as Trial;
  const adopted = (settings.imported ?? []).map((trial) => ({ ...trial, agent, harness, model, task_hash: null }));
  const observed = [...(await observeAll(reader, adopted, predicates)), ...own];

  const findings = findingsIn(observed, predicates, solutions);
  const circumstances = new Circumstances([...observed, ...solutions]);
  const failed = observed.filter(({ trial }) => trial.status === "failed");
  const open = failed.filter((one) => !circumstances.excuseFor(one)?.certain);
  const target = findings.find(
    ({ pattern, attribution, failed: { hit } }) =>
      attribution.blame !== "environment" && hit > 0 && pattern !== "outage",
  );
  const impossible = whyNoScreen(settings);
  const sites = target && !impossible ? await sitesOf(target, open, settings) : [];
  return {
    candidate: start.name,
    trials: observed.length,
    failed: failed.length,
    open: open.length,
    findings,
    target: target?.pattern ?? null,
    sites,
    screen_skipped: impossible ?? (sites.length === 0 ? "no step is known at which the failures begin" : null),
  };
}
