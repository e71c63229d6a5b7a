import { trialsOf } from "../../benchmark/read.ts";
import { isPassRate } from "../../benchmark/score.ts";
import { setupOf } from "../../benchmark/settings.ts";
import { collectTrials, spawnTrial } from "../../benchmark/spawn.ts";
import { Circumstances } from "../../diagnose/attribute.ts";
import { observeAll } from "../../diagnose/detect.ts";
import type { Finding } from "../../diagnose/finding.ts";
import { findingsIn } from "../../diagnose/findings.ts";
import type { Observed } from "../../diagnose/observe.ts";
import { loadPredicates } from "../../diagnose/predicates/custom.ts";
import { evaluatorOf, isForkable } from "../../evaluators/index.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import type { Reader } from "../../runtime/client-api.ts";
import type { Trial } from "../../traces/result.ts";
import { TRAJECTORY_TYPES } from "../../traces/trajectory.ts";
import { asFileName, type ScoredCandidate } from "../candidate.ts";
import { jsonFile } from "../history.ts";
import { asTrace } from "../score.ts";
import type { Diagnosis, SearchSettings, Site } from "../state.ts";
import { describeFinding, targetOf } from "./account.ts";

const MAX_SITES = 8;
const MAX_IMPORTED_TRACES = 20;
const FINDINGS_FILE = "evidence/findings.json";

/** These have done their work before the first tool call, so a fix to them shows only from the start. */
const OPENING_HOOKS = new Set(["buildInitialContext", "planPrompt"]);

/** Runs the reference solution of each task that no trial passed. */
async function trySolutions({ score }: ScoredCandidate, { tasks, evaluation }: SearchSettings): Promise<Trial[]> {
  const unsolved = new Set(score.tasks.filter(({ passed, failed }) => passed === 0 && failed > 0).map(({ id }) => id));
  const keys: string[] = [];
  for (const task of tasks.filter(({ id }) => unsolved.has(id))) {
    if (!(await evaluatorOf(evaluation).hasSolution(hostBranch().blobs, task))) continue;
    const name = `oracle:${task.id}`;
    await spawnTrial(name, { ...setupOf(evaluation), task, trial: 1, harness: null, agent: "oracle" }, { name });
    keys.push(name);
  }
  return collectTrials(keys);
}

/** The first sighting in one failed trial of each task. */
async function sitesOf(
  target: Finding,
  open: readonly Observed[],
  { tasks, evaluation }: SearchSettings,
): Promise<Site[]> {
  const forkable = new Set(tasks.filter((task) => isForkable(evaluation, task)).map(({ id }) => id));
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

function whyNoScreen({ screenTrials, imported, evaluation, tasks }: SearchSettings): string | null {
  if (imported) return "imported trials cannot be forked";
  if (!tasks.some((task) => isForkable(evaluation, task))) {
    return `these trials of the ${evaluation.evaluator.kind} evaluator cannot be forked`;
  }
  return screenTrials === 0 ? "--screen-trials is 0" : null;
}

/** Inside a node: detects the patterns in a harness's trials, places the blame, and picks what to fix and where. */
export async function diagnose(start: ScoredCandidate, settings: SearchSettings): Promise<Diagnosis> {
  const { reader } = hostBranch();
  const solutions = await observeAll(reader, await trySolutions(start, settings), []);
  const predicates = await loadPredicates(settings.predicates ?? []);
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
    // Where scores are numbers, every trial may pass and still be bettered.
    open: failed.length === 0 && !isPassRate(start.score) ? own.length : open.length,
    findings,
    target: target?.pattern ?? null,
    sites,
    screen_skipped: impossible ?? (sites.length === 0 ? "no step is known at which the failures begin" : null),
  };
}

/** What the proposer is told of the diagnosis. */
export function hintFor(diagnosis: Diagnosis): string {
  const target = targetOf(diagnosis);
  const beyond = diagnosis.findings.filter(({ attribution }) => attribution.blame === "environment");
  const lines = [
    target
      ? `Fix this one failure. ${target.description} ${describeFinding(target)}`
      : "No known pattern goes with the failures. Read the lowest-scoring trials, find one cause, and fix that.",
    ...(target?.attribution.evidence.slice(1) ?? []).map((line) => `- ${line}`),
    ...beyond.map((finding) => `Leave this alone: ${describeFinding(finding)}`),
    diagnosis.screen_skipped === null &&
      "Your change is first tried from the step where each failure began, so it has to act at or after that step.",
    `Every sighting is in \`${FINDINGS_FILE}\`.`,
  ];
  return lines.filter((line) => line !== false).join("\n");
}

/** By path. The proposer's folder already has the traces of the harness's own trials. */
export async function evidenceFor(
  reader: Reader,
  diagnosis: Diagnosis,
  { imported }: SearchSettings,
): Promise<Record<string, string>> {
  const files = { [FINDINGS_FILE]: jsonFile(diagnosis.findings) } as Record<string, string>;
  const showing = new Set(targetOf(diagnosis)?.occurrences.map(({ branch_id }) => branch_id));
  const telling = (imported ?? []).filter(({ branch_id, status }) => showing.has(branch_id) || status === "failed");
  telling.sort((a, b) => Number(showing.has(b.branch_id)) - Number(showing.has(a.branch_id)));
  for (const { task, branch_id, status } of telling.slice(0, MAX_IMPORTED_TRACES)) {
    const path = `evidence/imported/${asFileName(`${task.slice(0, 30)}-${branch_id}`)}.${status}.jsonl`;
    files[path] = asTrace(await reader.history(branch_id, TRAJECTORY_TYPES));
  }
  return files;
}
