import type { AgentKind } from "../evaluators/evaluator.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import { defineWorkflow } from "../runtime/workflow.ts";
import type { Task } from "../tasks/task.ts";
import type { Trial } from "../traces/result.ts";
import { trialResultIn } from "../traces/result.ts";
import type { EvaluationSettings } from "./settings.ts";
import { collectTrials, spawnTrial } from "./spawn.ts";

interface TaskCheck {
  id: string;
  /** `unproven`: doing nothing fails, but there is no solution to show that the task can be passed. */
  status: "ok" | "broken" | "unproven";
  problem: string | null;
  /** The trial that shows the problem, and what its grader printed. */
  branch_id: string | null;
  output: string | null;
}

export interface CheckResult {
  ok: boolean;
  tasks: TaskCheck[];
}

function problemOf({ agent, status, error }: Trial): string | undefined {
  if (status === "unscored") return `it could not be scored: ${error}`;
  if (agent === "noop") return status === "passed" ? "it passes with no change at all" : undefined;
  return status === "failed" ? `its own solution fails${error ? `: ${error}` : ""}` : undefined;
}

async function verdictOf(id: string, trials: readonly Trial[]): Promise<TaskCheck> {
  for (const trial of trials) {
    const problem = problemOf(trial);
    if (!problem) continue;
    const result = trialResultIn((await hostBranch().reader.status(trial.branch_id)).result);
    return { id, status: "broken", problem, branch_id: trial.branch_id, output: result?.grading?.output ?? null };
  }
  const proven = trials.some(({ agent }) => agent === "oracle");
  const problem = proven ? null : "it has no solution";
  return { id, status: proven ? "ok" : "unproven", problem, branch_id: null, output: null };
}

/** Proves of each task that its solution passes and that doing nothing fails. */
export const checkTasks = defineWorkflow(
  async ({ settings, tasks }: { settings: EvaluationSettings; tasks: Task[] }, context): Promise<CheckResult> => {
    const { evaluator, model, sandbox } = settings;
    const start = async (task: Task, agent: AgentKind): Promise<string> => {
      const name = `${task.id} ${agent}`;
      await spawnTrial(name, { evaluator, model, sandbox, task, trial: 1, harness: null, agent }, { name });
      return name;
    };
    const keys = await context.step("start", async () => {
      const started: string[] = [];
      for (const task of tasks) {
        if (await evaluatorOf(settings).hasSolution(hostBranch().blobs, task))
          started.push(await start(task, "oracle"));
        started.push(await start(task, "noop"));
      }
      return started;
    });
    const checks = await context.step("judge", async () => {
      const byTask = new Map(tasks.map(({ id }): [string, Trial[]] => [id, []]));
      for (const trial of await collectTrials(keys)) byTask.get(trial.task)?.push(trial);
      const verdicts: TaskCheck[] = [];
      for (const [id, trials] of byTask) verdicts.push(await verdictOf(id, trials));
      return verdicts;
    });
    return { ok: checks.every(({ status }) => status !== "broken"), tasks: checks };
  },
);
