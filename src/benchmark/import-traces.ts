import { InputError } from "../base/errors.ts";
import type { Control, ImportedBranch } from "../runtime/client-api.ts";
import type { Run } from "../store/records.ts";
import { type FoundTrace, type Remark, TraceFinder } from "../traces/find-traces.ts";
import { TRIAL_RESULT, type TrialResult } from "../traces/result.ts";
import { whyUnreadable } from "../traces/trace-file.ts";
import { mean, type Score, scoreOf, tidy } from "./score.ts";

/** A log that was never graded, such as a lone trajectory, is a trial without a verdict. */
const UNGRADED: Omit<TrialResult, "task" | "trial"> = {
  task_hash: null,
  status: "unscored",
  reward: null,
  stop: null,
  error: null,
  agent: "unknown",
  harness: null,
  model: null,
  sandbox: null,
  tokens: 0,
  cost_usd: null,
  turns: null,
  fixture: false,
};

interface ImportedTraces {
  run: Run;
  score: Score;
  /** As Harbor reports it: over all trials, with 0 for one that has no reward. */
  meanReward: number;
  /** Files that were not imported. */
  skipped: Remark[];
  /** What is missing from trials that were. */
  warnings: Remark[];
}

/** Reads and checks everything under `path`. Throws `InputError` if that gives no trial. */
export function findTraces(path: string): TraceFinder {
  const refusal = (reason: string): InputError =>
    new InputError(
      "nothing_to_import",
      `Cannot import ${reason}.\nGive a Harbor job, ATIF files, Prime Agent logs or an archive made by export.`,
    );
  let finder: TraceFinder;
  try {
    finder = new TraceFinder(path);
  } catch (error) {
    throw refusal(`${path}: ${whyUnreadable(error)}`);
  }
  if (finder.found.length > 0) return finder;
  const [first] = finder.skipped;
  throw refusal(first ? `${first.path}: ${first.reason}` : `${path}: it holds no trial or trajectory`);
}

function numbered(found: readonly FoundTrace[]): TrialResult[] {
  const counts = new Map<string, number>();
  return found.map(({ result }) => {
    const trial = (counts.get(result.task) ?? 0) + 1;
    counts.set(result.task, trial);
    return { ...UNGRADED, ...result, trial };
  });
}

export async function importTraces(control: Control, finder: TraceFinder, runName?: string): Promise<ImportedTraces> {
  const { found, skipped, warnings } = finder;
  const results = numbered(found);
  function* branches(): Generator<ImportedBranch> {
    for (const [at, result] of results.entries()) {
      const events = [...(found[at] as FoundTrace).read().events, { type: TRIAL_RESULT, data: result }];
      yield { name: `${result.task}#${result.trial}`, result, events };
    }
  }
  const draft = control.draft();
  const score = scoreOf(draft.runId, results);
  const run = await control.importRun({ draft, runName, result: score, branches: branches() });
  return { run, score, meanReward: tidy(mean(results.map(({ reward }) => reward ?? 0))), skipped, warnings };
}
