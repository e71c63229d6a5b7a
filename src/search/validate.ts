import { harnessProblem } from "../benchmark/prepare.ts";
import type { EvaluationSettings } from "../benchmark/settings.ts";
import { collectTrials, spawnTrial } from "../benchmark/spawn.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import type { BlobReader } from "../store/blobs.ts";
import { readTask, subtree, type Task, treeOf } from "../tasks/task.ts";
import { listTree, readEntry, readTreeFile } from "../workspace/tree.ts";
import type { Candidate } from "./candidate.ts";
import { leakFinder, type TaskSecrets } from "./leaks.ts";

const MAX_SCANNED_FILE_BYTES = 1024 * 1024;
const MAX_REASON_CHARACTERS = 1_000;
/** A slow trial or a bad answer is for the benchmark to judge: one task says too little. */
const NOT_A_CRASH = /^(submitted|time_limit|turn_limit|AgentTimeoutError)$/;

interface Validation {
  evaluation: EvaluationSettings;
  /** The search tasks. The held-out ones are not scanned for: a refusal would tell the proposer of them. */
  tasks: readonly Task[];
  earlier: readonly Candidate[];
  smoke: boolean;
}

/** Each text file's path and content. Large files are known by their hash alone. */
async function textsOf(
  blobs: BlobReader,
  tree: string | null,
  paths?: ReadonlySet<string>,
): Promise<Map<string, string>> {
  const texts = new Map<string, string>();
  for (const entry of tree ? await listTree(blobs, tree) : []) {
    if (entry.kind === "folder" || (paths && !paths.has(entry.path))) continue;
    if (entry.kind === "link") texts.set(entry.path, entry.target);
    else
      texts.set(entry.path, entry.size > MAX_SCANNED_FILE_BYTES ? entry.hash : String(await readEntry(blobs, entry)));
  }
  return texts;
}

async function secretsOf(blobs: BlobReader, task: Task, { evaluator }: EvaluationSettings): Promise<TaskSecrets> {
  const answers = new Map<string, string>();
  for (const folder of ["solution", "hidden", "tests"]) {
    for (const [path, text] of await textsOf(blobs, await subtree(blobs, treeOf(task), folder))) {
      answers.set(path, `${answers.get(path) ?? ""}\n${text}`);
    }
  }
  if (task.harbor || evaluator.kind !== "builtin") {
    const instruction = (await readTreeFile(blobs, treeOf(task), "instruction.md"))?.toString() ?? "";
    return { id: task.id, answers: [...answers.values()], given: [instruction] };
  }
  const { instruction, workspace } = await readTask(blobs, task);
  const replaced = await textsOf(blobs, workspace, new Set(answers.keys()));
  return { id: task.id, answers: [...answers.values()], given: [instruction, ...replaced.values()] };
}

const textOf = async (blobs: BlobReader, tree: string | null): Promise<string> =>
  [...(await textsOf(blobs, tree))].flat().join("\n");

const withoutLineEnds = (text: string): string =>
  text
    .replace(/[ \t\r]+$/gm, "")
    .replace(/\n+/g, "\n")
    .trim();

async function staticProblem(candidate: Candidate, harness: string, validation: Validation): Promise<string | null> {
  const { blobs } = hostBranch();
  const { earlier, evaluation } = validation;
  const parent = earlier.find(({ name }) => name === candidate.parent);
  const [text, parentText] = [await textOf(blobs, harness), await textOf(blobs, parent?.harness ?? null)];
  const original =
    earlier.find((other) => other.harness === harness) ??
    (withoutLineEnds(text) === withoutLineEnds(parentText) ? parent : undefined);
  if (original) return `It is a copy of ${original.name}.`;

  // A refused parent's leak must not pass as inherited.
  const leakIn = leakFinder(text, parent?.score ? parentText : "");
  for (const task of validation.tasks) {
    const leak = leakIn(await secretsOf(blobs, task, evaluation));
    if (leak) return leak;
  }
  const problem = await harnessProblem(blobs, evaluation, harness);
  return problem && `It does not load: ${problem}`;
}

/** One trial, on a task that the candidate's parent passes, so that it runs as far as a trial can. */
async function startSmoke(key: string, candidate: Candidate, validation: Validation, ofParent = false): Promise<void> {
  const parent = validation.earlier.find(({ name }) => name === candidate.parent);
  const passed = parent?.score?.tasks.find((task) => task.passed > 0)?.id;
  const task = validation.tasks.find(({ id }) => id === passed) ?? (validation.tasks[0] as Task);
  const { evaluator, model, sandbox } = validation.evaluation;
  const harness = ofParent && parent ? parent.harness : candidate.harness;
  await spawnTrial(key, { evaluator, model, sandbox, task, trial: 1, harness, agent: "harness" }, { name: key });
}

async function smokeProblem(key: string, candidate: Candidate, validation: Validation): Promise<string | null> {
  const [trial] = await collectTrials([key]);
  const error = trial?.error?.slice(0, MAX_REASON_CHARACTERS);
  if (trial?.status === "failed" && error && !NOT_A_CRASH.test(trial.stop ?? "")) {
    return `Its smoke trial broke: ${error}`;
  }
  if (trial?.status !== "unscored" || validation.evaluation.evaluator.kind === "builtin") return null;
  // An outside evaluator that crashes on this candidate alone would make the benchmark wait for ever.
  await startSmoke(`${key}:control`, candidate, validation, true);
  const [control] = await collectTrials([`${key}:control`]);
  return control?.status === "unscored" ? null : `The evaluator can score its parent, but not it: ${error}`;
}

/** Inside a step or node: gives the candidates back, each with a `problem` if it is not worth a benchmark. */
export async function validate(
  key: string,
  candidates: readonly Candidate[],
  validation: Validation,
): Promise<Candidate[]> {
  const checked: Candidate[] = [];
  for (const candidate of candidates) {
    const { harness } = candidate;
    const context = { ...validation, earlier: [...validation.earlier, ...checked] };
    const problem = candidate.problem ?? (harness && (await staticProblem(candidate, harness, context)));
    checked.push({ ...candidate, problem });
  }
  // All at once: each wait for a child runs the checks above again.
  const smoked = checked.filter(({ problem }) => validation.smoke && problem === null);
  const keyOf = ({ name }: Candidate): string => `${key}:${name}`;
  for (const candidate of smoked) await startSmoke(keyOf(candidate), candidate, validation);
  if (smoked.length > 0) await hostBranch().settle(smoked.map(keyOf));
  for (const candidate of smoked) candidate.problem = await smokeProblem(keyOf(candidate), candidate, validation);
  return checked;
}
