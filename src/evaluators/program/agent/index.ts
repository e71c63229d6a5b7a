// The program evaluator on tasks with a workspace. The program is the user's own agent, unchanged: it runs in the task's
// folder with the instruction on stdin, and the task's tests grade what it leaves. Its trace and its checkpoints are made
// from its model calls. See docs/agents.md.
import { hasSolution } from "../../../tasks/task.ts";
import { spendOf } from "../../builtin/spend.ts";
import type { Evaluator } from "../../evaluator.ts";
import { checkTestsStart } from "../../grading/ready.ts";
import { describeWorkspaceTask, loadWorkspaceTasks } from "../../workspace-tasks.ts";
import { conditionsOf, layoutOf } from "../access.ts";
import { surroundingsOf } from "../guide.ts";
import { branchFor, jobOf } from "./branch.ts";
import { checkAgent } from "./check.ts";
import type { AgentSettings } from "./record.ts";
import { resolveAgent } from "./settings.ts";
import { committedBy } from "./turns.ts";

const TASKS_TRIED = 2;

export const agentEvaluator: Evaluator<AgentSettings> = {
  kind: "program",
  usage: "program",
  resolve: resolveAgent,
  loadTasks: ({ path, limit }, { sandbox }, context) =>
    loadWorkspaceTasks({ path: path as string, limit }, sandbox, context),
  describeTask: describeWorkspaceTask,
  hasSolution,
  layout: layoutOf,
  harnessProblem: async () => null,
  async checkReady(setup, { harness, tasks, signal }, { blobs }) {
    const jobs = tasks.slice(0, TASKS_TRIED).map((task) => jobOf(blobs, setup, harness, task));
    await checkAgent(blobs, await Promise.all(jobs));
    await checkTestsStart(blobs, tasks, { sandbox: setup.sandbox, solutionsMustPass: true, signal });
  },
  guide: async (setup) => ({
    text: [
      `The harness is an agent, or its configuration. For each task, \`${setup.evaluator.program.command}\` runs in the ` +
        "task's folder, with the instruction on stdin and the harness's files in `$META_HARNESS_CANDIDATE`. Tests, some " +
        "of which it may not see, then grade the files that it leaves.",
      "An exit status other than 0, or running out of time, fails the task.",
      ...surroundingsOf(setup),
    ].join("\n\n"),
  }),
  conditions: conditionsOf,
  durable: {
    takes: (task) => !task.row,
    // In a container too, where the replayed commands must make the files again.
    forkable: () => true,
    branchFor,
    spentBy: async (branchId) => spendOf((await committedBy(branchId))?.calls ?? []),
  },
};
