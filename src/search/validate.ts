// The checks that a candidate must pass before it is worth a benchmark. Each gives problems by candidate's name.
import { harnessProblem } from "../benchmark/prepare.ts";
import { setupOf } from "../benchmark/settings.ts";
import { collectTrials, spawnTrial } from "../benchmark/spawn.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import type { BlobReader } from "../store/blobs.ts";
import type { Task } from "../tasks/task.ts";
import type { Trial } from "../traces/result.ts";
import { textsOf } from "../workspace/texts.ts";
import { ancestorsOf, type Candidate } from "./candidate.ts";
import { editProblem } from "./editable.ts";
import { leakIn, type TaskSecrets } from "./leaks.ts";
import type { SearchSettings, SearchState } from "./state.ts";
import { syntaxProblem } from "./syntax.ts";

const MAX_REASON_CHARACTERS = 1_000;
/** A slow trial or a bad answer is for the benchmark to judge: one task says too little. */
const NOT_A_CRASH = /^(submitted|time_limit|turn_limit|AgentTimeoutError)$/;

type Open = Candidate & { harness: string };

const textOf = async (blobs: BlobReader, tree: string | null | undefined): Promise<string> =>
  tree ? [...(await textsOf(blobs, tree))].flat().join("\n") : "";

const withoutLineEnds = (text: string): string =>
  text
    .replace(/[ \t\r]+$/gm, "")
    .replace(/\n+/g, "\n")
    .trim();

/** Held-out tasks are not scanned for: a refusal would tell the proposer of them. */
export async function staticProblems(
  open: readonly Open[],
  state: SearchState,
  settings: SearchSettings,
): Promise<Map<string, string>> {
  const { blobs } = hostBranch();
  const { evaluation, tasks, editable } = settings;
  const all = [...state.candidates, ...state.pending];
  const secrets: TaskSecrets[] = [];
  for (const task of tasks)
    secrets.push({
      ...(await evaluatorOf(evaluation).describeTask(blobs, task, evaluation)),
      id: task.id,
      row: task.row,
    });

  async function problemOf(candidate: Open): Promise<string | null> {
    const { harness } = candidate;
    const earlier = all.slice(0, all.indexOf(candidate));
    const parent = earlier.find(({ name }) => name === candidate.parent);
    const [text, parentText] = [await textOf(blobs, harness), await textOf(blobs, parent?.harness)];
    const original =
      earlier.find((other) => other.harness === harness) ??
      (withoutLineEnds(text) === withoutLineEnds(parentText) && parent);
    if (original) return `It is a copy of ${original.name}.`;
    // Both are judged against the start, so that nothing passes as inherited, or arrives a little at a time.
    const start = ancestorsOf(candidate, all).at(-1)?.harness ?? state.harness;
    const unfair =
      (await editProblem(blobs, start, harness, editable)) ?? leakIn(text, await textOf(blobs, start), secrets);
    if (unfair) return unfair;
    const problem = (await harnessProblem(blobs, evaluation, harness)) ?? (await syntaxProblem(blobs, start, harness));
    return problem && `It does not load: ${problem}`;
  }

  const problems = new Map<string, string>();
  for (const candidate of open) {
    const problem = await problemOf(candidate);
    if (problem) problems.set(candidate.name, problem);
  }
  return problems;
}

const broke = ({ status, error, stop }: Trial): boolean =>
  status === "failed" && !!error && !NOT_A_CRASH.test(stop ?? "");

/** One trial each, on the task where its parent does best, so that it runs as far as a trial can. */
export async function smokeProblems(
  open: readonly Open[],
  earlier: readonly Candidate[],
  { evaluation, tasks }: SearchSettings,
): Promise<{ problems: Map<string, string>; trials: number }> {
  const parentOf = ({ parent }: Open): Candidate | undefined => earlier.find(({ name }) => name === parent);

  async function tryOnce(candidates: readonly Open[], asControl: boolean): Promise<Trial[]> {
    const keys: string[] = [];
    for (const candidate of candidates) {
      const parent = parentOf(candidate);
      const ofParent = parent?.score?.tasks ?? [];
      const easy =
        ofParent.find(({ passed }) => passed > 0) ?? ofParent.find(({ score, crashed }) => score !== null && !crashed);
      const task = tasks.find(({ id }) => id === easy?.id) ?? (tasks[0] as Task);
      const harness = (asControl && parent?.harness) || candidate.harness;
      const name = `${candidate.iteration}:smoke:${candidate.name}${asControl ? ":control" : ""}`;
      await spawnTrial(name, { ...setupOf(evaluation), task, trial: 1, harness, agent: "harness" }, { name });
      keys.push(name);
    }
    return collectTrials(keys);
  }

  const trials = await tryOnce(open, false);
  const trialOf = (candidate: Open): Trial => trials[open.indexOf(candidate)] as Trial;
  // An evaluator that breaks on this candidate alone would make its benchmark wait for ever.
  const doubtful = open.filter((candidate) => trialOf(candidate).status === "unscored");
  const controls = await tryOnce(doubtful, true);
  const problems = new Map<string, string>();
  for (const candidate of open) {
    const trial = trialOf(candidate);
    const control = controls[doubtful.indexOf(candidate)];
    const error = trial.error?.slice(0, MAX_REASON_CHARACTERS);
    const parentRuns =
      parentOf(candidate)?.score?.tasks.some(({ id, crashed }) => id === trial.task && !crashed) ?? true;
    if (broke(trial) && parentRuns) problems.set(candidate.name, `Its smoke trial broke: ${error}`);
    if (control && control.status !== "unscored")
      problems.set(candidate.name, `The evaluator can score its parent, but not it: ${error}`);
  }
  return { problems, trials: trials.length + controls.length };
}
